/* Samples the instances of an instrumented module in a process and its descendants: the profiler's
 * side of format/wasm/mailbox.h. For Linux. Nothing in a guest's memory is trusted. */
#ifndef USP_SOURCE_WASM_SAMPLER_H
#define USP_SOURCE_WASM_SAMPLER_H

#include "source/wasm/listener.h"

typedef struct usp_guest_sampler usp_guest_sampler;

usp_status usp_guest_sampler_create(const usp_allocator *allocator,
                                    const usp_guest_sampler_options *options,
                                    usp_guest_sampler **sampler, usp_error *err);
/* Guests that still run then no longer stop. */
void usp_guest_sampler_destroy(usp_guest_sampler *sampler);

/* Does what is due. Call it again after `wait_ns`: a guest may be kept waiting by any delay. */
usp_status usp_guest_sampler_poll(usp_guest_sampler *sampler, uint64_t *wait_ns, usp_error *err);

typedef struct usp_guest_sampler_counts {
    uint64_t instances;
    uint64_t timeouts; /* times that a guest went on unwatched */
} usp_guest_sampler_counts;

usp_guest_sampler_counts usp_guest_sampler_count(const usp_guest_sampler *sampler);

#endif
