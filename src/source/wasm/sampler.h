/* Samples the instances of an instrumented module in a process and its descendants: the profiler's
 * side of format/wasm/mailbox.h. For Linux. Nothing in a guest's memory is trusted. */
#ifndef USP_SOURCE_WASM_SAMPLER_H
#define USP_SOURCE_WASM_SAMPLER_H

#include "format/wasm/mailbox.h"

#include <unspool/guest.h>

typedef enum usp_guest_value {
    USP_GUEST_SAMPLES,
    USP_GUEST_OBJECTS,
    USP_GUEST_BYTES,
    USP_GUEST_OBJECTS_IN_USE,
    USP_GUEST_BYTES_IN_USE,
    USP_GUEST_VALUE_COUNT,
} usp_guest_value;

/* Estimates, so not always whole. */
typedef struct usp_guest_values {
    double of[USP_GUEST_VALUE_COUNT];
} usp_guest_values;

typedef struct usp_guest_stop {
    uint32_t pid;
    usp_guest_state state;
    bool has_gap; /* calls are missing between the innermost and the rest */
} usp_guest_stop;

typedef struct usp_guest_listener {
    /* Runs while the guest waits. Gives a number for its stack. */
    usp_status (*take_stack)(void *context, const usp_guest_stop *stop, uint32_t *stack,
                             usp_error *err);
    /* False when memory runs out. */
    bool (*add)(void *context, uint32_t stack, const usp_guest_values *change);
    void *context;
} usp_guest_listener;

typedef struct usp_guest_sampler_options {
    uint32_t pid;
    usp_mailbox_place mailbox;
    uint32_t code_offset;
    uint64_t interval_ns;    /* of the guest's CPU time; 0 for no samples by timer */
    uint32_t interval_bytes; /* 0 for no allocations, 1 for all */
    bool sees_frees;
    usp_guest_listener listener;
} usp_guest_sampler_options;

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
