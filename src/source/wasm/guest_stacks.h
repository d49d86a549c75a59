/* Turns what a guest sampler hears into samples. It numbers each distinct stack, because a block of
 * memory is charged back to the stack that allocated it long after the guest has moved on. A guest
 * waits only for its walk: naming comes later. Not thread-safe. */
#ifndef USP_SOURCE_WASM_GUEST_STACKS_H
#define USP_SOURCE_WASM_GUEST_STACKS_H

#include "base/map.h"
#include "source/wasm/guest_options.h"
#include "source/wasm/listener.h"

/* A stack goes by the index of its innermost step. The outermost step has no caller, and its value
 * is a process id. */
typedef struct usp_guest_step {
    uint32_t caller;
    uint32_t value; /* below the process, a usp_end; then sites and gaps */
} usp_guest_step;

typedef struct usp_guest_stacks {
    usp_sample_sink sink;
    const char *process_name;
    usp_measure cpu, allocations;
    usp_guest_unwinder *unwinder;

    USP_VECTOR(usp_guest_step) steps;
    usp_map step_numbers; /* each plus 1, by caller and value */
    USP_VECTOR(usp_entry) entries;
} usp_guest_stacks;

/* Deinitialise `stacks` after a failure too. */
usp_status usp_guest_stacks_init(usp_guest_stacks *stacks, const usp_source_options *options,
                                 usp_error *err);
void usp_guest_stacks_deinit(usp_guest_stacks *stacks);

usp_guest_listener usp_guest_stacks_listener(usp_guest_stacks *stacks);

#endif
