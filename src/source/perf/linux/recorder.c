/* An inherited event must be bound to a CPU, so there is one for each thread that we attach to and
 * each CPU; those of a CPU share its ring.
 *
 * A record that another depends on, as a sample does on its mapping, was complete before the other
 * began. So all that is dated before the rings are looked at can be delivered at once. */
#include "module/context.h"
#include "source/perf/linux/event.h"
#include "source/perf/linux/ring.h"
#include "source/process/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* An ordinary user may lock about 8 MiB, and half a MiB more for each CPU. */
    ALL_RINGS_SIZE = 8 << 20,
    RING_ALLOWANCE = 512 << 10,
    SMALLEST_RING = 128 << 10,

    SAMPLES_IN_A_RING = 32, /* at least, unless the user chose the stack size */
    SMALLEST_STACK_COPY = 16 << 10,
    POLL_TIMEOUT_MS = 50,
    ATTACH_ATTEMPTS = 4,
};

typedef struct cpu_events {
    USP_VECTOR(int) descriptors;
    size_t ended_count; /* the threads of this many, from the first, have gone */
    usp_ring ring;
} cpu_events;

typedef struct usp_recorder {
    usp_source source;
    const usp_allocator *allocator;
    usp_perf_session session;
    struct perf_event_attr event;
    size_t cpu_count;
    cpu_events *cpus;
    struct pollfd *watched; /* one for each CPU */
} usp_recorder;

static void close_events(usp_recorder *recorder) {
    for (size_t cpu = 0; recorder->cpus && cpu < recorder->cpu_count; cpu++) {
        cpu_events *events = &recorder->cpus[cpu];
        usp_ring_unmap(&events->ring);
        for (size_t i = 0; i < events->descriptors.count; i++)
            close(events->descriptors.items[i]);
        usp_vector_deinit(recorder->allocator, &events->descriptors);
    }
}

static void control_events(const usp_recorder *recorder, uint16_t request) {
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++)
        for (size_t i = 0; i < recorder->cpus[cpu].descriptors.count; i++)
            ioctl(recorder->cpus[cpu].descriptors.items[i], request, 0);
}

/* USP_E_LIMIT if a ring of this size is more than we may lock. */
static usp_status open_event(usp_recorder *recorder, uint32_t thread, size_t cpu, size_t ring_size,
                             usp_error *err) {
    cpu_events *events = &recorder->cpus[cpu];
    int descriptor = usp_event_open(&recorder->event, thread, (int)cpu);
    if (descriptor < 0) {
        bool is_gone = errno == ESRCH || errno == ENODEV; /* the thread, or an offline CPU */
        return is_gone ? USP_OK : usp_event_fail(errno, err);
    }
    if (!usp_vector_push(recorder->allocator, &events->descriptors, descriptor)) {
        close(descriptor);
        return usp_fail_memory(err);
    }
    if (events->descriptors.count > 1)
        return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, events->descriptors.items[0]) == 0
                   ? USP_OK
                   : usp_fail_system(err, errno, "threads cannot share a sample buffer");
    if (usp_ring_map(&events->ring, descriptor, ring_size))
        return USP_OK;
    return usp_fail(err, USP_E_LIMIT,
                    "no memory may be locked for sample buffers; raise 'ulimit -l'");
}

static usp_status open_events(usp_recorder *recorder, const usp_source_options *options,
                              const usp_thread_ids *threads, size_t ring_size, usp_error *err) {
    uint64_t stack_size = options->stack_size;
    if (stack_size == 0)
        stack_size = usp_max(ring_size / SAMPLES_IN_A_RING, SMALLEST_STACK_COPY);
    recorder->event.sample_stack_user = (uint32_t)usp_min(stack_size, USP_LARGEST_STACK_COPY) & ~7U;
    recorder->event.wakeup_watermark = (uint32_t)(ring_size / 4);
    size_t opened = 0;
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++) {
        for (size_t i = 0; i < threads->count; i++)
            USP_TRY(open_event(recorder, threads->items[i], cpu, ring_size, err));
        opened += recorder->cpus[cpu].descriptors.count;
    }
    return opened ? USP_OK : usp_event_fail(ESRCH, err);
}

static usp_status open_with_largest_rings(usp_recorder *recorder, const usp_source_options *options,
                                          const usp_thread_ids *threads, usp_error *err) {
    size_t ring_size = ALL_RINGS_SIZE / 2;
    while (ring_size > ALL_RINGS_SIZE / recorder->cpu_count + RING_ALLOWANCE)
        ring_size /= 2;
    for (;; ring_size /= 2) {
        close_events(recorder);
        usp_status status = open_events(recorder, options, threads, ring_size, err);
        if (status != USP_E_LIMIT || ring_size == SMALLEST_RING)
            return status;
    }
}

/* Threads are listed oldest first, so a new one changes the list's end. */
static bool has_new_threads(const usp_thread_ids *before, const usp_thread_ids *after) {
    if (after->count == 0)
        return false;
    for (size_t i = 0; i < before->count; i++)
        if (before->items[i] == after->items[after->count - 1])
            return false;
    return true;
}

/* A thread that starts meanwhile may or may not have inherited the events, so we start over. */
static usp_status attach(usp_recorder *recorder, const usp_source_options *options,
                         usp_thread_ids *threads, usp_thread_ids *later, usp_error *err) {
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        USP_TRY(usp_live_list_threads(recorder->allocator, options->pids[0], threads, err));
        usp_status status = open_with_largest_rings(recorder, options, threads, err);
        if (status != USP_OK) {
            usp_error_add_subject(err, "process %u", options->pids[0]);
            return status;
        }
        USP_TRY(usp_live_list_threads(recorder->allocator, options->pids[0], later, err));
        if (!has_new_threads(threads, later))
            break;
    }
    if (options->waits_for_exec)
        return USP_OK;
    /* In this order, so that no mapping falls between the list and the records. */
    control_events(recorder, PERF_EVENT_IOC_ENABLE);
    return usp_processes_adopt(&recorder->session.processes, options->pids[0], err);
}

static usp_status describe_event(usp_recorder *recorder, usp_error *err) {
    usp_bytes bytes = {(const uint8_t *)&recorder->event, sizeof recorder->event};
    usp_cursor c = usp_cursor_over("event", bytes);
    usp_perf_attributes attributes;
    usp_perf_read_attributes(&c, &attributes);
    return usp_perf_add_event(&recorder->session.description, &attributes, (usp_bytes){0}, err);
}

static usp_status start(usp_source *source, usp_error *err) {
    usp_recorder *recorder = (usp_recorder *)source;
    const usp_source_options *options = &source->options;
    recorder->allocator = usp_source_allocator(source);
    source->processes = &recorder->session.processes;
    USP_TRY(usp_perf_session_init(&recorder->session, options, true, err));
    usp_account_start_now(&source->account);
    recorder->cpu_count = (size_t)usp_max((uint64_t)sysconf(_SC_NPROCESSORS_CONF), 1);
    recorder->cpus = usp_alloc(recorder->allocator, recorder->cpu_count, sizeof *recorder->cpus);
    recorder->watched =
        usp_alloc(recorder->allocator, recorder->cpu_count, sizeof *recorder->watched);
    if (!recorder->cpus || !recorder->watched)
        return usp_fail_memory(err);
    usp_kernel kernel;
    usp_live_describe_kernel(recorder->allocator, &kernel);
    recorder->session.description.machine = kernel.cpu;
    USP_TRY(usp_event_choose(options, kernel.cpu, &recorder->event, err));
    USP_TRY(describe_event(recorder, err));

    usp_thread_ids threads = {0};
    usp_thread_ids later = {0};
    usp_status status = attach(recorder, options, &threads, &later, err);
    usp_vector_deinit(recorder->allocator, &threads);
    usp_vector_deinit(recorder->allocator, &later);
    return status;
}

static void deinit(usp_source *source) {
    usp_recorder *recorder = (usp_recorder *)source;
    close_events(recorder);
    usp_free(recorder->allocator, recorder->cpus);
    usp_free(recorder->allocator, recorder->watched);
    usp_perf_session_deinit(&recorder->session);
}

static usp_status drain(usp_recorder *recorder, uint64_t time, usp_error *err) {
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++)
        USP_TRY(usp_ring_queue(&recorder->cpus[cpu].ring, &recorder->session, time, err));
    size_t count = 0;
    USP_TRY(usp_perf_session_sort(&recorder->session, UINT64_MAX, &count, err));
    USP_TRY(usp_perf_session_deliver(&recorder->session, 0, count, err));
    usp_perf_session_dequeue(&recorder->session, count);
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++)
        usp_ring_release(&recorder->cpus[cpu].ring);
    return USP_OK;
}

/* Any event of a ring is woken when it fills, as long as the event's threads live. */
static usp_status poll_rings(usp_source *source, bool *has_ended, usp_error *err) {
    usp_recorder *recorder = (usp_recorder *)source;
    *has_ended = true;
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++) {
        const cpu_events *events = &recorder->cpus[cpu];
        bool is_alive = events->ended_count < events->descriptors.count;
        recorder->watched[cpu] = (struct pollfd){
            .fd = is_alive ? events->descriptors.items[events->ended_count] : -1, .events = POLLIN};
        *has_ended &= !is_alive;
    }
    if (poll(recorder->watched, recorder->cpu_count, *has_ended ? 1 : POLL_TIMEOUT_MS) > 0)
        for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++)
            recorder->cpus[cpu].ended_count += (recorder->watched[cpu].revents & POLLHUP) != 0;
    return drain(recorder, usp_monotonic_ns(), err);
}

static usp_status stop(usp_source *source, usp_error *err) {
    usp_recorder *recorder = (usp_recorder *)source;
    control_events(recorder, PERF_EVENT_IOC_DISABLE);
    USP_TRY(drain(recorder, UINT64_MAX, err));
    /* A loss is recorded only with the next record that fits, so the last may be missing. */
    for (size_t cpu = 0; cpu < recorder->cpu_count; cpu++)
        for (size_t i = 0; i < recorder->cpus[cpu].descriptors.count; i++)
            recorder->session.lost_samples +=
                usp_event_lost(recorder->cpus[cpu].descriptors.items[i]);
    source->account.stack_supply = recorder->event.sample_stack_user < USP_LARGEST_STACK_COPY
                                       ? USP_STACK_COPY_IS_SHORT
                                       : USP_STACK_COPY_IS_LARGEST;
    return usp_perf_session_give_account(&recorder->session, &source->account, err);
}

const usp_source_kind usp_source_perf_events = {.size = sizeof(usp_recorder),
                                                .start = start,
                                                .poll = poll_rings,
                                                .stop = stop,
                                                .deinit = deinit,
                                                .is_forbidden = usp_events_are_forbidden};
