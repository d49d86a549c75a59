/* Fills a snapshot from a running process. Its files are opened first; it is then stopped only for
 * as long as it takes to copy registers and stacks, and is released whatever happens. */
#ifndef USP_SOURCE_PROCESS_CAPTURE_H
#define USP_SOURCE_PROCESS_CAPTURE_H

#include "source/snapshot.h"

typedef USP_VECTOR(uint64_t) usp_addresses;

typedef struct usp_capture_wishes {
    /* Addresses in stacks that no thread's sp points into, to be copied as well. */
    usp_addresses other_stacks;
    /* Runs once the stacks are copied, while the process still stands. `reader` is a thread through
     * which its memory can be read. May be NULL. */
    void (*while_stopped)(usp_snapshot *snapshot, uint32_t reader);
} usp_capture_wishes;

/* USP_E_MISMATCH if the process ended or started another program meanwhile. */
usp_status usp_process_capture(usp_snapshot *snapshot, uint32_t pid,
                               const usp_capture_wishes *wishes, usp_error *err);

#endif
