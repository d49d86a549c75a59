/* Preloaded into a perf that is too old to ask for deferred call chains, this asks for them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>

/* In a perf_event_attr. */
enum { FLAGS_WORD = 5, DEFER_CALLCHAIN_BIT = 38, DEFER_OUTPUT_BIT = 39, ARGUMENTS = 6 };

long syscall(long number, ...) {
    long words[ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < ARGUMENTS; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open)
        ((uint64_t *)words[0])[FLAGS_WORD] |= 1ULL << DEFER_CALLCHAIN_BIT | 1ULL
                                                                                << DEFER_OUTPUT_BIT;
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
