#include "source/perf/session.h"

#include "base/sorted.h"
#include "format/perf/registers.h"
#include "module/context.h"
#include "source/process/live.h"

static const usp_allocator *allocator_of(const usp_perf_session *session) {
    return session->processes.mapper.context->allocator;
}

usp_status usp_perf_session_init(usp_perf_session *session, const usp_source_options *options,
                                 bool is_live, usp_error *err) {
    usp_context *context = options->context;
    usp_perf_description_init(&session->description, context->allocator);
    usp_perf_measures_init(&session->measures, &session->description, context->allocator,
                           is_live ? NULL : options->event);
    usp_processes_init(&session->processes, context, is_live, options->frames);
    session->sink = options->sink;
    usp_perf_samples_init(&session->samples, &session->sink, &session->description,
                          &session->measures, &session->processes, &session->kernel);
    USP_TRY(usp_kernel_code_init(&session->kernel, context, err));
    session->kernel.list_path = options->kallsyms;
    session->kernel.is_list_users_choice = options->kallsyms != NULL;
    return USP_OK;
}

void usp_perf_session_deinit(usp_perf_session *session) {
    usp_vector_deinit(allocator_of(session), &session->queue);
    usp_perf_samples_deinit(&session->samples);
    usp_kernel_code_deinit(&session->kernel);
    usp_processes_deinit(&session->processes);
    usp_perf_measures_deinit(&session->measures);
    usp_perf_description_deinit(&session->description);
}

static bool is_described_by(usp_perf_description *description, const usp_kernel *kernel) {
    usp_identity recorded = {0};
    usp_identity_set_build_id(&recorded, usp_perf_build_id_of(description, USP_KERNEL_NAME));
    usp_match match = usp_identity_compare(&recorded, &kernel->identity);
    if (match != USP_MATCH_UNKNOWN)
        return match == USP_MATCH_SAME;
    return description->kernel_release && strcmp(description->kernel_release, kernel->release) == 0;
}

/* The machine is settled late, because a piped recording describes itself in its first records. */
static void settle_machine(usp_perf_session *session) {
    if (session->knows_machine)
        return;
    session->knows_machine = true;
    usp_perf_description *description = &session->description;
    usp_kernel ours;
    usp_live_describe_kernel(allocator_of(session), &ours);
    session->processes.mapper.is_this_kernel =
        session->processes.are_live || is_described_by(description, &ours);
    if (session->processes.mapper.is_this_kernel && !session->kernel.list_path)
        session->kernel.list_path = "/proc/kallsyms";
    if (description->events.count > 0)
        session->processes.has_monotonic_times =
            description->events.items[0].attributes.has_monotonic_times;
    uint64_t mask = 0;
    for (size_t i = 0; i < description->events.count; i++)
        mask |= description->events.items[i].attributes.user_registers;
    if (description->machine == USP_CPU_UNKNOWN && !description->kernel_release)
        description->machine = usp_perf_guess_machine(mask, ours.cpu);
}

static bool matters(uint32_t type) {
    const uint32_t kinds = 1U << USP_PERF_MMAP | 1U << USP_PERF_LOST | 1U << USP_PERF_COMM |
                           1U << USP_PERF_EXIT | 1U << USP_PERF_THROTTLE | 1U << USP_PERF_FORK |
                           1U << USP_PERF_SAMPLE | 1U << USP_PERF_MMAP2 |
                           1U << USP_PERF_LOST_SAMPLES | 1U << USP_PERF_CALLCHAIN_DEFERRED;
    return type < 32 && (kinds >> type & 1);
}

usp_status usp_perf_session_add(usp_perf_session *session, const usp_perf_record *record,
                                uint64_t position, usp_error *err) {
    if (!matters(record->type))
        return USP_OK;
    /* A record with no time of its own stays behind the one before it. */
    size_t event = 0;
    uint64_t time = 0;
    if (usp_perf_event_of(&session->description, record, &event) &&
        usp_perf_record_time(record, &session->description.events.items[event].attributes, &time) &&
        time != UINT64_MAX)
        session->last_time = time;
    session->latest_time = usp_max(session->latest_time, session->last_time);
    usp_queued_record queued = {session->last_time, record->bytes.data, position};
    return usp_vector_push(allocator_of(session), &session->queue, queued) ? USP_OK
                                                                           : usp_fail_memory(err);
}

/* The kernel itself is named as "[kernel.kallsyms]_text", with that symbol's address in place of a
 * file offset. Old versions make it start at 0. */
static usp_status map_kernel(usp_perf_session *session, usp_perf_mapping mapping, usp_error *err) {
    if (session->sink.settle)
        session->sink.settle(session->sink.state);
    uint64_t end = mapping.start + usp_min(mapping.size, UINT64_MAX - mapping.start);
    if (usp_starts_with(mapping.path, USP_KERNEL_NAME)) {
        if (!session->kernel.anchor_name && mapping.file_offset) {
            session->kernel.anchor_address = mapping.file_offset;
            session->kernel.anchor_name =
                usp_copy_string(allocator_of(session), mapping.path + strlen(USP_KERNEL_NAME));
        }
        mapping.path = USP_KERNEL_NAME;
        if (mapping.file_offset > mapping.start && mapping.file_offset < end)
            mapping.start = mapping.file_offset;
    }
    if (end == mapping.start)
        return USP_OK;
    usp_module *module = NULL;
    USP_TRY(usp_module_declare(session->processes.mapper.context,
                               &(usp_module_spec){.path = mapping.path}, &module, err));
    usp_status status = usp_address_space_add_image(session->kernel.space, module, mapping.start,
                                                    end - mapping.start, err);
    usp_module_release(module);
    return status;
}

static usp_status take_mapping(usp_perf_session *session, const usp_perf_record *record,
                               usp_error *err) {
    usp_perf_mapping read;
    USP_TRY(usp_perf_read_mapping(record, &read, err));
    usp_perf_mode mode = usp_perf_record_mode(record);
    if (mode > USP_PERF_MODE_USER)
        return USP_OK;
    if (mode == USP_PERF_MODE_KERNEL)
        return map_kernel(session, read, err);
    usp_process_mapping mapping = {
        .start = read.start,
        .size = read.size,
        .file_offset = read.file_offset,
        .is_executable = read.is_executable,
        .path = usp_bytes_of_string(read.path),
        .origin = {read.device, read.inode, (uint32_t)read.generation},
        .build_id = read.build_id.size ? read.build_id
                                       : usp_perf_build_id_of(&session->description, read.path),
    };
    return usp_processes_map(&session->processes, read.pid, &mapping, err);
}

static usp_status take_task(usp_perf_session *session, const usp_perf_record *record,
                            usp_error *err) {
    usp_perf_task task;
    USP_TRY(usp_perf_read_task(record, &task, err));
    usp_processes *processes = &session->processes;
    usp_thread_key thread = {task.pid, task.tid};
    USP_TRY(usp_perf_samples_note_task(&session->samples, record->type, &task, err));
    if (record->type == USP_PERF_FORK)
        return usp_processes_fork(processes, thread,
                                  (usp_thread_key){task.parent_pid, task.parent_tid}, task.is_exec,
                                  err);
    if (record->type == USP_PERF_COMM && task.is_exec)
        USP_TRY(usp_processes_exec(processes, task.pid, err));
    if (record->type == USP_PERF_COMM)
        return usp_processes_rename(processes, thread, task.name, err);
    usp_processes_exit(processes, task.tid);
    return USP_OK;
}

static usp_status take_lost(usp_perf_session *session, const usp_perf_record *record,
                            usp_error *err) {
    uint64_t count = 0;
    USP_TRY(usp_perf_read_lost(record, &count, err));
    *(record->type == USP_PERF_LOST ? &session->lost_records : &session->lost_samples) += count;
    return USP_OK;
}

static usp_status take(usp_perf_session *session, const usp_perf_record *record, uint64_t time,
                       usp_error *err) {
    switch (record->type) {
    case USP_PERF_SAMPLE:
        return usp_perf_samples_take(&session->samples, record, time, err);
    case USP_PERF_CALLCHAIN_DEFERRED:
        return usp_perf_samples_take_chain(&session->samples, record, err);
    case USP_PERF_LOST:
    case USP_PERF_LOST_SAMPLES:
        return take_lost(session, record, err);
    case USP_PERF_THROTTLE:
        session->throttlings++;
        return USP_OK;
    default:
        /* The samples that wait were taken before this change. */
        USP_TRY(usp_perf_samples_flush(&session->samples, err));
        session->processes.time = time;
        bool is_mapping = record->type == USP_PERF_MMAP || record->type == USP_PERF_MMAP2;
        return is_mapping ? take_mapping(session, record, err) : take_task(session, record, err);
    }
}

void usp_perf_session_note_damage(usp_perf_session *session, uint64_t position, const char *why) {
    if (session->damaged_count++ == 0)
        usp_fail_at(&session->first_damage, USP_E_MALFORMED, "record", position, why);
}

/* A damaged record is counted and skipped. */
static usp_status take_queued(usp_perf_session *session, const usp_queued_record *queued,
                              usp_error *err) {
    usp_perf_record record = usp_perf_record_at(queued->header);
    usp_error failure;
    usp_status status = take(session, &record, queued->time + session->clock_offset, &failure);
    if (status == USP_E_MALFORMED) {
        usp_perf_session_note_damage(session, queued->position, failure.why);
        return USP_OK;
    }
    if (status != USP_OK && err)
        *err = failure;
    return status;
}

usp_status usp_perf_session_sort(usp_perf_session *session, uint64_t time, size_t *count,
                                 usp_error *err) {
    if (!usp_vector_sort(allocator_of(session), &session->queue))
        return usp_fail_memory(err);
    *count = usp_vector_count_up_to(&session->queue, time);
    return USP_OK;
}

usp_status usp_perf_session_deliver(usp_perf_session *session, size_t first, size_t count,
                                    usp_error *err) {
    settle_machine(session);
    for (size_t i = first; i < first + count; i++)
        USP_TRY(take_queued(session, &session->queue.items[i], err));
    return usp_perf_samples_flush(&session->samples, err);
}

void usp_perf_session_dequeue(usp_perf_session *session, size_t count) {
    session->queue.count -= count;
    if (count > 0)
        memmove(session->queue.items, session->queue.items + count,
                session->queue.count * sizeof *session->queue.items);
}

usp_status usp_perf_session_give_account(usp_perf_session *session, usp_account *account,
                                         usp_error *err) {
    account->lost_samples = usp_perf_session_lost(session);
    account->other_event_samples = session->samples.unwanted_count;
    usp_account_remark_on_count(account, session->samples.chainless_count,
                                "lack their user stack: the kernel deferred it, and it never came");
    usp_account_remark_on_count(account, session->throttlings,
                                "times the kernel paused sampling: the rate is too high");
    return usp_perf_measures_settle(&session->measures, &account->measure, err);
}
