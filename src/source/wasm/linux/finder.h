/* Finds the mailboxes of one module in a process and its descendants. Engines that compile give
 * each linear memory a mapping of its own, so a look at the start of each mapping finds the
 * mailbox. For engines that take linear memory from their heap, a slow sweep of all memory
 * follows. */
#ifndef USP_SOURCE_WASM_LINUX_FINDER_H
#define USP_SOURCE_WASM_LINUX_FINDER_H

#include "base/map.h"
#include "format/wasm/mailbox.h"
#include "source/process/live.h"

typedef struct usp_guest_location {
    uint32_t pid;
    uint64_t memory; /* where linear memory starts in that process */
} usp_guest_location;

typedef struct usp_mailbox_finder {
    const usp_allocator *allocator;
    usp_mailbox_place place;
    USP_VECTOR(uint32_t) processes; /* the first is the root */
    usp_map seen_pids;
    uint64_t listed_at;
    usp_buffer maps, chunk;
    usp_guest_location swept_to; /* its `pid` is an index into `processes` */
    USP_VECTOR(usp_guest_location) found;
    bool has_swept_one; /* a sweep found a mailbox, so the engine keeps memories in its heap */
    bool is_out_of_memory;
} usp_mailbox_finder;

/* False when memory runs out; deinitialise the finder even then. */
bool usp_mailbox_finder_init(usp_mailbox_finder *finder, const usp_allocator *allocator,
                             uint32_t pid, usp_mailbox_place place);
void usp_mailbox_finder_deinit(usp_mailbox_finder *finder);

/* Replaces `found`, which may list a mailbox twice. False when memory runs out. */
bool usp_mailbox_finder_search(usp_mailbox_finder *finder, bool sweeps);

#endif
