#include "source/perf/samples.h"

#include "format/perf/registers.h"
#include "module/context.h"

enum { MAX_WAITING_BYTES = 16 << 20, CHAIN_ENTRY_SIZE = 8 };

void usp_perf_samples_init(usp_perf_samples *samples, const usp_sample_sink *sink,
                           usp_perf_description *description, usp_perf_measures *measures,
                           usp_processes *processes, usp_kernel_code *kernel) {
    samples->sink = sink;
    samples->description = description;
    samples->measures = measures;
    samples->processes = processes;
    samples->kernel = kernel;
    samples->counters.by_thread.allocator = samples->stays.by_thread.allocator =
        processes->mapper.context->allocator;
}

void usp_perf_samples_deinit(usp_perf_samples *samples) {
    usp_perf_counters_deinit(&samples->counters);
    usp_perf_stays_clear(&samples->stays);
}

usp_status usp_perf_samples_flush(usp_perf_samples *samples, usp_error *err) {
    size_t count = samples->batch_count;
    samples->batch_count = 0;
    return count ? samples->sink->consume(samples->sink->state, samples->batch, count, err)
                 : USP_OK;
}

static const usp_perf_attributes *attributes_of(const usp_perf_samples *samples, size_t event) {
    return &samples->description->events.items[event].attributes;
}

static void set_user_state(usp_thread_state *state, const usp_perf_sample *read) {
    state->user_chain = read->user_chain;
    state->open_calls = state->is_foreign ? (usp_bytes){0} : read->open_calls;
    state->has_registers =
        !state->is_foreign && usp_perf_convert_registers(state->machine, read, &state->registers);
    if (!state->has_registers)
        return;
    const usp_arch *arch = usp_arch_of(state->registers.cpu);
    uint64_t sp = state->registers.values[arch->sp] & usp_arch_word_mask(arch);
    state->memory = (usp_memory){
        .window_address = sp, .window = read->stack.data, .window_size = read->stack.size};
    /* Registers that have a pc of their own were all taken at a later moment. */
    state->is_precise &= state->registers.values[arch->pc] == state->pc;
}

/* Whether the sample shows that its thread has been in the code that is mapped now. Programs with
 * fixed addresses all lie in the same low place, so there the old program's pc may fall into the
 * new one. The old stack is gone, though, so a stack that could be read is the new program's. */
static bool has_entered_program(const usp_thread_state *state) {
    if (!state->is_in_kernel)
        return true;
    uint64_t pc = 0;
    if (state->has_registers)
        pc = state->registers.values[usp_arch_of(state->registers.cpu)->pc];
    else if (state->user_chain.size)
        pc = usp_load_le64(state->user_chain.data);
    bool has_read_stack = (state->has_registers && state->memory.window_size > 0) ||
                          state->user_chain.size > CHAIN_ENTRY_SIZE;
    return usp_address_space_mapping_at(state->space, pc) && (pc > UINT32_MAX || has_read_stack);
}

/* A thread of the kernel's own has no user space, and in execve the saved registers are those of a
 * program that is gone. */
static void settle_user_stack(usp_thread_state *state, usp_process *process) {
    if (process->is_between_programs && has_entered_program(state))
        process->is_between_programs = false;
    bool is_kernel_thread = state->is_in_kernel && !state->has_registers &&
                            !state->user_chain.size && usp_address_space_is_empty(state->space);
    state->has_no_user_stack = is_kernel_thread || process->is_between_programs;
    state->has_registers &= !state->has_no_user_stack;
}

/* The fields are set one by one, because clearing the registers would cost as much as a short
 * walk. */
static void set_state(usp_perf_samples *samples, usp_thread_state *state, usp_process *process,
                      usp_perf_mode mode, const usp_perf_sample *read) {
    state->space = process->space;
    state->jit = process->jit;
    state->mixed = (usp_mixed_thread){process->languages, &process->memory, .id = read->tid};
    state->kernel = samples->kernel;
    state->machine = samples->description->machine;
    state->processor = read->processor;
    state->cgroup = read->cgroup;
    state->pc = read->ip;
    state->is_in_kernel = mode == USP_PERF_MODE_KERNEL;
    state->is_foreign = mode > USP_PERF_MODE_USER;
    state->is_precise = read->is_precise && mode == USP_PERF_MODE_USER;
    state->chains_point_at_calls = samples->description->is_from_simpleperf;
    state->kernel_chain = read->kernel_chain;
    set_user_state(state, read);
    settle_user_stack(state, process);
}

/* The occurrence's event must be a wanted one, since only those have a measure. */
static usp_status add_to_batch(usp_perf_samples *samples, const usp_perf_occurrence *occurrence,
                               const usp_perf_sample *read, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get_active(samples->processes, read->pid, &process, err));
    usp_sample *sample = &samples->batch[samples->batch_count];
    sample->measure = samples->measures->by_event.items[occurrence->event];
    sample->pid = read->pid;
    sample->tid = read->tid;
    sample->process_name = process->name;
    sample->thread_name = usp_processes_thread_name(samples->processes, read->tid);
    sample->time = occurrence->time;
    usp_perf_weigh_sample(sample, attributes_of(samples, occurrence->event), occurrence->period);
    set_state(samples, &sample->state, process, occurrence->mode, read);
    return ++samples->batch_count == USP_SAMPLE_BATCH ? usp_perf_samples_flush(samples, err)
                                                      : USP_OK;
}

/* Hands over the samples that wait in a stay. `user_chain` is NULL if their chain will not come.
 * The chain that follows an execve holds only the entry point of the new program, which is not who
 * called execve. */
static usp_status release(usp_perf_samples *samples, const usp_perf_stay *stay,
                          const usp_bytes *user_chain, usp_error *err) {
    for (size_t i = 0; i < stay->samples.count; i++) {
        const usp_perf_waiting_sample *waiting = &stay->samples.items[i];
        usp_perf_sample read = {.ip = waiting->ip, .pid = waiting->pid, .tid = stay->tid};
        read.kernel_chain = usp_bytes_clip(usp_perf_stay_chains(stay), waiting->kernel_chain_start,
                                           waiting->kernel_chain_size);
        if (!user_chain)
            samples->chainless_count++;
        else if (!waiting->may_be_in_execve || user_chain->size > CHAIN_ENTRY_SIZE)
            read.user_chain = *user_chain;
        USP_TRY(add_to_batch(samples, &waiting->occurrence, &read, err));
    }
    return usp_perf_samples_flush(samples, err);
}

static usp_status end_stay(usp_perf_samples *samples, uint32_t tid, usp_error *err) {
    usp_perf_stay *stay = usp_perf_stays_find(&samples->stays, tid);
    if (!stay)
        return USP_OK;
    USP_TRY(release(samples, stay, NULL, err));
    usp_perf_stays_remove(&samples->stays, stay);
    return USP_OK;
}

usp_status usp_perf_samples_finish(usp_perf_samples *samples, usp_error *err) {
    size_t position = 0;
    for (const usp_map_value *stay; (stay = usp_map_next(&samples->stays.by_thread, &position));)
        USP_TRY(release(samples, stay->pointer, NULL, err));
    usp_perf_stays_clear(&samples->stays);
    return usp_perf_samples_flush(samples, err);
}

/* A stay with another cookie is over, though its chain may have been lost. */
static usp_status find_stay(usp_perf_samples *samples, uint32_t tid, uint64_t cookie,
                            usp_perf_stay **stay, usp_error *err) {
    if (samples->stays.size > MAX_WAITING_BYTES)
        USP_TRY(usp_perf_samples_finish(samples, err));
    *stay = usp_perf_stays_find(&samples->stays, tid);
    if (*stay && (*stay)->cookie == cookie)
        return USP_OK;
    USP_TRY(end_stay(samples, tid, err));
    *stay = usp_perf_stays_add(&samples->stays, tid, cookie);
    if (*stay)
        return USP_OK;
    usp_fail_memory(err);
    return USP_E_MEMORY;
}

static usp_status await_chain(usp_perf_samples *samples, const usp_perf_occurrence *occurrence,
                              const usp_perf_sample *read, usp_error *err) {
    usp_perf_stay *stay = NULL;
    USP_TRY(find_stay(samples, read->tid, read->chain_cookie, &stay, err));
    if (stay->has_user_chain) {
        usp_perf_sample whole = *read;
        whole.user_chain = usp_perf_stay_chains(stay);
        return add_to_batch(samples, occurrence, &whole, err);
    }
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(samples->processes, read->pid, &process, err));
    usp_perf_waiting_sample waiting = {.occurrence = *occurrence,
                                       .ip = read->ip,
                                       .pid = read->pid,
                                       .may_be_in_execve = process->is_between_programs &&
                                                           occurrence->mode != USP_PERF_MODE_USER};
    return usp_perf_stay_add_sample(&samples->stays, stay, waiting, read->kernel_chain)
               ? USP_OK
               : usp_fail_memory(err);
}

usp_status usp_perf_samples_take_chain(usp_perf_samples *samples, const usp_perf_record *record,
                                       usp_error *err) {
    size_t event = 0;
    usp_perf_deferred_chain chain;
    if (!usp_perf_event_of(samples->description, record, &event))
        return usp_fail(err, USP_E_MALFORMED, "a call chain belongs to no event");
    USP_TRY(usp_perf_read_deferred_chain(record, &chain, err));
    usp_perf_origin origin = usp_perf_record_origin(record, attributes_of(samples, event));
    usp_perf_stay *stay = usp_perf_stays_find(&samples->stays, origin.tid);
    if (!stay || stay->cookie != chain.cookie || stay->has_user_chain)
        return USP_OK;
    USP_TRY(release(samples, stay, &chain.addresses, err));
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(samples->processes, origin.pid, &process, err));
    process->is_between_programs = false; /* the thread is on its way to user space */
    return usp_perf_stay_keep_user_chain(&samples->stays, stay, chain.addresses)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status take_occurrence(usp_perf_samples *samples, const usp_perf_occurrence *occurrence,
                                  const usp_perf_sample *read, usp_error *err) {
    const usp_measure *measure = NULL;
    USP_TRY(usp_perf_measures_find(samples->measures, occurrence->event, &measure, err));
    if (!measure) {
        samples->unwanted_count++;
        return USP_OK;
    }
    bool needs_chain = read->chain_cookie && !read->stack.size && !read->open_calls.size;
    return needs_chain ? await_chain(samples, occurrence, read, err)
                       : add_to_batch(samples, occurrence, read, err);
}

/* As in perf, an event whose count has not risen gets no sample. */
static usp_status take_counts(usp_perf_samples *samples, usp_perf_occurrence occurrence,
                              const usp_perf_sample *read, usp_error *err) {
    const usp_perf_attributes *leader = attributes_of(samples, occurrence.event);
    uint32_t owner = leader->counts_each_thread ? read->tid : USP_PERF_NO_ID;
    usp_cursor c = usp_cursor_over("counts", read->counts);
    for (usp_perf_count count; usp_perf_next_count(&c, leader, &count);) {
        if (!usp_perf_event_with_id(samples->description, count.id, &occurrence.event))
            return usp_fail(err, USP_E_MALFORMED, "a count belongs to no event");
        USP_TRY(
            usp_perf_counters_advance(&samples->counters, owner, count, &occurrence.period, err));
        if (occurrence.period > 0)
            USP_TRY(take_occurrence(samples, &occurrence, read, err));
    }
    return USP_OK;
}

usp_status usp_perf_samples_take(usp_perf_samples *samples, const usp_perf_record *record,
                                 uint64_t time, usp_error *err) {
    size_t event = 0;
    if (!usp_perf_event_of(samples->description, record, &event))
        return usp_fail(err, USP_E_MALFORMED, "a sample belongs to no event");
    usp_perf_sample read;
    USP_TRY(usp_perf_read_sample(record, attributes_of(samples, event), &read, err));
    samples->record_count++;
    usp_perf_occurrence occurrence = {event, time, read.period, usp_perf_record_mode(record)};
    return read.counts.size ? take_counts(samples, occurrence, &read, err)
                            : take_occurrence(samples, &occurrence, &read, err);
}

usp_status usp_perf_samples_note_task(usp_perf_samples *samples, uint32_t type,
                                      const usp_perf_task *task, usp_error *err) {
    if (type != USP_PERF_COMM)
        usp_perf_counters_forget_thread(&samples->counters, task->tid);
    bool is_only_renamed = type == USP_PERF_COMM && !task->is_exec;
    return is_only_renamed ? USP_OK : end_stay(samples, task->tid, err);
}
