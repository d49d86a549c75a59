/* Bounds the work on a file whose entries can all lead to the same data, which would otherwise take
 * time and memory by the square of its size. Readers spend the bytes that they go through, and
 * start on nothing more once the allowance is spent. Sound files use a fraction of theirs.
 * Thread-safe. */
#ifndef USP_BASE_ALLOWANCE_H
#define USP_BASE_ALLOWANCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define USP_ALLOWED_PASSES 16

enum { USP_BASE_ALLOWANCE = 1 << 20 };

typedef struct usp_allowance {
    uint64_t total;
    _Atomic uint64_t spent;
} usp_allowance;

static inline usp_allowance usp_allowance_for(uint64_t data_size) {
    return (usp_allowance){.total = USP_BASE_ALLOWANCE + data_size * USP_ALLOWED_PASSES};
}

static inline uint64_t usp_allowance_left(const usp_allowance *allowance) {
    uint64_t spent = atomic_load_explicit(&allowance->spent, memory_order_relaxed);
    return spent < allowance->total ? allowance->total - spent : 0;
}

static inline bool usp_allowance_is_spent(const usp_allowance *allowance) {
    return usp_allowance_left(allowance) == 0;
}

/* Returns what had been spent before. */
static inline uint64_t usp_allowance_spend(usp_allowance *allowance, uint64_t bytes) {
    return atomic_fetch_add_explicit(&allowance->spent, bytes, memory_order_relaxed);
}

#endif
