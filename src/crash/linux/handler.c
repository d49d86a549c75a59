/* The handler runs with all signals blocked, and on a stack of its own: the alternate stack may be
 * one that the program chose, and tiny. It calls nothing that allocates or takes a lock. */
#include "crash/linux/handler.h"

#include "crash/annotations.h"
#include "crash/linux/ending.h"
#include "crash/linux/reporter.h"
#include "crash/linux/sandbox.h"
#include "crash/linux/thread_stack.h"
#include "crash/linux/threads.h"
#include "crash/report.h"
#include "self/linux/auxiliary.h"
#include "self/linux/program.h"
#include "self/linux/switch_stack.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unspool/self.h>

enum {
    REPORT_STACK_SIZE = 192 << 10,
    MAX_REPORTS_AT_ONCE = 4,
    PAUSE_MS = 2,
    SPINS_FOR_A_PAUSE = 1 << 20,
    LONGEST_WAIT_MS = 2 * USP_NAMING_TIMEOUT_MS,
    GRACE_MS = 1000,
};

static usp_kernel_action previous_actions[USP_LAST_FATAL_SIGNAL + 1];
static usp_namer_fn *_Atomic fallback_namer;

static atomic_int unfinished_reports;
static atomic_bool is_dying;
/* The process whose crash was reported, since a child of vfork crashes in its parent's memory. It
 * is 0 where getpid is not permitted. */
static atomic_long reported_process;
static atomic_flag is_reporting = ATOMIC_FLAG_INIT;
/* Guarded by `is_reporting`. */
static _Alignas(16) uint8_t report_stack[REPORT_STACK_SIZE];

bool usp_is_fatal_signal(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

/* Sleeps, or spins where sleeping is not permitted. False once `*waited_ms` has reached the limit.
 * `crash` is NULL outside the handler. */
static bool pause_briefly(const usp_own_crash *crash, int *waited_ms) {
    if (crash)
        usp_threads_answer(crash->context);
    long result = usp_call_poll(-1, 0, PAUSE_MS);
    for (volatile int i = 0; result < 0 && i < SPINS_FOR_A_PAUSE; i++)
        continue;
    return (*waited_ms += PAUSE_MS) < LONGEST_WAIT_MS;
}

/* Waits for the reports of other threads. A thread that `yields` then waits a little longer, so
 * that the first crash is what ends the process. */
static void await_reports(const usp_own_crash *crash, bool yields) {
    int waited_ms = 0;
    while (unfinished_reports > 0 && pause_briefly(crash, &waited_ms))
        continue;
    for (waited_ms = 0; yields && waited_ms < GRACE_MS;)
        pause_briefly(crash, &waited_ms);
}

static void report(void *crash) {
    usp_crash_report(crash, fallback_namer);
}

/* Threads that crash at once report in turn, and none ends the process before all have. */
static void report_in_turn(usp_own_crash *crash) {
    int rank = unfinished_reports++;
    int waited_ms = 0;
    bool has_turn = rank < MAX_REPORTS_AT_ONCE;
    while (has_turn && atomic_flag_test_and_set(&is_reporting))
        has_turn = pause_briefly(crash, &waited_ms);
    if (has_turn) {
        usp_call_on_stack(report, crash, report_stack + sizeof report_stack);
        atomic_flag_clear(&is_reporting);
    }
    unfinished_reports--;
    await_reports(crash, rank > 0);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context);

/* The earlier handler may abort, on a stack that has no room for a second signal. */
static void restore_abort_action(void) {
    usp_kernel_action current = {0};
    usp_sandbox_permit_raising();
    if (usp_kernel_action_swap(SIGABRT, NULL, &current) &&
        current.handler == (uintptr_t)on_fatal_signal)
        usp_kernel_action_swap(SIGABRT, &previous_actions[SIGABRT], NULL);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    const usp_kernel_action *previous = &previous_actions[number];
    usp_own_crash crash = {info, context, .is_fatal = previous->handler == (uintptr_t)SIG_DFL};
    if (crash.is_fatal)
        is_dying = true;
    usp_sandbox_enter();
    report_in_turn(&crash);
    reported_process = usp_call_process_id();
    usp_threads_release_soon();
    if (!crash.is_fatal && usp_stack_is_cramped(&crash.context->uc_stack, (uintptr_t)context))
        restore_abort_action();
    usp_crash_pass_on(&crash, previous);
    errno = saved_errno;
}

/* Keeps another thread's exit from ending the process during a fatal crash. Without the handler,
 * the process would have died before that thread could exit. */
static void delay_exit(void) {
    long reported = reported_process;
    if (is_dying && (unfinished_reports > 0 || !reported || reported == usp_call_process_id()))
        await_reports(NULL, true);
}

static void forget_other_threads(void) {
    usp_annotations_forget_writer();
    unfinished_reports = 0;
    is_dying = false;
    atomic_flag_clear(&is_reporting);
}

void usp_crash_prepare_process(usp_namer_fn *own_namer) {
    static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
    fallback_namer = own_namer;
    if (atomic_flag_test_and_set(&is_prepared))
        return;
    usp_auxiliary_remember();
    usp_image_remember_program();
    atexit(delay_exit);
    pthread_atfork(NULL, NULL, forget_other_threads);
}

struct sigaction usp_crash_action(void) {
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    /* sigfillset would leave out the signals that the C library reserves. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    return action;
}

/* libunspool-crash.so may be there too. Its sigaction hides its own handler, so that a crash is
 * reported once. */
static void chain_action(int number) {
    struct sigaction action = usp_crash_action();
    struct sigaction current;
    /* An ignored signal stays ignored in the programs that this one starts. */
    if (sigaction(number, NULL, &current) != 0 || current.sa_handler == SIG_IGN ||
        current.sa_sigaction == on_fatal_signal)
        return;
    previous_actions[number] = (usp_kernel_action){0};
    if (current.sa_handler != SIG_DFL)
        usp_kernel_action_swap(number, NULL, &previous_actions[number]);
    sigaction(number, &action, NULL);
}

void usp_crash_chain_actions(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (int number = 1; number <= USP_LAST_FATAL_SIGNAL; number++)
        if (usp_is_fatal_signal(number))
            chain_action(number);
    pthread_mutex_unlock(&lock);
}

usp_status usp_crash_handler_prepare_thread(usp_error *err) {
    int failure = usp_thread_stack_provide();
    if (failure)
        return usp_fail_system(err, failure, "no stack can be set aside for the crash handler");
    return USP_OK;
}
