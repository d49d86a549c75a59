/* A pointer that is built on first use and shared between threads without a lock. Threads that
 * race each build their own; one is published and the others are discarded. */
#ifndef USP_BASE_LAZY_H
#define USP_BASE_LAZY_H

#include <stdatomic.h>
#include <stddef.h>

typedef _Atomic(void *) usp_lazy;

static inline void *usp_lazy_peek(usp_lazy *lazy) {
    return atomic_load_explicit(lazy, memory_order_acquire);
}

/* Returns what is published now. If that is not `built`, the caller destroys its own. */
static inline void *usp_lazy_publish(usp_lazy *lazy, void *built) {
    void *earlier = NULL;
    return atomic_compare_exchange_strong(lazy, &earlier, built) ? built : earlier;
}

#endif
