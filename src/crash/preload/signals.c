#include "crash/preload/signals.h"

#include "crash/linux/action.h"
#include "crash/linux/handler.h"
#include "crash/linux/sandbox.h"
#include "crash/linux/thread_stack.h"
#include "crash/preload/next.h"

#include <unspool/base.h>

typedef int sigaction_fn(int, const struct sigaction *, struct sigaction *);
typedef int sigaltstack_fn(const stack_t *, stack_t *);
typedef void abort_fn(void);
typedef void plain_handler(int);
typedef void full_handler(int, siginfo_t *, void *);
typedef plain_handler *signal_fn(int, plain_handler *);

/* What the seccomp filters let the handler do about a signal, from the most to the least. */
typedef enum stance {
    HANDLES,
    HANDLES_ONCE, /* the kernel restores the default action, since the handler may not */
    GIVES_UP,
} stance;

typedef enum setter { SIGNAL, BSD_SIGNAL, SYSV_SIGNAL, STRICT_C_SIGNAL, SIGSET } setter;

static const char *const setter_names[] = {"signal", "bsd_signal", "sysv_signal", "__sysv_signal",
                                           "sigset"};

static atomic_bool is_installed;
static _Atomic stance stances[USP_LAST_FATAL_SIGNAL + 1];
/* The program's handlers that the kernel removes when it calls them: those with SA_RESETHAND. */
static _Atomic uintptr_t one_shot_handlers[USP_LAST_FATAL_SIGNAL + 1];
static _Thread_local USP_HANDLER_SAFE stack_t programs_stack;

static int next_sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    static _Atomic uintptr_t next;
    return ((sigaction_fn *)usp_find_next("sigaction", &next))(number, action, previous);
}

static sigaltstack_fn *next_sigaltstack(void) {
    static _Atomic uintptr_t next;
    return (sigaltstack_fn *)usp_find_next("sigaltstack", &next);
}

static abort_fn *next_abort(void) {
    static _Atomic uintptr_t next;
    return (abort_fn *)usp_find_next("abort", &next);
}

static signal_fn *next_setter(setter which) {
    static _Atomic uintptr_t next[USP_COUNT_OF(setter_names)];
    return (signal_fn *)usp_find_next(setter_names[which], &next[which]);
}

static bool is_ours(plain_handler *handler) {
    return handler == usp_crash_action().sa_handler;
}

static bool stands_in_for_default(int number) {
    return is_installed && usp_is_fatal_signal(number) && stances[number] != GIVES_UP;
}

static struct sigaction action_for(int number) {
    struct sigaction action = usp_crash_action();
    if (stances[number] == HANDLES_ONCE)
        action.sa_flags |= (int)SA_RESETHAND;
    return stances[number] == GIVES_UP ? (struct sigaction){.sa_handler = SIG_DFL} : action;
}

static void renew_default(int number) {
    struct sigaction current;
    struct sigaction action = action_for(number);
    if (USP_MAY_CALL(SYS_rt_sigaction, number) && next_sigaction(number, NULL, &current) == 0 &&
        (current.sa_handler == SIG_DFL || is_ours(current.sa_handler)))
        next_sigaction(number, &action, NULL);
}

void usp_signals_take_defaults(void) {
    for (setter which = SIGNAL; which <= SIGSET; which++)
        next_setter(which);
    next_sigaltstack();
    next_abort();
    is_installed = true;
    for (int number = 1; number <= USP_LAST_FATAL_SIGNAL; number++)
        if (usp_is_fatal_signal(number))
            renew_default(number);
}

/* NULL stands for the filters that are in force. */
static bool permits(const usp_filter *filter, const usp_system_call *call) {
    return filter ? usp_filter_permits(filter, call) : usp_call_is_permitted(call);
}

#define PERMITS(filter, number, ...) permits(filter, &(usp_system_call){(number), {__VA_ARGS__}})

static bool permits_sending(const usp_filter *filter, int number) {
    long process = usp_call_process_id();
    return PERMITS(filter, SYS_getpid, 0) && PERMITS(filter, SYS_gettid, 0) &&
           (PERMITS(filter, SYS_tgkill, process, process, number) ||
            PERMITS(filter, SYS_rt_tgsigqueueinfo, process, process, number));
}

/* A fault comes again by itself, and the handler can cause a SIGSEGV without even returning. */
static stance stance_under(const usp_filter *filter, int number) {
    bool is_fault = number == SIGBUS || number == SIGILL || number == SIGFPE;
    if (number != SIGSEGV &&
        !(PERMITS(filter, SYS_rt_sigreturn, 0) && (is_fault || permits_sending(filter, number))))
        return GIVES_UP;
    return PERMITS(filter, SYS_rt_sigaction, number) ? HANDLES : HANDLES_ONCE;
}

static void take_stance(int number, stance needed) {
    if (atomic_exchange(&stances[number], needed) != needed && is_installed)
        renew_default(number);
}

void usp_signals_adapt(const usp_filter *filter) {
    for (int number = 1; number <= USP_LAST_FATAL_SIGNAL; number++)
        if (usp_is_fatal_signal(number))
            take_stance(number, (stance)usp_max(stances[number], stance_under(filter, number)));
}

void usp_signals_undo_adapting(void) {
    for (int number = 1; number <= USP_LAST_FATAL_SIGNAL; number++)
        if (stances[number] != HANDLES)
            take_stance(number, stance_under(NULL, number));
}

/* The kernel has just restored the default action, which the crash handler stands in for. The
 * function ends in a tail call, and so stays out of the program's backtraces. */
static void on_one_shot_signal(int number, siginfo_t *info, void *context) {
    if (!usp_sandbox_is_tailored() &&
        !usp_stack_is_cramped(&programs_stack, (uintptr_t)__builtin_frame_address(0)))
        renew_default(number);
    ((full_handler *)one_shot_handlers[number])(number, info, context);
}

static plain_handler *one_shot_wrapper(void) {
    return (struct sigaction){.sa_sigaction = on_one_shot_signal}.sa_handler;
}

/* What to install in place of a handler with SA_RESETHAND. */
static plain_handler *wrap_one_shot(int number, plain_handler *handler) {
    if (!stands_in_for_default(number) || handler == SIG_DFL || handler == SIG_IGN ||
        handler == SIG_ERR || handler == one_shot_wrapper())
        return handler;
    one_shot_handlers[number] = (uintptr_t)handler;
    return one_shot_wrapper();
}

static plain_handler *wrapped_handler(int number) {
    return usp_is_fatal_signal(number) ? (plain_handler *)one_shot_handlers[number] : NULL;
}

USP_API int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    plain_handler *wrapped = wrapped_handler(number);
    struct sigaction ours;
    if (stands_in_for_default(number) && action && action->sa_handler == SIG_DFL) {
        ours = action_for(number);
        action = &ours;
    } else if (action && (action->sa_flags & (int)SA_RESETHAND)) {
        ours = *action;
        ours.sa_handler = wrap_one_shot(number, action->sa_handler);
        action = &ours;
    }
    int result = next_sigaction(number, action, previous);
    if (result == 0 && previous && is_ours(previous->sa_handler))
        *previous = (struct sigaction){.sa_handler = SIG_DFL};
    if (result == 0 && previous && previous->sa_handler == one_shot_wrapper())
        previous->sa_handler = wrapped;
    return result;
}

static plain_handler *set_handler(setter which, int number, plain_handler *handler) {
    plain_handler *wrapped = wrapped_handler(number);
    if (which == SYSV_SIGNAL || which == STRICT_C_SIGNAL)
        handler = wrap_one_shot(number, handler);
    plain_handler *previous = next_setter(which)(number, handler);
    if (previous != SIG_ERR && handler == SIG_DFL && stands_in_for_default(number))
        renew_default(number);
    if (previous == one_shot_wrapper())
        return wrapped;
    return is_ours(previous) ? SIG_DFL : previous;
}

/* The C library's headers rename or withhold some of the setters, so the stand-ins get their names
 * from the assembler. */
#define STAND_IN_FOR_SETTER(name, which)                                                           \
    USP_API plain_handler *stand_in_##which(int number, plain_handler *handler) __asm__(name);     \
    plain_handler *stand_in_##which(int number, plain_handler *handler) {                          \
        return set_handler(which, number, handler);                                                \
    }

STAND_IN_FOR_SETTER("signal", SIGNAL)
STAND_IN_FOR_SETTER("bsd_signal", BSD_SIGNAL)
STAND_IN_FOR_SETTER("sysv_signal", SYSV_SIGNAL)
STAND_IN_FOR_SETTER("__sysv_signal", STRICT_C_SIGNAL)
STAND_IN_FOR_SETTER("sigset", SIGSET)

USP_API int sigaltstack(const stack_t *stack, stack_t *previous) {
    int result = next_sigaltstack()(stack, previous);
    if (result == 0 && stack)
        programs_stack = stack->ss_flags & SS_DISABLE ? (stack_t){0} : *stack;
    return result;
}

static __attribute__((noinline)) void give_up_abort(void) {
    usp_kernel_action action = {0};
    if (usp_kernel_action_swap(SIGABRT, NULL, &action) && is_ours((plain_handler *)action.handler))
        usp_kernel_action_swap(SIGABRT, &(usp_kernel_action){0}, NULL);
}

/* A program's own handler may abort on a small alternate stack. This function is not declared as
 * one that never returns, so that it can end in a tail call. */
USP_API void stand_in_abort(void) __asm__("abort");

void stand_in_abort(void) {
    if (usp_stack_is_cramped(&programs_stack, (uintptr_t)__builtin_frame_address(0)))
        give_up_abort();
    next_abort()();
}
