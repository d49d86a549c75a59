/* One running instance of an instrumented module. */
#ifndef USP_SOURCE_WASM_LINUX_INSTANCE_H
#define USP_SOURCE_WASM_LINUX_INSTANCE_H

#include "source/wasm/heap.h"
#include "source/wasm/linux/finder.h"
#include "source/wasm/linux/threads.h"

enum {
    USP_GUEST_LINE_SIZE = 1024,
    USP_GUEST_LINE_COUNT = 32,
};

/* A stack takes many small reads that lie close together. */
typedef struct usp_guest_line {
    uint64_t number; /* 1 + its address over its size; 0 if it is empty */
    uint8_t bytes[USP_GUEST_LINE_SIZE];
} usp_guest_line;

typedef struct usp_guest_instance {
    const usp_guest_sampler_options *options;
    usp_guest_location location;
    bool is_gone;
    bool is_counting; /* its `bytes_left` is ours */
    uint32_t timeouts, freed_count;
    uint64_t missed; /* as many as `timeouts` has changed */
    uint64_t active_at;

    usp_guest_thread thread;
    bool is_asked, is_sample_owed;
    uint64_t asked_at, next_tick;
    uint64_t charged_ns; /* of the thread's CPU time, what is accounted for */
    uint64_t running_ns; /* that time when the guest was last seen not stopped */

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
 * to when it next needs looking at. */
usp_status usp_guest_instance_poll(usp_guest_instance *instance, uint64_t *wait_ns, usp_error *err);

#endif
