#include "crash/linux/ending.h"

#include "crash/linux/sandbox.h"

/* Whether the instruction will fault again when the handler returns to it. */
static bool recurs(const usp_own_crash *crash) {
    enum {
        BUS_FOUND_LATER = 5,  /* BUS_MCEERR_AO */
        SEGV_FOUND_LATER = 8, /* SEGV_MTEAERR */
    };
    const siginfo_t *info = crash->info;
    return usp_crash_has_address(crash) &&
           !(info->si_signo == SIGBUS && info->si_code == BUS_FOUND_LATER) &&
           !(info->si_signo == SIGSEGV && info->si_code == SEGV_FOUND_LATER);
}

static bool send_again(const usp_own_crash *crash) {
    long process = usp_call_process_id();
    long thread = usp_call_thread_id();
    int number = crash->info->si_signo;
    return USP_CALL(SYS_rt_tgsigqueueinfo, process, thread, number, (long)crash->info) == 0 ||
           USP_CALL(SYS_tgkill, process, thread, number) == 0;
}

/* The kernel ends a process that faults with the signal blocked, whatever its action. So a fault
 * can be made fatal without any system call. */
static __attribute__((no_sanitize("address", "undefined"))) void fault_now(void) {
    static volatile uintptr_t nowhere = 1;
    *(volatile char *)nowhere = 0;
}

void usp_crash_pass_on(const usp_own_crash *crash, const usp_kernel_action *previous) {
    int number = crash->info->si_signo;
    if (!crash->is_fatal || !recurs(crash))
        usp_sandbox_permit_raising();
    bool is_restored = usp_kernel_action_swap(number, previous, NULL);
    bool arrives_again = recurs(crash) || send_again(crash);
    if (recurs(crash) && !is_restored)
        sigaddset(&crash->context->uc_sigmask, number);
    usp_calls_confine(NULL);
    if (crash->is_fatal && number == SIGSEGV &&
        !(arrives_again && USP_MAY_CALL(SYS_rt_sigreturn, 0)))
        fault_now();
}
