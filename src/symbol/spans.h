/* The lines and inlined calls of one function, as groups of runs of code. Offsets count from the
 * function's start. What the groups and a span's numbers stand for is up to the format. */
#ifndef USP_SYMBOL_SPANS_H
#define USP_SYMBOL_SPANS_H

#include "base/lazy.h"
#include "base/vector.h"

typedef struct usp_span {
    uint32_t end;
    uint32_t file, line, column;
    uint32_t callee;
    uint32_t callees; /* the group of the calls that the callee makes */
} usp_span;

typedef struct usp_listed_span {
    uint64_t key; /* from usp_span_key */
    usp_span span;
} usp_listed_span;

/* Groups are numbered from 0, with few gaps. */
static inline uint64_t usp_span_key(uint32_t group, uint32_t start) {
    return (uint64_t)group << 32 | start;
}

typedef USP_VECTOR(usp_listed_span) usp_span_list;

typedef struct usp_spans usp_spans;

/* Publishes the spans of `list` in `slot`, as one block, unless another thread was first. Of spans
 * in one group that start together the first is kept; one that runs into the next ends there.
 * NULL when memory runs out. */
const usp_spans *usp_spans_publish(usp_lazy *slot, usp_span_list *list,
                                   const usp_allocator *allocator);

/* NULL if none holds `offset`. Lowers `valid_until` to where the answer next changes. */
const usp_span *usp_spans_find(const usp_spans *spans, uint32_t group, uint32_t offset,
                               uint32_t *valid_until);

/* Frees an array of slots, and the one block in each. */
void usp_slots_destroy(usp_lazy *slots, size_t count, const usp_allocator *allocator);

#endif
