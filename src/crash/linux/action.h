/* A signal's action in the kernel's own layout. The C library refuses to set the action of a signal
 * that it reserves, and a sanitizer or a preloaded library may stand in for its sigaction. */
#ifndef USP_CRASH_LINUX_ACTION_H
#define USP_CRASH_LINUX_ACTION_H

#include "self/linux/calls.h"

/* All zero is the default action. */
typedef struct usp_kernel_action {
    uintptr_t handler;
    unsigned long flags;
    uintptr_t restorer;
    uint32_t mask[2];
} usp_kernel_action;

/* As sigaction. `action` and `previous` may each be NULL. */
static inline bool usp_kernel_action_swap(int number, const usp_kernel_action *action,
                                          usp_kernel_action *previous) {
    return USP_CALL(SYS_rt_sigaction, number, (long)action, (long)previous,
                    USP_KERNEL_SIGSET_SIZE) == 0;
}

#endif
