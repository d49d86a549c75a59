/* libunspool-crash.so: installs the crash handler in a program that knows nothing of it, and
 * prepares each thread that the program starts. Linux only. */
#include "crash/linux/handler.h"
#include "crash/linux/sandbox.h"
#include "crash/linux/thread_stack.h"
#include "crash/preload/next.h"
#include "crash/preload/seccomp.h"
#include "crash/preload/signals.h"
#include "crash/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

typedef int create_fn(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

__attribute__((constructor)) static void install(void) {
    int saved_errno = errno;
    usp_seccomp_prepare();
    usp_crash_configure(NULL, secure_getenv, NULL);
    usp_sandbox_survey(true);
    usp_crash_prepare_process(NULL);
    usp_signals_take_defaults();
    usp_crash_handler_prepare_thread(NULL);
    errno = saved_errno;
}

/* This function ends in a tail call, and so stays out of the thread's backtraces. */
static void *start_thread(void *argument) {
    usp_thread_stack start = *(usp_thread_stack *)argument;
    usp_thread_stack_use(argument);
    return start.routine(start.argument);
}

/* Nothing is allocated: a thread's first use of malloc may reserve an arena of 64 MiB. */
USP_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*routine)(void *), void *argument) {
    static _Atomic uintptr_t next;
    create_fn *create = (create_fn *)usp_find_next("pthread_create", &next);
    if (!create)
        return EAGAIN;
    usp_thread_stack *stack = usp_thread_stack_claim();
    if (!stack)
        return create(thread, attributes, routine, argument);
    stack->routine = routine;
    stack->argument = argument;
    int failure = create(thread, attributes, start_thread, stack);
    if (failure)
        usp_thread_stack_give_back(stack);
    return failure;
}

/* GCC's AddressSanitizer refuses to start after another preloaded library, which might replace
 * malloc. This library does not, so it turns that check off. A program's own definition still comes
 * first. */
USP_API const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void) {
    return "verify_asan_link_order=0";
}
