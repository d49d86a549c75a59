/* The crash of one thread. */
#ifndef USP_CRASH_LINUX_CRASH_H
#define USP_CRASH_LINUX_CRASH_H

#include "source/reason.h"

#include <signal.h>

typedef struct usp_own_crash {
    siginfo_t *info;
    ucontext_t *context;
    bool is_fatal; /* no earlier handler comes next, which might recover */
} usp_own_crash;

static inline bool usp_crash_has_address(const usp_own_crash *crash) {
    const siginfo_t *info = crash->info;
    return usp_linux_signal_has_address((uint32_t)info->si_signo, (uint32_t)info->si_code) &&
           info->si_code != SI_KERNEL;
}

/* Whether a process sent the signal, which may be this one. */
static inline bool usp_crash_has_sender(const usp_own_crash *crash) {
    int code = crash->info->si_code;
    return code == SI_USER || code == SI_TKILL || code == SI_QUEUE;
}

#endif
