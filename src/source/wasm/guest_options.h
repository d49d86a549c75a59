/* What the source of WebAssembly guests takes beyond what every source does. */
#ifndef USP_SOURCE_WASM_GUEST_OPTIONS_H
#define USP_SOURCE_WASM_GUEST_OPTIONS_H

#include "format/wasm/mailbox.h"
#include "source/source.h"

typedef struct usp_guest_options {
    usp_module *module; /* as it was before it was instrumented */
    usp_mailbox_place mailbox;
    uint32_t code_offset;
    bool samples_time;       /* at the source's frequency */
    uint32_t interval_bytes; /* between sampled allocations: 0 for none, 1 for all */
    bool sees_frees;
    bool with_inlines;

    /* Called in place of a sleep between polls, so that the caller can serve others. May be
     * NULL. */
    void (*wait)(void *context, uint64_t wait_ns);
    void *wait_context;
} usp_guest_options;

/* The columns of the source's measure for allocations, which has the last two only if frees are
 * seen. */
enum {
    USP_ALLOCATED_OBJECTS_COLUMN,
    USP_ALLOCATED_BYTES_COLUMN,
    USP_OBJECTS_IN_USE_COLUMN,
    USP_BYTES_IN_USE_COLUMN,
};

#endif
