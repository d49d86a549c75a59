/* Gives the key under which unspool knows this thread's stack. A stack that has been seen before
 * costs a walk by cached rules at most, and no lock or system call. */
#ifndef USP_HEAP_PRELOAD_STACK_KEY_H
#define USP_HEAP_PRELOAD_STACK_KEY_H

#include "heap/preload/state.h"

/* Call it without the lock, once the process has joined. It may change errno. `caller` is where
 * the program has called us from. */
uint64_t usp_find_stack_key(usp_watched_process *process, const void *caller);

#endif
