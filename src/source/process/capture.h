/* Fills a snapshot from a running process. Its files are opened first; it is then stopped only for
 * as long as it takes to copy registers and stacks, and is released whatever happens. */
#ifndef USP_SOURCE_PROCESS_CAPTURE_H
#define USP_SOURCE_PROCESS_CAPTURE_H

#include "source/snapshot.h"

typedef USP_VECTOR(uint64_t) usp_addresses;

/* `other_stacks` are addresses in stacks that no thread's sp points into, to be copied as well.
 * USP_E_MISMATCH if the process ended or started another program meanwhile. */
usp_status usp_process_capture(usp_snapshot *snapshot, uint32_t pid,
                               const usp_addresses *other_stacks, usp_error *err);

#endif
