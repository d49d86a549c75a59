/* The profiler's side of one running instance of an instrumented module: asks the guest to stop
 * when its schedule says so, and serves its stops. */
#ifndef USP_SOURCE_WASM_LINUX_INSTANCE_H
#define USP_SOURCE_WASM_LINUX_INSTANCE_H

#include "source/wasm/heap.h"
#include "source/wasm/linux/finder.h"
#include "source/wasm/linux/schedule.h"

enum {
    USP_GUEST_LINE_SIZE = 1024,
    USP_GUEST_LINE_COUNT = 32,
};

/* A cached piece of the guest's memory. Walking a stack takes many small reads close together. */
typedef struct usp_guest_line {
    uint64_t number; /* 1 + address / USP_GUEST_LINE_SIZE, or 0 for an empty line */
    uint8_t bytes[USP_GUEST_LINE_SIZE];
} usp_guest_line;

typedef struct usp_guest_instance {
    const usp_guest_sampler_options *options;
    usp_guest_location location;
    bool is_gone;
    bool is_counting; /* we have set the guest's `bytes_left` since it last timed out */
    uint32_t timeouts, freed_count; /* the mailbox's counts, as far as we have dealt with them */
    uint64_t missed;    /* times that the guest ran unwatched; the sampler takes this count */
    uint64_t active_at; /* when the guest was last asked or released */

    usp_guest_thread thread;
    usp_guest_schedule schedule;
    bool is_asked; /* for a sample, and has not stopped since */
    uint64_t asked_at;
    uint64_t unstopped_at; /* when the guest was last known not to be stopped */

    usp_guest_heap heap;
    USP_VECTOR(uint32_t) calls;
    usp_guest_line lines[USP_GUEST_LINE_COUNT];
} usp_guest_instance;

/* NULL when memory runs out. */
usp_guest_instance *usp_guest_instance_create(const usp_allocator *allocator,
                                              const usp_guest_sampler_options *options,
                                              usp_guest_location location);
void usp_guest_instance_destroy(usp_guest_instance *instance);

/* Serves the guest if it has stopped, or else asks for a sample if one is due. Lowers `*wait_ns`
 * to the time after which the instance must be polled again. */
usp_status usp_guest_instance_poll(usp_guest_instance *instance, uint64_t *wait_ns, usp_error *err);

#endif
