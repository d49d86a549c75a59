/* The copies of frames that the kernel has made, until their samples have been walked. A copy is
 * matched with its sample by processor and time. A copy is dropped if memory runs out, or if one of
 * its chunks was lost. Not thread-safe. */
#ifndef USP_SOURCE_PERF_LINUX_BPF_COPIES_H
#define USP_SOURCE_PERF_LINUX_BPF_COPIES_H

#include "base/vector.h"
#include "runtime/frame_copy.h"
#include "source/perf/linux/bpf/protocol.h"

/* One processor's copies, the oldest first. */
typedef struct usp_copy_queue {
    struct usp_stored_copy *first, *last;
    struct usp_stored_copy *first_untaken;
} usp_copy_queue;

/* Start one as `(usp_frame_copies){.allocator = allocator}`. */
typedef struct usp_frame_copies {
    const usp_allocator *allocator;
    USP_VECTOR(usp_copy_queue) by_processor;
} usp_frame_copies;

void usp_frame_copies_deinit(usp_frame_copies *copies);

void usp_frame_copies_add_chunk(usp_frame_copies *copies, usp_bytes chunk);

/* The copy for a sample, or NULL. A processor's samples must ask in the order of their times, which
 * are on the kernel's clock. `later` is the running process, and is borrowed. */
const usp_frame_copy *usp_frame_copies_take(usp_frame_copies *copies, uint32_t processor,
                                            uint64_t time, const usp_memory *later);

/* Frees the copies that have been taken, and those that no sample after `time` can take. */
void usp_frame_copies_forget(usp_frame_copies *copies, uint64_t time);

#endif
