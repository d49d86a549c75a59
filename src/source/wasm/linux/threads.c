#include "source/wasm/linux/threads.h"

#include "base/text.h"
#include "source/process/proc_text.h"

/* The text is empty if the file cannot be read. */
static usp_bytes read_thread_file(usp_guest_thread *thread, uint32_t tid, const char *name) {
    char path[sizeof "task/4294967295/schedstat"];
    usp_format(path, sizeof path, "task/%u/%s", tid, name);
    if (usp_live_read_file(thread->allocator, thread->pid, path, &thread->text, NULL) != USP_OK)
        return (usp_bytes){0};
    return usp_buffer_bytes(&thread->text);
}

static uint64_t number_or_zero(usp_bytes word) {
    uint64_t number = 0;
    return usp_parse_decimal(word, &number) ? number : 0;
}

uint32_t usp_parent_process(uint32_t pid) {
    usp_guest_thread process = {.pid = pid};
    usp_bytes text = read_thread_file(&process, pid, "status");
    uint64_t parent = usp_status_number(text, "PPid:");
    usp_guest_thread_deinit(&process);
    return (uint32_t)parent;
}

void usp_guest_thread_deinit(usp_guest_thread *thread) {
    usp_vector_deinit(thread->allocator, &thread->candidates);
    usp_vector_deinit(thread->allocator, &thread->text);
}

static bool is_runnable(usp_bytes status_text) {
    return usp_bytes_start_with(usp_status_values(status_text, "State:"), "R", 1);
}

static void read_time_and_arrivals(usp_guest_thread *thread, usp_thread_status *status) {
    usp_bytes text = read_thread_file(thread, thread->candidates.items[0], "schedstat");
    usp_bytes line = {0};
    usp_take_line(&text, &line);
    status->cpu_ns = number_or_zero(usp_take_word(&line));
    usp_take_word(&line); /* the time spent queued */
    status->arrivals = number_or_zero(usp_take_word(&line));
}

/* The kernel calls a thread "running" whether or not it has a CPU. The thread has a CPU if it has
 * arrived more often than it has left. The kernel misses the arrival of a thread that was preempted
 * on its way to sleep, so the counts are reconciled whenever the thread clearly has a CPU: when its
 * time has twice gone up although it never left. */
static bool has_cpu(usp_guest_thread *thread, const usp_thread_status *status) {
    const usp_thread_status *last = &thread->last_status;
    uint64_t departures = status->sleeps + status->preemptions;
    if (departures != last->sleeps + last->preemptions)
        thread->updates_since_departure = 0;
    else if (status->cpu_ns != last->cpu_ns && ++thread->updates_since_departure >= 2)
        thread->missed_arrivals = (int64_t)(departures + 1 - status->arrivals);
    return status->arrivals == 0 ||
           status->arrivals + (uint64_t)thread->missed_arrivals > departures;
}

usp_thread_status usp_guest_thread_status(usp_guest_thread *thread) {
    usp_thread_status status = {0};
    if (thread->candidates.count == 0)
        return status;
    read_time_and_arrivals(thread, &status);
    /* On a busy machine most looks find the thread still queued. They must be cheap, because the
     * scheduler is slow to wake a profiler that has just had much CPU time. */
    const usp_thread_status *last = &thread->last_status;
    if (last->activity == USP_THREAD_QUEUED && last->arrivals == status.arrivals &&
        last->cpu_ns == status.cpu_ns)
        return *last;

    usp_bytes text = read_thread_file(thread, thread->candidates.items[0], "status");
    status.sleeps = usp_status_number(text, "voluntary_ctxt_switches:");
    status.preemptions = usp_status_number(text, "nonvoluntary_ctxt_switches:");
    usp_thread_activity if_runnable =
        has_cpu(thread, &status) ? USP_THREAD_ON_CPU : USP_THREAD_QUEUED;
    status.activity = is_runnable(text) ? if_runnable : USP_THREAD_ASLEEP;
    thread->last_status = status;
    return status;
}

static void keep_runnable(usp_guest_thread *thread) {
    usp_thread_ids *ids = &thread->candidates;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count; i++)
        if (is_runnable(read_thread_file(thread, ids->items[i], "status")))
            ids->items[kept++] = ids->items[i];
    ids->count = kept;
}

bool usp_guest_thread_confirm(usp_guest_thread *thread, usp_thread_status *status) {
    usp_thread_ids *ids = &thread->candidates;
    *status = usp_guest_thread_status(thread);
    if (ids->count == 1 && status->activity != USP_THREAD_ASLEEP)
        return true;

    uint32_t earlier = ids->count ? ids->items[0] : 0;
    keep_runnable(thread);
    if (ids->count == 0 &&
        usp_live_list_threads(thread->allocator, thread->pid, ids, NULL) == USP_OK)
        keep_runnable(thread);
    if (ids->count && ids->items[0] == earlier)
        return true;
    thread->last_status = (usp_thread_status){0};
    thread->missed_arrivals = 0;
    *status = usp_guest_thread_status(thread);
    return false;
}
