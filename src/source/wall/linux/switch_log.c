#include "source/wall/linux/switch_log.h"

#include "source/perf/linux/event.h"
#include "source/perf/linux/ring.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10, TID_OFFSET = sizeof(struct perf_event_header) + sizeof(uint32_t) };

typedef struct usp_switch_buffer {
    int owner; /* an event on ourselves that records nothing */
    usp_ring ring;
} usp_switch_buffer;

static int open_event(uint32_t tid, usp_host_cpu cpu, bool records_switches) {
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TID,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .sample_id_all = 1,
                                    .context_switch = records_switches};
    return usp_event_open(event, tid, cpu);
}

static bool add_buffer(usp_switch_log *log, usp_host_cpu cpu) {
    usp_switch_buffer *buffer = &log->buffers.items[log->buffers.count];
    buffer->owner = open_event(0, cpu, false);
    if (buffer->owner < 0)
        return false;
    if (!usp_ring_map(&buffer->ring, buffer->owner, BUFFER_SIZE)) {
        close(buffer->owner);
        return false;
    }
    log->buffers.count++;
    return true;
}

void usp_switch_log_init(usp_switch_log *log, const usp_allocator *allocator) {
    *log = (usp_switch_log){.allocator = allocator};
    bool is_ready = usp_host_list_cpus(allocator, &log->cpus, NULL) == USP_OK &&
                    usp_vector_reserve(allocator, &log->buffers, log->cpus.count);
    for (size_t i = 0; is_ready && i < log->cpus.count; i++)
        is_ready = add_buffer(log, log->cpus.items[i]);
    if (!is_ready)
        usp_switch_log_deinit(log);
}

void usp_switch_log_deinit(usp_switch_log *log) {
    for (size_t i = 0; i < log->buffers.count; i++) {
        usp_ring_unmap(&log->buffers.items[i].ring);
        close(log->buffers.items[i].owner);
    }
    usp_vector_deinit(log->allocator, &log->buffers);
    usp_vector_deinit(log->allocator, &log->cpus);
}

void usp_switch_watch_start(usp_switch_watch *watch, const usp_switch_log *log, uint32_t tid,
                            size_t *spare_descriptors) {
    bool is_watching = *spare_descriptors >= log->buffers.count &&
                       usp_vector_reserve(log->allocator, watch, log->buffers.count);
    for (size_t i = 0; is_watching && i < log->buffers.count; i++) {
        int event = open_event(tid, log->cpus.items[i], true);
        if (event >= 0) {
            watch->items[watch->count++] = event;
            --*spare_descriptors;
        }
        is_watching =
            event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, log->buffers.items[i].owner) == 0;
    }
    if (!is_watching)
        usp_switch_watch_end(watch, log->allocator, spare_descriptors);
}

void usp_switch_watch_end(usp_switch_watch *watch, const usp_allocator *allocator,
                          size_t *spare_descriptors) {
    for (size_t i = 0; i < watch->count; i++)
        close(watch->items[i]);
    *spare_descriptors += watch->count;
    usp_vector_deinit(allocator, watch);
}

/* Records are aligned to 8 bytes, so no field runs over the ring's end. */
static void copy_field(const usp_ring *ring, size_t offset, void *field, size_t size) {
    memcpy(field, ring->data + (ring->read_up_to + offset) % ring->size, size);
}

static bool read_ring(usp_ring *ring, usp_switch_fn *take, void *context) {
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    while (ring->read_up_to < head) {
        struct perf_event_header header;
        uint32_t tid = 0;
        copy_field(ring, 0, &header, sizeof header);
        copy_field(ring, TID_OFFSET, &tid, sizeof tid);
        if (header.type == PERF_RECORD_SWITCH)
            take(context, tid);
        ring->read_up_to += usp_max(header.size, sizeof header);
    }
    bool was_full = usp_ring_release(ring);
    return !was_full;
}

bool usp_switch_log_read(usp_switch_log *log, usp_switch_fn *take, void *context) {
    bool is_whole = true;
    for (size_t i = 0; i < log->buffers.count; i++)
        is_whole &= read_ring(&log->buffers.items[i].ring, take, context);
    return is_whole;
}
