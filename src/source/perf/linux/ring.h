/* One CPU's ring buffer, which the kernel writes records into. */
#ifndef USP_SOURCE_PERF_LINUX_RING_H
#define USP_SOURCE_PERF_LINUX_RING_H

#include "source/perf/session.h"

typedef struct usp_ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    uint8_t *data;
    size_t size;
    uint64_t read_up_to;
    uint8_t wrapped[USP_PERF_LARGEST_RECORD]; /* the one record that runs over the end, joined */
} usp_ring;

/* `size` is a power of two, and at least a page. On false, errno says why. */
bool usp_ring_map(usp_ring *ring, int event, size_t size);
void usp_ring_unmap(usp_ring *ring);

/* Queues the records up to `time` where they lie. */
usp_status usp_ring_queue(usp_ring *ring, usp_perf_session *session, uint64_t time, usp_error *err);
/* Once the queued records have been delivered, gives their room back to the kernel. Returns whether
 * the ring had become so full that records of mappings and threads may have been dropped, and not
 * only samples. */
bool usp_ring_release(usp_ring *ring);

#endif
