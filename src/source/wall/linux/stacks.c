#include "source/wall/linux/stacks.h"

#include "base/text.h"
#include "machine/arch.h"
#include "module/context.h"
#include "os/thread.h"
#include "source/call_names.h"
#include "stack/jit_walk.h"

enum {
    WAIT_NAME_SIZE = 32,
    MAX_FRAMES = 1 << 19,
};

static const usp_label running = {"state", "running"};
static const usp_label waiting = {"state", "waiting"};

usp_status usp_wall_stacks_init(usp_wall_stacks *stacks, usp_processes *processes,
                                const usp_source_options *options, bool counts_only_waits,
                                usp_error *err) {
    const usp_allocator *allocator = options->context->allocator;
    stacks->processes = processes;
    stacks->sink = options->sink;
    stacks->counts_only_waits = counts_only_waits;
    usp_interner_init(&stacks->wait_names, allocator);
    usp_column time = {counts_only_waits ? "off-cpu" : "wall", "nanoseconds", false};
    stacks->measure = (usp_measure){.event = counts_only_waits ? "off-cpu" : "wall-clock",
                                    .noun = "sample",
                                    .columns = {USP_SAMPLES_COLUMN, time},
                                    .column_count = 2,
                                    .main_column = 1,
                                    .interval_ns = USP_NS_PER_SECOND / options->frequency,
                                    .has_times = true};
    stacks->memory.allocator = stacks->builder.allocator = stacks->mixer.allocator = allocator;
    USP_TRY(usp_walker_create(options->context, NULL, &stacks->walker, err));
    stacks->frames = usp_resize(allocator, NULL, MAX_FRAMES, sizeof *stacks->frames);
    return stacks->frames ? USP_OK : usp_fail_memory(err);
}

void usp_wall_stacks_deinit(usp_wall_stacks *stacks) {
    usp_walker_destroy(stacks->walker);
    usp_free(stacks->builder.allocator, stacks->frames);
    usp_stack_copy_deinit(&stacks->memory);
    usp_stack_builder_deinit(&stacks->builder);
    usp_mixer_deinit(&stacks->mixer);
    usp_interner_deinit(&stacks->wait_names);
}

usp_status usp_wall_stacks_deliver(usp_wall_stacks *stacks, usp_member *member, usp_error *err) {
    usp_standing_stack *standing = &member->standing;
    if (standing->rounds == 0)
        return USP_OK;
    size_t entry_count = standing->entries.count;
    if (standing->wait_name)
        standing->entries.items[entry_count++] = usp_entry_of_name(standing->wait_name);
    uint64_t duration_ns = standing->rounds * stacks->measure.interval_ns;
    usp_sample sample = {
        .measure = &stacks->measure,
        .pid = member->process->pid,
        .tid = member->tid,
        .process_name = standing->process_name,
        .thread_name = standing->thread_name,
        .labels = standing->is_waiting ? &waiting : &running,
        .label_count = 1,
        .time = standing->since,
        .stack_time = standing->read_time,
        .count = standing->rounds,
        .cpu_ns = standing->is_waiting ? 0 : duration_ns,
        .values = {standing->rounds, duration_ns},
        .is_walked = true,
        .stack = {standing->entries.items, entry_count, .end = standing->end},
    };
    standing->rounds = 0;
    return usp_sample_sink_take(&stacks->sink, &sample, err);
}

usp_status usp_wall_stacks_settle(usp_wall_stacks *stacks, usp_member *member, bool is_waiting,
                                  usp_error *err) {
    usp_standing_stack *standing = &member->standing;
    if (standing->is_waiting != is_waiting)
        USP_TRY(usp_wall_stacks_deliver(stacks, member, err));
    if (standing->rounds == 0)
        standing->since = member->owed_since;
    standing->is_waiting = is_waiting;
    standing->wait_name = member->wait_name;
    standing->rounds += is_waiting || !stacks->counts_only_waits ? member->owed_rounds : 0;
    member->owed_rounds = 0;
    return is_waiting ? USP_OK : usp_wall_stacks_deliver(stacks, member, err);
}

void usp_wall_stacks_disown(usp_member *member) {
    usp_standing_stack *standing = &member->standing;
    usp_entries_release(standing->entries.items, standing->entries.count);
    standing->entries.count = 0;
    standing->end = USP_END_WAIT_ENDED;
}

/* Outside system calls, a thread waits for a page of memory or for a signal that lets it go on. */
static const char *name_wait_outside_calls(const usp_wall_stacks *stacks, uint32_t tid) {
    usp_buffer text = {0};
    usp_bytes stat = usp_live_thread_text(stacks->builder.allocator, tid, "stat", &text);
    usp_bytes state = usp_stat_field(stat, USP_STAT_STATE);
    bool is_stopped = state.size > 0 && (state.data[0] == 'T' || state.data[0] == 't');
    usp_vector_deinit(stacks->builder.allocator, &text);
    return is_stopped ? "stopped" : "page fault";
}

usp_status usp_wall_stacks_name_wait(usp_wall_stacks *stacks, usp_member *member,
                                     const usp_system_call *call, usp_error *err) {
    if (!stacks->counts_only_waits)
        return USP_OK;
    const char *known = call->number == USP_NO_CALL ? name_wait_outside_calls(stacks, member->tid)
                                                    : usp_call_name(call);
    char name[WAIT_NAME_SIZE];
    if (known)
        usp_format(name, sizeof name, "[%s]", known);
    else
        usp_format(name, sizeof name, "[system call %d]", call->number);
    uint32_t number = 0;
    if (!usp_interner_add_string(&stacks->wait_names, name, &number))
        return usp_fail_memory(err);
    member->wait_name = usp_interner_get(&stacks->wait_names, number);
    return USP_OK;
}

static bool stays_in_known_code(const usp_walk *walk) {
    for (size_t i = 0; i < walk->frame_count; i++) {
        bool had_table =
            i + 1 < walk->frame_count && walk->frames[i + 1].method == USP_METHOD_TABLE;
        if (!had_table && !usp_address_space_find(walk->space, walk->frames[i].pc, NULL))
            return false;
    }
    return true;
}

/* If the mappings are out of date and cannot be renewed now, the walk is cut at its first frame in
 * a module that has gone. */
static usp_status walk_with_true_mappings(usp_wall_stacks *stacks, usp_member *member,
                                          const usp_process *process, usp_walk *walk,
                                          usp_error *err) {
    usp_layout *layout = &member->process->layout;
    walk->space = process->space;
    USP_TRY(usp_walker_walk(stacks->walker, walk, err));
    size_t true_count = usp_layout_count_true_frames(layout, member->tid, walk);
    if (true_count == walk->frame_count && stays_in_known_code(walk))
        return USP_OK;
    bool has_changed = false;
    USP_TRY(usp_layout_retry(layout, member->tid, &has_changed, err));
    walk->space = process->space;
    if (has_changed)
        return usp_walker_walk(stacks->walker, walk, err);
    if (true_count < walk->frame_count)
        true_count = usp_layout_count_true_frames(layout, member->tid, walk);
    if (true_count < walk->frame_count) {
        walk->frame_count = (uint32_t)true_count;
        walk->end = USP_END_NO_MODULE;
    }
    return USP_OK;
}

static bool keep_stack(usp_wall_stacks *stacks, usp_standing_stack *standing,
                       const usp_process *process, const usp_walk *walk) {
    usp_stack_builder *builder = &stacks->builder;
    if (!usp_mixer_start_stack(&stacks->mixer, builder, process->jit, walk))
        return false;
    size_t count = builder->entries.count;
    if (!usp_vector_reserve(builder->allocator, &standing->entries, count + 1)) /* for the wait */
        return false;
    usp_entries_retain(builder->entries.items, count);
    usp_entries_release(standing->entries.items, standing->entries.count);
    for (size_t i = 0; i < count; i++)
        standing->entries.items[i] = builder->entries.items[i];
    standing->entries.count = count;
    standing->end = walk->end;
    standing->is_whole = walk->end == USP_END_ROOT && !usp_mixer_has_gap(&stacks->mixer);
    return true;
}

usp_status usp_wall_stacks_walk(usp_wall_stacks *stacks, usp_member *member, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_wall_stacks_deliver(stacks, member, err));
    USP_TRY(usp_processes_get(stacks->processes, member->process->pid, &process, err));
    uint64_t sp = member->registers.values[usp_arch_of(member->registers.cpu)->sp];
    usp_memory memory = usp_stack_copy_start(&stacks->memory, member->tid, sp);
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof(usp_frame),
                     .registers = &member->registers,
                     .memory = &memory,
                     .frames = stacks->frames,
                     .frame_capacity = MAX_FRAMES};
    USP_TRY(walk_with_true_mappings(stacks, member, process, &walk, err));
    member->standing.read_time = usp_monotonic_ns();
    usp_jit_improve_walk(process->jit, member->standing.read_time, stacks->walker, &walk);
    usp_page_copies_forget(&stacks->processes->pages);
    process->live.pid = member->tid; /* the process's first thread may have ended */
    usp_mixed_thread mixed = {process->languages, &process->memory, member->tid,
                              .is_at_rest = true};
    if (!usp_mixer_walk(&stacks->mixer, &mixed, stacks->walker, &walk))
        return usp_fail_memory(err);
    member->standing.process_name = process->name;
    member->standing.thread_name = usp_processes_thread_name(stacks->processes, member->tid);
    return keep_stack(stacks, &member->standing, process, &walk) ? USP_OK : usp_fail_memory(err);
}
