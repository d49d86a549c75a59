/* The mailbox: a few hundred bytes of an instrumented guest's memory, through which it talks to a
 * profiler in another process. No import is needed, so any host can run the guest.
 *
 * The guest "stops" by filling in the report, counting up `stops`, and spinning until `released`
 * equals `stops`. If the wait is too long, the guest clears `is_heard` and no longer stops.
 *
 * Users keep instrumented modules, so the layout and the meaning of every field must stay. */
#ifndef USP_FORMAT_WASM_MAILBOX_H
#define USP_FORMAT_WASM_MAILBOX_H

#include <stddef.h>
#include <stdint.h>

#define USP_MAILBOX_MAGIC UINT64_C(0x016c6f6f70736e75) /* "unspool" and a version */
/* In a report's site: the Go function has no frame, so its return address is at sp. */
#define USP_MAILBOX_NO_FRAME UINT32_C(0x80000000)
#define USP_MAILBOX_HASH_FACTOR UINT32_C(0x9e3779b1)

enum {
    USP_MAILBOX_FILTER_SHIFT = 21,
    USP_MAILBOX_FILTER_BITS = 1 << (32 - USP_MAILBOX_FILTER_SHIFT),
    USP_MAILBOX_FREED_COUNT = 32,
    USP_MAILBOX_CALL_SIZE = sizeof(uint32_t),
};

typedef enum usp_stop_reason {
    USP_STOP_START,
    USP_STOP_SAMPLE,
    USP_STOP_ALLOCATION,
    USP_STOP_FLUSH, /* `freed` is full, or the guest is about to end */
} usp_stop_reason;

/* Little-endian. The addresses of the guest's calls follow the mailbox, outermost first. */
typedef struct usp_mailbox {
    uint64_t magic, module_id;

    /* The guest writes these. */
    uint32_t stops;
    uint32_t reason;
    uint32_t site;     /* an address in the original module */
    uint32_t position; /* the size of the calls; for Go, its sp */
    uint32_t anchor;   /* __memory_base; for Go, its g */
    uint32_t block, block_size;
    uint32_t timeouts;
    uint32_t spins;
    uint32_t freed_count; /* since the guest started */

    /* The profiler writes these. */
    uint32_t released;
    uint32_t is_heard;
    uint32_t wants_sample; /* the guest polls this flag, and clears it on stopping */
    uint32_t unused;
    int64_t bytes_left;                            /* the guest counts down, and stops at 0 */
    uint32_t filter[USP_MAILBOX_FILTER_BITS / 32]; /* of the blocks that were sampled */

    uint32_t freed[USP_MAILBOX_FREED_COUNT]; /* a ring of the freed blocks that pass the filter */
} usp_mailbox;
_Static_assert(offsetof(usp_mailbox, wants_sample) == 64 && sizeof(usp_mailbox) == 464,
               "modules that earlier releases instrumented have this layout");

static inline uint32_t usp_mailbox_filter_bit(uint32_t block) {
    return block * USP_MAILBOX_HASH_FACTOR >> USP_MAILBOX_FILTER_SHIFT;
}

/* Where one module has its mailbox. */
typedef struct usp_mailbox_place {
    uint64_t module_id;
    uint32_t address;
    uint32_t call_capacity; /* deeper calls share one more entry; 0 if calls are not recorded */
} usp_mailbox_place;

#endif
