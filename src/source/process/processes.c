#include "source/process/processes.h"

#include "module/context.h"
#include "os/thread.h"
#include "runtime/table.h"
#include "stack/jit_host.h"

/* A program maps its libraries in a burst, so one reading of its reach serves them all. */
enum { REACH_LIFETIME_MS = 10 };

void usp_processes_init(usp_processes *processes, usp_context *context, bool are_live,
                        usp_frame_choice frames) {
    *processes = (usp_processes){.are_live = are_live,
                                 .frames = are_live ? frames : USP_FRAMES_NATIVE,
                                 .pages = usp_no_page_copies(context->allocator),
                                 .has_monotonic_times = are_live,
                                 .by_pid.allocator = context->allocator,
                                 .threads.allocator = context->allocator};
    usp_mapper_init(&processes->mapper, context);
    usp_interner_init(&processes->text, context->allocator);
}

static void destroy(const usp_processes *processes, usp_process *process) {
    if (!process)
        return;
    usp_address_space_destroy(process->space);
    usp_jit_release(process->jit);
    usp_languages_release(process->languages);
    usp_free(processes->by_pid.allocator, process);
}

void usp_processes_deinit(usp_processes *processes) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));)
        destroy(processes, value->pointer);
    usp_map_deinit(&processes->by_pid);
    usp_map_deinit(&processes->threads);
    usp_interner_deinit(&processes->text);
    usp_page_copies_deinit(&processes->pages);
    usp_mapper_deinit(&processes->mapper);
}

void usp_processes_watch_at_length(usp_processes *processes) {
    processes->adopts_on_demand = true;
    usp_limited_files_init(&processes->mapper.limited_files, processes->mapper.context);
}

void usp_processes_doubt_mappings(usp_processes *processes) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));)
        ((usp_process *)value->pointer)->has_known_mappings = false;
}

void usp_processes_remove(usp_processes *processes, uint32_t pid) {
    destroy(processes, usp_processes_find(processes, pid));
    usp_map_remove(&processes->by_pid, pid);
}

usp_process *usp_processes_find(usp_processes *processes, uint32_t pid) {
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
static usp_status replace_space(usp_processes *processes, usp_process *process,
                                const usp_address_space *inherited, usp_error *err) {
    usp_address_space *space = NULL;
    USP_TRY(inherited
                ? usp_address_space_clone(inherited, &space, err)
                : usp_address_space_create(processes->mapper.context, USP_OS_LINUX, &space, err));
    usp_address_space_destroy(process->space);
    process->space = space;
    process->mapping_count = 0;
    process->loader = NULL;
    process->is_name_settled = process->is_between_programs = false;
    return USP_OK;
}

bool usp_processes_renew_languages(usp_processes *processes, usp_process *process) {
    process->watch = (usp_process_watch){0};
    process->live = (usp_live_memory){&processes->pages, process->pid};
    if (processes->frames == USP_FRAMES_NATIVE)
        return true;
    usp_languages_release(process->languages);
    process->languages = usp_languages_create(processes->mapper.context, processes->frames);
    process->memory = usp_live_memory_view(&process->live);
    return process->languages != NULL;
}

/* Replaces the process's mappings. The names of earlier generated code no longer apply. */
static usp_status start_program(usp_processes *processes, usp_process *process,
                                const usp_address_space *inherited, usp_error *err) {
    usp_jit_options options = {.pid = process->pid,
                               .is_live = processes->are_live,
                               .has_monotonic_times = processes->has_monotonic_times,
                               .user =
                                   USP_ANY_USER /* a recording does not say whose a process was */};
    usp_jit *jit = usp_jit_create(processes->mapper.context, &options);
    if (!jit)
        return usp_fail_memory(err);
    usp_jit_release(process->jit);
    process->jit = jit;
    usp_jit_limit_reach(jit, &process->reach);
    process->reach_time = 0;
    process->active_time = processes->time;
    if (!usp_processes_renew_languages(processes, process))
        return usp_fail_memory(err);
    return replace_space(processes, process, inherited, err);
}

usp_status usp_processes_get(usp_processes *processes, uint32_t pid, usp_process **process,
                             usp_error *err) {
    *process = usp_processes_find(processes, pid);
    if (*process)
        return USP_OK;
    char name[16] = "swapper"; /* the idle task */
    if (pid != 0)
        usp_format(name, sizeof name, ":%d", (int)pid);
    usp_process *created = usp_alloc(processes->by_pid.allocator, 1, sizeof *created);
    usp_map_value *value = NULL;
    if (created) {
        created->pid = pid;
        created->reach = processes->mapper.limited_files.anybodys;
    }
    if (created && start_program(processes, created, NULL, err) == USP_OK &&
        keep_text(processes, usp_bytes_of_string(name), &created->name, err) == USP_OK)
        value = usp_map_insert(&processes->by_pid, pid);
    if (!value) {
        destroy(processes, created);
        usp_fail_memory(err);
        return USP_E_MEMORY;
    }
    *process = value->pointer = created;
    return USP_OK;
}

/* A thread of the kernel's has no mappings, and another user's may not show them, but each has a
 * name. */
usp_status usp_processes_get_active(usp_processes *processes, uint32_t pid, usp_process **process,
                                    usp_error *err) {
    USP_TRY(usp_processes_get(processes, pid, process, err));
    if (!processes->adopts_on_demand)
        return USP_OK;
    (*process)->active_time = usp_monotonic_ns();
    if ((*process)->has_known_mappings)
        return USP_OK;
    (*process)->has_known_mappings = true;
    if (usp_processes_adopt(processes, pid, err) == USP_E_MEMORY)
        return USP_E_MEMORY;
    return usp_processes_adopt_thread(processes, (usp_thread_key){pid, pid}, err);
}

const char *usp_processes_thread_name(usp_processes *processes, uint32_t tid) {
    const usp_map_value *thread = usp_map_find(&processes->threads, tid);
    uint32_t number = thread ? usp_known_thread_of(thread).name : 0;
    return number ? usp_interner_get(&processes->text, number - 1) : NULL;
}

/* Returns the process that has lost its last thread, if one has. */
static const usp_process *remove_thread(usp_processes *processes, uint32_t tid) {
    const usp_map_value *owner = usp_map_find(&processes->threads, tid);
    usp_process *process =
        owner ? usp_processes_find(processes, usp_known_thread_of(owner).pid) : NULL;
    usp_map_remove(&processes->threads, tid);
    return process && --process->thread_count == 0 ? process : NULL;
}

/* An id that returns belongs to a new thread, even if the old one's end was not reported. */
static usp_status add_thread(usp_processes *processes, usp_process *process, uint32_t tid,
                             const char *name, usp_error *err) {
    uint32_t number = 0;
    if (name && !usp_interner_add_string(&processes->text, name, &number))
        return usp_fail_memory(err);
    remove_thread(processes, tid);
    usp_map_value *thread = usp_map_insert(&processes->threads, tid);
    if (!thread)
        return usp_fail_memory(err);
    *thread = usp_known_thread_value((usp_known_thread){process->pid, name ? number + 1 : 0});
    process->thread_count++;
    return USP_OK;
}

usp_status usp_processes_fork(usp_processes *processes, usp_thread_key child, usp_thread_key parent,
                              bool was_running, usp_error *err) {
    usp_process *process = NULL;
    if (processes->adopts_on_demand && child.pid != parent.pid)
        USP_TRY(usp_processes_get_active(processes, parent.pid, &process, err));
    USP_TRY(usp_processes_get(processes, child.pid, &process, err));
    USP_TRY(add_thread(processes, process, child.tid,
                       usp_processes_thread_name(processes, parent.tid), err));
    if (child.pid == parent.pid || child.pid != child.tid || was_running)
        return USP_OK;
    const usp_process *origin = usp_processes_find(processes, parent.pid);
    if (origin)
        process->name = origin->name;
    USP_TRY(start_program(processes, process, origin ? origin->space : NULL, err));
    process->has_known_mappings = origin && !usp_address_space_is_empty(origin->space);
    if (!origin)
        return USP_OK;
    process->reach = origin->reach;
    usp_jit_limit_reach(process->jit, &process->reach);
    usp_jit_inherit(process->jit, origin->jit, processes->time);
    return USP_OK;
}

usp_status usp_processes_exec(usp_processes *processes, uint32_t pid, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(processes, pid, &process, err));
    USP_TRY(start_program(processes, process, NULL, err));
    process->is_between_programs = process->has_known_mappings = true;
    return USP_OK;
}

usp_status usp_processes_rename(usp_processes *processes, usp_thread_key thread, const char *name,
                                usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(processes, thread.pid, &process, err));
    if (process->loader && process->loader->is_named_after(name, process->name)) {
        name = process->name;
        process->is_name_settled = true;
    }
    USP_TRY(add_thread(processes, process, thread.tid, name, err));
    /* A process goes by its main thread's name, or by any thread's if it has no name yet. */
    bool is_nameless = process->name[0] == ':';
    if (process->loader || (thread.tid != thread.pid && !is_nameless))
        return USP_OK;
    return keep_text(processes, usp_bytes_of_string(name), &process->name, err);
}

void usp_processes_exit(usp_processes *processes, uint32_t tid) {
    processes->thread_exits++;
    const usp_process *ended = remove_thread(processes, tid);
    if (!ended)
        return;
    uint32_t pid = ended->pid;
    uint32_t *slot = &processes->ended[processes->ended_count % USP_LINGERING_PROCESSES];
    usp_process *oldest = usp_processes_find(processes, *slot);
    if (processes->ended_count >= USP_LINGERING_PROCESSES && oldest && oldest->thread_count == 0)
        usp_processes_remove(processes, *slot);
    *slot = pid;
    processes->ended_count++;
}

static usp_status name_after_program(usp_processes *processes, usp_process *process,
                                     uint64_t address, usp_error *err) {
    usp_module *program =
        process->is_name_settled ? NULL : usp_mapper_image_at(process->space, address);
    const usp_loader *loader = program ? usp_find_loader_of_program(program) : NULL;
    if (!loader)
        return USP_OK;
    const char *name = usp_module_name(program);
    const char *main_thread = usp_processes_thread_name(processes, process->pid);
    process->loader = loader;
    process->is_name_settled = main_thread && loader->is_named_after(main_thread, name);
    return keep_text(processes, usp_bytes_of_string(name), &process->name, err);
}

static bool note_new_code(usp_processes *processes, usp_process *process) {
    usp_thread_ids *pids = processes->remapped;
    process->watch.round = 0;
    process->watch.has_told_copier = false;
    usp_languages_note_mapping(process->languages);
    return !pids || (pids->count > 0 && pids->items[pids->count - 1] == process->pid) ||
           usp_vector_push(processes->by_pid.allocator, pids, process->pid);
}

/* A process that is gone keeps the limits that it has inherited. If those are root's, it may have
 * given them up, so it gets anybody's. */
static void limit_reach(usp_processes *processes, usp_process *process, uint32_t reader) {
    usp_reach *reach = &process->reach;
    uint64_t now = usp_monotonic_ns();
    if (now - process->reach_time > REACH_LIFETIME_MS * USP_NS_PER_MS &&
        usp_live_find_reach(processes->by_pid.allocator, reader, reach))
        process->reach_time = now;
    if (process->reach_time == 0 && reach->user == 0) {
        reach->user = USP_ANYBODY;
        reach->group_count = 0;
    }
    processes->mapper.reach = reach;
    usp_jit_limit_reach(process->jit, reach);
}

static usp_status map(usp_processes *processes, usp_process *process, uint32_t reader,
                      const usp_process_mapping *mapping, usp_error *err) {
    if (processes->adopts_on_demand)
        limit_reach(processes, process, reader);
    USP_TRY(usp_mapper_add(&processes->mapper, process->space, process->jit, reader, mapping, err));
    if (process->languages && usp_address_space_find(process->space, mapping->start, NULL) &&
        !note_new_code(processes, process))
        return usp_fail_memory(err);
    return name_after_program(processes, process, mapping->start, err);
}

usp_status usp_processes_map(usp_processes *processes, uint32_t pid,
                             const usp_process_mapping *mapping, usp_error *err) {
    usp_process *process = usp_processes_find(processes, pid);
    if (processes->adopts_on_demand && !(process && process->has_known_mappings))
        return USP_OK;
    USP_TRY(usp_processes_get(processes, pid, &process, err));
    process->mapping_count++;
    uint32_t reader = processes->are_live ? usp_live_find_reader(pid) : 0;
    return map(processes, process, reader, mapping, err);
}

usp_live_access usp_process_reach_memory(usp_process *process) {
    usp_live_access access = usp_live_check_access(process->live.pid);
    if (access != USP_LIVE_GONE)
        return access;
    process->live.pid = usp_live_find_reader(process->pid);
    return usp_live_check_access(process->live.pid);
}

bool usp_processes_list_living(usp_processes *processes, usp_thread_ids *pids) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));) {
        const usp_process *process = value->pointer;
        if (process->thread_count > 0 &&
            !usp_vector_push(processes->by_pid.allocator, pids, process->pid))
            return false;
    }
    return true;
}

bool usp_processes_has_loaded_program(usp_processes *processes) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&processes->by_pid, &position));) {
        const usp_process *process = value->pointer;
        if (process->thread_count > 0 && process->loader &&
            !process->loader->is_service(process->name))
            return true;
    }
    return false;
}

bool usp_processes_has_finished_loaded_program(usp_processes *processes, uint32_t pid) {
    const usp_process *process = usp_processes_find(processes, pid);
    return process && process->loader && process->thread_count == 0;
}

usp_status usp_processes_adopt_thread(usp_processes *processes, usp_thread_key thread,
                                      usp_error *err) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    usp_buffer line = {0};
    usp_status status = USP_OK;
    if (usp_live_read_file(allocator, thread.tid, "comm", &line, NULL) == USP_OK &&
        line.count > 1) {
        line.items[line.count - 1] = '\0'; /* in place of its newline */
        status = usp_processes_rename(processes, thread, (const char *)line.items, err);
    }
    usp_vector_deinit(allocator, &line);
    return status;
}

/* After chroot, /proc shows a process's files by their paths in our root. The kernel's records have
 * those in the process's own, which is all that a limited reach can follow. */
static usp_bytes path_within(const char *root, usp_bytes path) {
    size_t size = strlen(root);
    bool is_within = size > 1 && path.size > size && memcmp(path.data, root, size) == 0 &&
                     path.data[size] == '/';
    return is_within ? (usp_bytes){path.data + size, path.size - size} : path;
}

static void find_root(uint32_t pid, char root[USP_PATH_SIZE]) {
    char link[USP_ROOT_PATH_SIZE];
    usp_format(link, sizeof link, "/proc/%u/root", pid);
    if (!usp_path_resolve(link, root, USP_PATH_SIZE))
        root[0] = '\0';
}

usp_status usp_processes_adopt_maps(usp_processes *processes, uint32_t pid, usp_bytes maps,
                                    usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(processes, pid, &process, err));
    USP_TRY(replace_space(processes, process, NULL, err));
    process->has_known_mappings = true;
    USP_TRY(usp_processes_adopt_thread(processes, (usp_thread_key){pid, pid}, err));
    uint32_t reader = processes->are_live ? usp_live_find_reader(pid) : 0;
    char root[USP_PATH_SIZE] = "";
    if (processes->adopts_on_demand)
        find_root(reader, root);
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);) {
        mapping.path = path_within(root, mapping.path);
        USP_TRY(map(processes, process, reader, &mapping, err));
    }
    return USP_OK;
}

static usp_status adopt_using(usp_processes *processes, uint32_t pid, usp_buffer *buffer,
                              usp_thread_ids *threads, usp_error *err) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    USP_TRY(usp_live_list_threads(allocator, pid, threads, err));
    USP_TRY(usp_live_read_file(allocator, usp_live_find_reader(pid), "maps", buffer, err));
    if (buffer->count == 0) /* the process has ended */
        return USP_OK;
    USP_TRY(usp_processes_adopt_maps(processes, pid, usp_buffer_bytes(buffer), err));
    for (size_t i = 0; i < threads->count; i++)
        USP_TRY(
            usp_processes_adopt_thread(processes, (usp_thread_key){pid, threads->items[i]}, err));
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
