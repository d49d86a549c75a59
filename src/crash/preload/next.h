/* Finds the C library's function that a function of this library stands in for. */
#ifndef USP_CRASH_PRELOAD_NEXT_H
#define USP_CRASH_PRELOAD_NEXT_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

/* The look-up is not async-signal-safe, so the constructor makes each look-up once. It is still
 * made on demand, since another library's constructor may run before that. */
static inline uintptr_t usp_find_next(const char *name, _Atomic uintptr_t *found) {
    if (!*found)
        *found = (uintptr_t)dlsym(RTLD_NEXT, name);
    return *found;
}

#endif
