/* Finds the function that one of this library's stands in for. */
#ifndef USP_CRASH_PRELOAD_NEXT_H
#define USP_CRASH_PRELOAD_NEXT_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

/* The look-up is not async-signal-safe, so the constructor has each done once. But another
 * library's constructor may run before that. */
static inline uintptr_t usp_find_next(const char *name, _Atomic uintptr_t *found) {
    if (!*found)
        *found = (uintptr_t)dlsym(RTLD_NEXT, name);
    return *found;
}

#endif
