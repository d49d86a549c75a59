#include "source/perf/processes.h"

#include "module/context.h"
#include "source/process/live.h"
#include "source/process/wine.h"

typedef struct tracked_process {
    usp_process process;
    size_t thread_count;
    /* Under Wine, it goes by its program's name. It may load other programs as data, before and
     * after, but only its own gives the main thread a name. */
    bool runs_windows_program, is_name_settled;
} tracked_process;

void usp_processes_init(usp_processes *processes, usp_context *context, bool are_live) {
    *processes = (usp_processes){.are_live = are_live,
                                 .by_pid.allocator = context->allocator,
                                 .threads.allocator = context->allocator};
    usp_mapper_init(&processes->mapper, context);
    usp_interner_init(&processes->text, context->allocator);
}

static void destroy(const usp_processes *processes, tracked_process *tracked) {
    if (tracked)
        usp_address_space_destroy(tracked->process.space);
    usp_free(processes->by_pid.allocator, tracked);
}

void usp_processes_deinit(usp_processes *processes) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));)
        destroy(processes, value->pointer);
    usp_map_deinit(&processes->by_pid);
    usp_map_deinit(&processes->threads);
    usp_interner_deinit(&processes->text);
    usp_mapper_deinit(&processes->mapper);
}

static tracked_process *find(usp_processes *processes, uint32_t pid) {
    const usp_map_value *value = usp_map_find(&processes->by_pid, pid);
    return value ? value->pointer : NULL;
}

static usp_status keep_text(usp_processes *processes, usp_bytes text, const char **kept,
                            usp_error *err) {
    uint32_t id = 0;
    if (!usp_interner_add(&processes->text, text.data, text.size, &id))
        return usp_fail_memory(err);
    *kept = usp_interner_get(&processes->text, id);
    return USP_OK;
}

/* Gives the process a copy of `inherited`, or else nothing mapped. */
static usp_status start_image(usp_processes *processes, usp_process *process,
                              const usp_address_space *inherited, usp_error *err) {
    usp_address_space *space = NULL;
    USP_TRY(inherited
                ? usp_address_space_clone(inherited, &space, err)
                : usp_address_space_create(processes->mapper.context, USP_OS_LINUX, &space, err));
    usp_address_space_destroy(process->space);
    process->space = space;
    process->jit_dump = NULL;
    return USP_OK;
}

static usp_status find_or_create(usp_processes *processes, uint32_t pid, tracked_process **result,
                                 usp_error *err) {
    *result = find(processes, pid);
    if (*result)
        return USP_OK;
    char name[16] = "swapper"; /* the idle task */
    if (pid != 0)
        usp_format(name, sizeof name, ":%d", (int)pid);
    tracked_process *created = usp_alloc(processes->by_pid.allocator, 1, sizeof *created);
    usp_map_value *value = NULL;
    if (created && start_image(processes, &created->process, NULL, err) == USP_OK &&
        keep_text(processes, usp_bytes_of_string(name), &created->process.name, err) == USP_OK)
        value = usp_map_insert(&processes->by_pid, pid);
    if (!value) {
        destroy(processes, created);
        usp_fail_memory(err);
        return USP_E_MEMORY;
    }
    created->process.pid = pid;
    *result = value->pointer = created;
    return USP_OK;
}

usp_status usp_processes_get(usp_processes *processes, uint32_t pid, const usp_process **process,
                             usp_error *err) {
    tracked_process *tracked = NULL;
    USP_TRY(find_or_create(processes, pid, &tracked, err));
    *process = &tracked->process;
    return USP_OK;
}

const char *usp_processes_thread_name(usp_processes *processes, uint32_t tid) {
    const usp_map_value *thread = usp_map_find(&processes->threads, tid);
    uint32_t number = thread ? (uint32_t)(thread->number >> 32) : 0;
    return number ? usp_interner_get(&processes->text, number - 1) : NULL;
}

/* Returns the process that has lost its last thread, if one has. */
static const tracked_process *remove_thread(usp_processes *processes, uint32_t tid) {
    const usp_map_value *owner = usp_map_find(&processes->threads, tid);
    tracked_process *tracked = owner ? find(processes, (uint32_t)owner->number) : NULL;
    usp_map_remove(&processes->threads, tid);
    return tracked && --tracked->thread_count == 0 ? tracked : NULL;
}

/* An id that returns belongs to a new thread, even if the old one's EXIT record was lost. */
static usp_status add_thread(usp_processes *processes, const usp_perf_task *task,
                             tracked_process **tracked, usp_error *err) {
    USP_TRY(find_or_create(processes, task->pid, tracked, err));
    const char *name =
        task->name ? task->name : usp_processes_thread_name(processes, task->parent_tid);
    uint32_t number = 0;
    if (name && !usp_interner_add_string(&processes->text, name, &number))
        return usp_fail_memory(err);
    remove_thread(processes, task->tid);
    usp_map_value *thread = usp_map_insert(&processes->threads, task->tid);
    if (!thread)
        return usp_fail_memory(err);
    thread->number = (uint64_t)(name ? number + 1 : 0) << 32 | task->pid;
    (*tracked)->thread_count++;
    return USP_OK;
}

usp_status usp_processes_fork(usp_processes *processes, const usp_perf_task *task, usp_error *err) {
    tracked_process *child = NULL;
    USP_TRY(add_thread(processes, task, &child, err));
    if (task->pid == task->parent_pid || task->pid != task->tid || task->is_exec)
        return USP_OK;
    const tracked_process *parent = find(processes, task->parent_pid);
    if (parent)
        child->process.name = parent->process.name;
    child->runs_windows_program = child->is_name_settled = false;
    return start_image(processes, &child->process, parent ? parent->process.space : NULL, err);
}

usp_status usp_processes_rename(usp_processes *processes, const usp_perf_task *task,
                                usp_error *err) {
    tracked_process *tracked = NULL;
    USP_TRY(find_or_create(processes, task->pid, &tracked, err));
    if (task->is_exec) {
        USP_TRY(start_image(processes, &tracked->process, NULL, err));
        tracked->runs_windows_program = tracked->is_name_settled = false;
    }
    usp_perf_task renamed = *task;
    if (tracked->runs_windows_program &&
        usp_wine_is_named_after(task->name, tracked->process.name)) {
        renamed.name = tracked->process.name;
        tracked->is_name_settled = true;
    }
    USP_TRY(add_thread(processes, &renamed, &tracked, err));
    /* A process goes by its main thread's name, if it has any. */
    bool is_nameless = tracked->process.name[0] == ':';
    if (tracked->runs_windows_program || (task->tid != task->pid && !is_nameless))
        return USP_OK;
    return keep_text(processes, usp_bytes_of_string(task->name), &tracked->process.name, err);
}

void usp_processes_exit(usp_processes *processes, const usp_perf_task *task) {
    const tracked_process *ended = remove_thread(processes, task->tid);
    if (!ended)
        return;
    uint32_t pid = ended->process.pid;
    uint32_t *slot = &processes->ended[processes->ended_count % USP_LINGERING_PROCESSES];
    tracked_process *oldest = find(processes, *slot);
    if (processes->ended_count >= USP_LINGERING_PROCESSES && oldest && oldest->thread_count == 0) {
        usp_map_remove(&processes->by_pid, *slot);
        destroy(processes, oldest);
    }
    *slot = pid;
    processes->ended_count++;
}

/* A JIT announces its jitdump file by mapping it as executable. */
static bool is_jit_dump(const char *path) {
    return usp_starts_with(usp_base_name(path), "jit-") && usp_ends_with(path, ".dump");
}

static usp_status name_after_program(usp_processes *processes, tracked_process *tracked,
                                     uint64_t address, usp_error *err) {
    usp_process *process = &tracked->process;
    usp_module *program =
        tracked->is_name_settled ? NULL : usp_mapper_program_at(process->space, address);
    if (!program)
        return USP_OK;
    const char *name = usp_module_name(program);
    const char *main_thread = usp_processes_thread_name(processes, process->pid);
    tracked->runs_windows_program = true;
    tracked->is_name_settled = main_thread && usp_wine_is_named_after(main_thread, name);
    return keep_text(processes, usp_bytes_of_string(name), &process->name, err);
}

usp_status usp_processes_map(usp_processes *processes, uint32_t pid,
                             const usp_process_mapping *mapping, usp_error *err) {
    tracked_process *tracked = NULL;
    const char *path = NULL;
    USP_TRY(find_or_create(processes, pid, &tracked, err));
    USP_TRY(keep_text(processes, mapping->path, &path, err));
    if (is_jit_dump(path)) {
        tracked->process.jit_dump = path;
        return USP_OK;
    }
    USP_TRY(usp_mapper_add(&processes->mapper, tracked->process.space,
                           processes->are_live ? pid : 0, mapping, err));
    return name_after_program(processes, tracked, mapping->start, err);
}

bool usp_processes_has_windows_program(usp_processes *processes) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));) {
        const tracked_process *tracked = value->pointer;
        if (tracked->thread_count > 0 && tracked->runs_windows_program &&
            !usp_wine_is_service(tracked->process.name))
            return true;
    }
    return false;
}

bool usp_processes_has_left_wine(usp_processes *processes, uint32_t pid) {
    const tracked_process *tracked = find(processes, pid);
    return tracked && tracked->runs_windows_program && tracked->thread_count == 0;
}

usp_status usp_processes_adopt_thread(usp_processes *processes, uint32_t pid, uint32_t tid,
                                      usp_error *err) {
    usp_buffer buffer = {0};
    usp_bytes name = {0};
    if (usp_live_read_file(processes->by_pid.allocator, tid, "comm", &buffer, NULL) == USP_OK)
        name =
            usp_bytes_clip(usp_buffer_bytes(&buffer), 0, buffer.count - 1); /* less its newline */
    usp_perf_task task = {.pid = pid, .tid = tid};
    usp_status status = keep_text(processes, name, &task.name, err);
    usp_vector_deinit(processes->by_pid.allocator, &buffer);
    return status == USP_OK && name.size ? usp_processes_rename(processes, &task, err) : status;
}

usp_status usp_processes_adopt_maps(usp_processes *processes, uint32_t pid, usp_bytes maps,
                                    usp_error *err) {
    tracked_process *tracked = NULL;
    USP_TRY(find_or_create(processes, pid, &tracked, err));
    USP_TRY(start_image(processes, &tracked->process, NULL, err));
    tracked->runs_windows_program = tracked->is_name_settled = false;
    USP_TRY(usp_processes_adopt_thread(processes, pid, pid, err));
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);)
        USP_TRY(usp_processes_map(processes, pid, &mapping, err));
    return USP_OK;
}

static usp_status adopt_using(usp_processes *processes, uint32_t pid, usp_buffer *buffer,
                              usp_thread_ids *threads, usp_error *err) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    USP_TRY(usp_live_list_threads(allocator, pid, threads, err));
    USP_TRY(usp_live_read_file(allocator, pid, "maps", buffer, err));
    USP_TRY(usp_processes_adopt_maps(processes, pid, usp_buffer_bytes(buffer), err));
    for (size_t i = 0; i < threads->count; i++)
        USP_TRY(usp_processes_adopt_thread(processes, pid, threads->items[i], err));
    return USP_OK;
}

usp_status usp_processes_adopt(usp_processes *processes, uint32_t pid, usp_error *err) {
    usp_buffer buffer = {0};
    usp_thread_ids threads = {0};
    usp_status status = adopt_using(processes, pid, &buffer, &threads, err);
    usp_vector_deinit(processes->by_pid.allocator, &buffer);
    usp_vector_deinit(processes->by_pid.allocator, &threads);
    return status;
}
