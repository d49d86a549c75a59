/* Gives a named stack the calls of its process's languages. */
#ifndef USP_SNAPSHOT_LANGUAGE_CALLS_H
#define USP_SNAPSHOT_LANGUAGE_CALLS_H

#include "snapshot/named_stack.h"
#include "stack/mixer.h"
#include "stack/namer.h"

/* The mixer has placed the frames of this stack's walk. False when memory runs out. */
bool usp_add_language_calls(usp_named_stack *stack, const usp_mixer *mixer, usp_namer *namer,
                            usp_arena *arena);

#endif
