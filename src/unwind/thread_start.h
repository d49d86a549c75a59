/* Recognises the code with which Linux's clone starts a thread: after the system call, the child
 * calls a function through a pointer and then exits. Tables leave that code out, or describe it as
 * if it were on the parent's stack. Allocates nothing and takes no locks. */
#ifndef USP_UNWIND_THREAD_START_H
#define USP_UNWIND_THREAD_START_H

#include "machine/instruction.h"

typedef enum usp_thread_start {
    USP_NO_THREAD_START,
    USP_THREAD_START_IF_CHILD, /* parent and child have yet to part */
    USP_THREAD_START,
} usp_thread_start;

/* `pc` has its Thumb bit. */
usp_thread_start usp_find_thread_start(const usp_arch *arch, const usp_memory *code, uint64_t pc,
                                       bool is_exact);

#endif
