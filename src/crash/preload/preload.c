/* libunspool-crash.so: installs the crash handler in a program that knows nothing of it, and
 * prepares each thread that the program starts. Linux only. */
#include "crash/linux/handler.h"
#include "crash/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unspool/self.h>

typedef int create_fn(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

typedef struct thread_start {
    void *(*routine)(void *);
    void *argument;
} thread_start;

__attribute__((constructor)) static void install(void) {
    int saved_errno = errno;
    usp_crash_configure(NULL, secure_getenv, NULL);
    usp_crash_install(NULL, NULL);
    errno = saved_errno;
}

/* Apart, so that the caller can end in a tail call and stay out of the thread's backtraces. */
static __attribute__((noinline)) void prepare_thread(thread_start *start) {
    free(start);
    usp_crash_handler_prepare_thread(NULL);
}

static void *start_thread(void *argument) {
    thread_start start = *(thread_start *)argument;
    prepare_thread(argument);
    return start.routine(start.argument);
}

/* Another library's constructor may start a thread before ours has run. */
static create_fn *next_create(void) {
    static create_fn *_Atomic found;
    if (!found)
        found = (create_fn *)(uintptr_t)dlsym(RTLD_NEXT, "pthread_create");
    return found;
}

USP_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*routine)(void *), void *argument) {
    create_fn *create = next_create();
    if (!create)
        return EAGAIN;
    thread_start *start = malloc(sizeof *start);
    if (!start)
        return create(thread, attributes, routine, argument);
    *start = (thread_start){routine, argument};
    int failure = create(thread, attributes, start_thread, start);
    if (failure)
        free(start);
    return failure;
}
