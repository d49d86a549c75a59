/* Walks through generated code by the unwinding data in a jitdump file. Which data holds at an
 * address depends on the time, so the walker's caches know nothing of it: a walk is first run as
 * usual, and is run again only if it has met a function that has such data. */
#ifndef USP_STACK_JIT_WALK_H
#define USP_STACK_JIT_WALK_H

#include "stack/jit.h"

#include <unspool/walk.h>

/* `walk` has been run by `walker`, on a stack from `time`. `jit` may be NULL. */
void usp_jit_improve_walk(usp_jit *jit, uint64_t time, usp_walker *walker, usp_walk *walk);

#endif
