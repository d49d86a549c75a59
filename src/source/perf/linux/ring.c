#include "source/perf/linux/ring.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_MAPPING_RECORD = 2 * USP_PATH_SIZE };

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool usp_ring_map(usp_ring *ring, int event, size_t size) {
    uint8_t *start = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (start == MAP_FAILED)
        return false;
    ring->control = (struct perf_event_mmap_page *)(void *)start;
    ring->data = start + page_size();
    ring->size = size;
    ring->read_up_to = 0;
    return true;
}

void usp_ring_unmap(usp_ring *ring) {
    if (ring->control)
        munmap(ring->control, page_size() + ring->size);
    ring->control = NULL;
}

/* Records are aligned to 8 bytes, so a header never runs over the end. */
static usp_perf_record next_record(usp_ring *ring) {
    size_t offset = (size_t)(ring->read_up_to & (ring->size - 1));
    usp_perf_record record = usp_perf_record_at(ring->data + offset);
    size_t before_end = ring->size - offset;
    if (record.bytes.size > before_end) {
        memcpy(ring->wrapped, ring->data + offset, before_end);
        memcpy(ring->wrapped + before_end, ring->data, record.bytes.size - before_end);
        record.bytes.data = ring->wrapped;
    }
    return record;
}

usp_status usp_ring_queue(usp_ring *ring, usp_perf_session *session, uint64_t time,
                          usp_error *err) {
    if (!ring->control)
        return USP_OK;
    const usp_perf_attributes *attributes = &session->description.events.items[0].attributes;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    while (ring->read_up_to < head) {
        usp_perf_record record = next_record(ring);
        if (record.bytes.size < USP_PERF_RECORD_HEADER_SIZE)
            return usp_fail(err, USP_E_MALFORMED, "the kernel wrote a record with no size");
        uint64_t written_at = 0;
        if (usp_perf_record_time(&record, attributes, &written_at) && written_at > time)
            break;
        USP_TRY(usp_perf_session_add(session, &record, ring->read_up_to, err));
        ring->read_up_to += record.bytes.size;
    }
    return USP_OK;
}

bool usp_ring_release(usp_ring *ring) {
    if (!ring->control)
        return false;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    bool was_full = head - ring->control->data_tail > ring->size - LARGEST_MAPPING_RECORD;
    __atomic_store_n(&ring->control->data_tail, ring->read_up_to, __ATOMIC_RELEASE);
    return was_full;
}
