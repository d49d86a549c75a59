/* What a signal's context holds besides the registers that a walk uses. Async-signal-safe. */
#ifndef USP_SELF_LINUX_CONTEXT_H
#define USP_SELF_LINUX_CONTEXT_H

#include <stdint.h>

/* eflags, cpsr or pstate, from a ucontext_t. */
uint32_t usp_own_context_flags(const void *context);

#endif
