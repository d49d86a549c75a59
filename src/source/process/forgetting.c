#include "source/process/forgetting.h"

#include "os/thread.h"

enum {
    /* A thread is sampled on its way out even after its end was reported. */
    LINGER_SECONDS = 1,
    IDLE_SECONDS = 300,
    /* A program that generates code without end has ever more frames and names. */
    MAX_KEPT_BY_LANGUAGES = 50000,
    /* Unmapping is not reported, so after this many new mappings they are all listed afresh. */
    MAX_ADDED_MAPPINGS = 1024,
    SPARE_NAMES = 1024,
};

/* The end of a process is not reported if it has left the cgroup, or if that record was lost. */
static bool is_of_no_more_use(const usp_process *process, uint64_t now, bool forgets_idle_ones) {
    uint64_t idle_seconds = (now - usp_min(process->active_time, now)) / USP_NS_PER_SECOND;
    if (idle_seconds < LINGER_SECONDS)
        return false;
    return process->thread_count == 0 || (forgets_idle_ones && idle_seconds >= IDLE_SECONDS) ||
           usp_live_has_ended(process->pid);
}

static bool review_processes(usp_processes *processes, bool forgets_idle_ones) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    uint64_t now = usp_monotonic_ns();
    usp_thread_ids useless = {0};
    bool has_memory = true;
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));) {
        usp_process *process = value->pointer;
        if (process->mapping_count > MAX_ADDED_MAPPINGS)
            process->has_known_mappings = false;
        if (is_of_no_more_use(process, now, forgets_idle_ones))
            has_memory &= usp_vector_push(allocator, &useless, process->pid);
        else if (process->languages &&
                 usp_languages_count_kept(process->languages) > MAX_KEPT_BY_LANGUAGES)
            has_memory &= usp_processes_renew_languages(processes, process);
    }
    for (size_t i = 0; i < useless.count; i++)
        usp_processes_remove(processes, useless.items[i]);
    usp_vector_deinit(allocator, &useless);
    return has_memory;
}

static bool drop_orphaned_threads(usp_processes *processes) {
    usp_thread_ids orphans = {0};
    bool has_memory = true;
    size_t position = 0;
    for (const usp_map_value *thread; (thread = usp_map_next(&processes->threads, &position));)
        if (!usp_processes_find(processes, usp_known_thread_of(thread).pid))
            has_memory &=
                usp_vector_push(processes->threads.allocator, &orphans,
                                (uint32_t)usp_map_visited_key(&processes->threads, position));
    for (size_t i = 0; i < orphans.count; i++)
        usp_map_remove(&processes->threads, orphans.items[i]);
    usp_vector_deinit(processes->threads.allocator, &orphans);
    return has_memory;
}

/* Adds the names that are in use to `text`. If `moves_them`, the table refers to `text` from then
 * on, and nothing can fail, since an earlier call has added them all. */
static bool copy_names(usp_processes *processes, usp_interner *text, bool moves_them) {
    uint32_t number = 0;
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));) {
        usp_process *process = value->pointer;
        if (!usp_interner_add_string(text, process->name, &number))
            return false;
        if (moves_them)
            process->name = usp_interner_get(text, number);
    }
    position = 0;
    for (usp_map_value *value; (value = usp_map_next(&processes->threads, &position));) {
        usp_known_thread thread = usp_known_thread_of(value);
        if (thread.name == 0)
            continue;
        if (!usp_interner_add_string(text, usp_interner_get(&processes->text, thread.name - 1),
                                     &number))
            return false;
        if (moves_them)
            *value = usp_known_thread_value((usp_known_thread){thread.pid, number + 1});
    }
    return true;
}

static bool drop_unused_names(usp_processes *processes) {
    size_t most_in_use = processes->by_pid.count + processes->threads.count;
    if (processes->text.entries.count < 2 * most_in_use + SPARE_NAMES)
        return true;
    usp_interner text;
    usp_interner_init(&text, processes->by_pid.allocator);
    bool has_memory = copy_names(processes, &text, false) && copy_names(processes, &text, true);
    usp_interner_deinit(has_memory ? &processes->text : &text);
    if (has_memory)
        processes->text = text;
    return has_memory;
}

usp_status usp_processes_end_period(usp_processes *processes, bool forgets_idle_ones,
                                    usp_error *err) {
    usp_limited_files_forget(&processes->mapper.limited_files);
    bool has_memory = review_processes(processes, forgets_idle_ones) &&
                      drop_orphaned_threads(processes) && drop_unused_names(processes);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
