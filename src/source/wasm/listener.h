/* What a sampler of guests is to do, and the listener that hears what it finds. */
#ifndef USP_SOURCE_WASM_LISTENER_H
#define USP_SOURCE_WASM_LISTENER_H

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

/* A change in the values of a stack. Those in use go down when a block is freed. */
typedef struct usp_guest_values {
    int64_t of[USP_GUEST_VALUE_COUNT];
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

#endif
