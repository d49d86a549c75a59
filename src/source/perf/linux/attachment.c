#include "source/perf/linux/attachment.h"

#include "source/process/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* An ordinary user may lock about 8 MiB, and half a MiB more for each CPU. */
    ALL_RINGS_SIZE = 8 << 20,
    RING_ALLOWANCE = 512 << 10,
    SMALLEST_RING = 128 << 10,

    SAMPLES_IN_A_RING = 32, /* at least, unless the user chose the stack size */
    /* Sparse samples are taken from the ring at once, so it need only bridge a hitch. */
    LEAST_SPARSE_SAMPLES = 16,
    SPARSE_HITCHES_PER_SECOND = 4,
    SMALLEST_STACK_COPY = 16 << 10,
    ATTACH_ATTEMPTS = 4,
    RESERVED_DESCRIPTORS = 128, /* for binaries and outputs */
};

typedef struct attacher {
    usp_attachment *attachment;
    const usp_source_options *options;
    size_t ring_size;
    int cgroup;             /* its open folder, or -1 */
    usp_thread_ids threads; /* of one process */
    USP_VECTOR(usp_thread_key) targets;
    usp_map attached_threads;
} attacher;

static void close_events(usp_attachment *attachment) {
    for (size_t cpu = 0; attachment->by_cpu && cpu < attachment->cpus.count; cpu++) {
        usp_cpu_events *events = &attachment->by_cpu[cpu];
        usp_ring_unmap(&events->ring);
        for (usp_rate rate = 0; rate < USP_RATE_COUNT; rate++) {
            for (size_t i = 0; i < events->descriptors[rate].count; i++)
                close(events->descriptors[rate].items[i]);
            usp_vector_deinit(attachment->allocator, &events->descriptors[rate]);
        }
    }
}

/* USP_E_LIMIT if a ring of this size is more than we may lock. */
static usp_status give_ring(const attacher *a, usp_cpu_events *events, int descriptor,
                            usp_error *err) {
    int owner = events->descriptors[USP_RATE_ASKED].items[0];
    if (descriptor != owner)
        return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) == 0
                   ? USP_OK
                   : usp_fail_system(err, errno, "threads cannot share a sample buffer");
    if (usp_ring_map(&events->ring, descriptor, a->ring_size))
        return USP_OK;
    return usp_fail(err, USP_E_LIMIT,
                    "no memory may be locked for sample buffers; raise 'ulimit -l'");
}

static bool is_wide(const usp_source_options *options) {
    return options->cgroup || options->is_machine_wide;
}

/* `*refusal` receives errno if the kernel does not open the event. */
static usp_status open_on_cpu(const attacher *a, uint32_t tid, size_t cpu, int *refusal,
                              usp_error *err) {
    usp_attachment *attachment = a->attachment;
    usp_cpu_events *events = &attachment->by_cpu[cpu];
    struct perf_event_attr event = attachment->event;
    for (usp_rate rate = 0; rate < USP_RATE_COUNT && event.sample_freq; rate++) {
        usp_host_cpu processor = attachment->cpus.items[cpu];
        int descriptor = is_wide(a->options) ? usp_event_open_wide(event, a->cgroup, processor)
                                             : usp_event_open(event, tid, processor);
        if (descriptor < 0) {
            *refusal = errno == ENODEV ? 0 : errno; /* the CPU has gone offline */
            return USP_OK;
        }
        if (!usp_vector_push(attachment->allocator, &events->descriptors[rate], descriptor)) {
            close(descriptor);
            return usp_fail_memory(err);
        }
        USP_TRY(give_ring(a, events, descriptor, err));
        attachment->gate.is_open =
            attachment->gate.is_open && usp_bpf_gate_attach(&attachment->gate, descriptor);
        event.sample_freq = attachment->fine_frequency;
        event.enable_on_exec = 0;
    }
    return USP_OK;
}

static bool is_named_by_user(const usp_source_options *options, uint32_t pid) {
    for (size_t i = 0; i < options->pid_count; i++)
        if (options->pids[i] == pid)
            return true;
    return false;
}

static usp_status fail_wide(const usp_source_options *options, int refusal, usp_error *err) {
    usp_status status = USP_OK;
    if (refusal == EACCES || refusal == EPERM)
        status = usp_fail_system(err, refusal,
                                 "sampling a cgroup or a machine needs root, or CAP_PERFMON");
    else if (options->cgroup && (refusal == EBADF || refusal == ENOENT))
        status = usp_fail(err, USP_E_UNSUPPORTED,
                          "is not a cgroup of the hierarchy that has the perf_event controller");
    else
        status = usp_event_fail(refusal, err);
    if (options->cgroup)
        usp_error_add_subject(err, "%s", options->cgroup);
    return status;
}

/* A thread may have ended meanwhile, and a descendant may be another user's. */
static usp_status open_on_thread(attacher *a, usp_thread_key thread, usp_error *err) {
    int refusal = 0;
    for (size_t cpu = 0; cpu < a->attachment->cpus.count && !refusal; cpu++)
        USP_TRY(open_on_cpu(a, thread.tid, cpu, &refusal, err));
    if (refusal && is_wide(a->options))
        return fail_wide(a->options, refusal, err);
    if (!refusal || refusal == ESRCH)
        return USP_OK;
    if ((refusal == EACCES || refusal == EPERM) && !is_named_by_user(a->options, thread.pid)) {
        a->attachment->refused_count += thread.tid == thread.pid;
        return USP_OK;
    }
    usp_status status = usp_event_fail(refusal, err);
    usp_error_add_subject(err, "process %u", thread.pid);
    return status;
}

static size_t samples_in_a_ring(const usp_attachment *attachment) {
    uint64_t in_a_hitch = attachment->event.sample_freq / SPARSE_HITCHES_PER_SECOND;
    return attachment->is_sparse && in_a_hitch <= LEAST_SPARSE_SAMPLES ? LEAST_SPARSE_SAMPLES
                                                                       : SAMPLES_IN_A_RING;
}

static usp_status open_on_targets(attacher *a, usp_error *err) {
    struct perf_event_attr *event = &a->attachment->event;
    uint64_t stack_size = a->options->stack_size;
    if (stack_size == 0)
        stack_size = usp_max(a->ring_size / samples_in_a_ring(a->attachment), SMALLEST_STACK_COPY);
    event->sample_stack_user = (uint32_t)usp_min(stack_size, USP_LARGEST_STACK_COPY) & ~7U;
    event->wakeup_watermark = (uint32_t)(a->ring_size / 4);
    if (a->attachment->is_sparse) /* a sample takes this much room, however short its stack is */
        event->wakeup_watermark = event->sample_stack_user + 1;
    close_events(a->attachment);
    a->attachment->refused_count = 0;
    for (size_t i = 0; i < a->targets.count; i++)
        USP_TRY(open_on_thread(a, a->targets.items[i], err));
    return USP_OK;
}

static usp_status open_with_largest_rings(attacher *a, usp_error *err) {
    struct rlimit limit;
    uint64_t wanted = (uint64_t)a->targets.count * a->attachment->cpus.count * USP_RATE_COUNT;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && wanted + RESERVED_DESCRIPTORS > limit.rlim_cur)
        a->attachment->fine_frequency = 0;
    a->ring_size = samples_in_a_ring(a->attachment) == LEAST_SPARSE_SAMPLES
                       ? LEAST_SPARSE_SAMPLES * (UINT16_MAX + 1)
                       : ALL_RINGS_SIZE / 2;
    while (a->ring_size > ALL_RINGS_SIZE / a->attachment->cpus.count + RING_ALLOWANCE)
        a->ring_size /= 2;
    for (;; a->ring_size /= 2) {
        usp_status status = open_on_targets(a, err);
        if (status != USP_E_LIMIT || a->ring_size == SMALLEST_RING)
            return status;
    }
}

/* Lists the threads to attach to, and says whether any of them was not in an earlier list. */
static usp_status list_targets(attacher *a, bool *has_new_threads, usp_error *err) {
    const usp_allocator *allocator = a->attachment->allocator;
    usp_thread_ids *pids = &a->attachment->pids;
    size_t known_count = a->attached_threads.count;
    if (!usp_list_descendants(allocator, a->options->pids, a->options->pid_count, pids))
        return usp_fail_memory(err);
    a->targets.count = 0;
    for (size_t i = 0; i < pids->count; i++) {
        usp_status status = usp_live_list_threads(allocator, pids->items[i], &a->threads, err);
        bool is_required = known_count == 0 && is_named_by_user(a->options, pids->items[i]);
        if (status == USP_E_MEMORY || (status != USP_OK && is_required))
            return status;
        for (size_t j = 0; j < a->threads.count; j++) {
            usp_thread_key thread = {pids->items[i], a->threads.items[j]};
            if (!usp_vector_push(allocator, &a->targets, thread) ||
                !usp_map_insert(&a->attached_threads, thread.tid))
                return usp_fail_memory(err);
        }
    }
    *has_new_threads = a->attached_threads.count > known_count;
    return USP_OK;
}

/* A thread that starts meanwhile may or may not have inherited the events, so we start over. */
static usp_status attach(attacher *a, usp_error *err) {
    bool has_new_threads = false;
    USP_TRY(list_targets(a, &has_new_threads, err));
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS && has_new_threads; attempt++) {
        USP_TRY(open_with_largest_rings(a, err));
        USP_TRY(list_targets(a, &has_new_threads, err));
    }
    for (size_t cpu = 0; cpu < a->attachment->cpus.count; cpu++)
        if (a->attachment->by_cpu[cpu].ring.control)
            return USP_OK;
    usp_status status = usp_event_fail(ESRCH, err);
    usp_error_add_subject(err, "process %u", a->options->pids[0]);
    return status;
}

static usp_status attach_wide(attacher *a, usp_error *err) {
    const char *folder = a->options->cgroup;
    if (folder && (a->cgroup = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        usp_status status = usp_fail_system(err, errno, "cannot be opened as a cgroup");
        usp_error_add_subject(err, "%s", folder);
        return status;
    }
    usp_status status = usp_vector_push(a->attachment->allocator, &a->targets, (usp_thread_key){0})
                            ? open_with_largest_rings(a, err)
                            : usp_fail_memory(err);
    if (folder)
        close(a->cgroup);
    return status;
}

usp_status usp_attachment_open(usp_attachment *attachment, const usp_source_options *options,
                               usp_error *err) {
    const usp_allocator *allocator = attachment->allocator;
    attachment->by_cpu = usp_alloc(allocator, attachment->cpus.count, sizeof *attachment->by_cpu);
    attachment->watched =
        usp_alloc(allocator, attachment->cpus.count + 1, sizeof *attachment->watched);
    if (!attachment->by_cpu || !attachment->watched)
        return usp_fail_memory(err);
    attacher a = {attachment, options, .cgroup = -1, .attached_threads.allocator = allocator};
    usp_status status = is_wide(options) ? attach_wide(&a, err) : attach(&a, err);
    usp_vector_deinit(allocator, &a.threads);
    usp_vector_deinit(allocator, &a.targets);
    usp_map_deinit(&a.attached_threads);
    return status;
}

void usp_attachment_deinit(usp_attachment *attachment) {
    close_events(attachment);
    usp_vector_deinit(attachment->allocator, &attachment->cpus);
    usp_vector_deinit(attachment->allocator, &attachment->pids);
    usp_free(attachment->allocator, attachment->by_cpu);
    usp_free(attachment->allocator, attachment->watched);
}

static void control_events(const usp_attachment *attachment, usp_rate rate, uint16_t request) {
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
        for (size_t i = 0; i < attachment->by_cpu[cpu].descriptors[rate].count; i++)
            ioctl(attachment->by_cpu[cpu].descriptors[rate].items[i], request, 0);
}

void usp_attachment_enable(const usp_attachment *attachment, usp_rate rate) {
    control_events(attachment, rate, PERF_EVENT_IOC_ENABLE);
}

void usp_attachment_disable(const usp_attachment *attachment, usp_rate rate) {
    control_events(attachment, rate, PERF_EVENT_IOC_DISABLE);
}

usp_event_totals usp_attachment_read_totals(const usp_attachment *attachment) {
    usp_event_totals sum = {0};
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++) {
        const usp_cpu_events *events = &attachment->by_cpu[cpu];
        for (usp_rate rate = 0; rate < USP_RATE_COUNT; rate++) {
            for (size_t i = 0; i < events->descriptors[rate].count; i++) {
                usp_event_totals totals = usp_event_read_totals(events->descriptors[rate].items[i]);
                sum.running_ns += totals.running_ns;
                sum.lost_samples += totals.lost_samples;
            }
        }
    }
    return sum;
}

/* Any event of a ring is woken when the ring fills, as long as the event's threads live. */
bool usp_attachment_wait(usp_attachment *attachment, int other, int timeout_ms) {
    bool has_ended = true;
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++) {
        const usp_cpu_events *events = &attachment->by_cpu[cpu];
        bool is_alive = events->ended_count < events->descriptors[USP_RATE_ASKED].count;
        attachment->watched[cpu] = (struct pollfd){
            .fd = is_alive ? events->descriptors[USP_RATE_ASKED].items[events->ended_count] : -1,
            .events = POLLIN};
        has_ended &= !is_alive;
    }
    attachment->watched[attachment->cpus.count] = (struct pollfd){.fd = other, .events = POLLIN};
    if (poll(attachment->watched, attachment->cpus.count + 1,
             has_ended && timeout_ms > 1 ? 1 : timeout_ms) > 0)
        for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
            attachment->by_cpu[cpu].ended_count +=
                (attachment->watched[cpu].revents & POLLHUP) != 0;
    return has_ended;
}
