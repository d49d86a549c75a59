/* Why a process crashed, in one line. A wrong cause is worse than none, so each rests on something
 * that the input shows. */
#ifndef USP_SNAPSHOT_CAUSE_H
#define USP_SNAPSHOT_CAUSE_H

#include "snapshot/named_stack.h"

/* The text lasts as long as the arena and the snapshot. */
typedef struct usp_cause {
    const char *text; /* NULL unless more is known than the crash's reason */
    bool is_stack_overflow;
} usp_cause;

/* `stack` is the crashed thread's, or NULL. False when memory runs out. */
bool usp_find_cause(const usp_snapshot *snapshot, const usp_named_stack *stack, usp_arena *arena,
                    usp_cause *cause);

#endif
