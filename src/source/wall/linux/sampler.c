/* A stop disturbs a system call, so a waiting thread is left alone: /proc gives its pc and sp, and
 * only if those do not lead to the root is it stopped, once for that wait. While it does not run,
 * its last sample is repeated.
 *
 * A running thread is asked to stop, and sampled when it has. That may take several rounds on a
 * busy machine, but it runs none of its own code meanwhile, so the sample counts for them all.
 *
 * Each stack is walked here first, while it stands still, to learn which memory to copy. */
#include "machine/arch.h"
#include "module/context.h"
#include "source/process/linux/registers.h"
#include "source/source.h"
#include "source/wall/linux/family.h"
#include "source/wall/linux/stack_copy.h"
#include "source/wall/linux/stopper.h"
#include "stack/builder.h"

#include <unspool/walk.h>

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_IN_A_SECOND = 1000 * 1000 * 1000,
    HIGHEST_FREQUENCY = 100 * 1000,
    LONGEST_POLL_NS = 50 * 1000 * 1000,
    LONGEST_DELAY_NS = 50 * 1000 * 1000, /* for a sample to stand for a round that was missed */
    UPDATE_PERIOD_NS = 2 * 1000 * 1000,
    STOP_PATIENCE_NS = 500 * 1000 * 1000,
    MAX_FRAMES = 1 << 19,
    LINE_SIZE = 256,
    CPSR_THUMB = 1 << 5,
};

typedef struct usp_wall_sampler {
    usp_source source;
    const usp_allocator *allocator;
    usp_processes processes;
    usp_measure measure;
    usp_stack_copy memory;
    usp_stack_builder builder;
    uint64_t interval_ns;
    uint64_t next_round, next_update;
    usp_walker *walker;
    usp_frame *frames;
    usp_family family;
    usp_stopper stopper;
} usp_wall_sampler;

typedef struct proc_line {
    size_t size;
    uint8_t text[LINE_SIZE];
} proc_line;

static bool read_line(int file, proc_line *line) {
    ssize_t size = file < 0 ? -1 : pread(file, line->text, sizeof line->text, 0);
    line->size = size > 0 ? (size_t)size : 0;
    return size > 0;
}

/* Changes whenever the thread is given a CPU. 0 where the kernel keeps no such counts. */
static uint64_t read_schedule(const usp_member *member) {
    static const char no_counts[] = "0 0 0";
    proc_line line;
    if (!read_line(member->schedule_file, &line) ||
        usp_bytes_start_with((usp_bytes){line.text, line.size}, no_counts, strlen(no_counts)))
        return 0;
    return usp_hash_bytes(line.text, line.size) | 1;
}

static usp_status deliver(usp_wall_sampler *sampler, usp_member *member, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(&sampler->processes, member->process->pid, &process, err));
    uint64_t count = member->owed_samples;
    usp_sample sample = {
        .measure = &sampler->measure,
        .pid = process->pid,
        .tid = member->tid,
        .process_name = process->name,
        .thread_name = usp_processes_thread_name(&sampler->processes, member->tid),
        .time = member->owed_since,
        .count = count,
        .values = {count, count * sampler->interval_ns},
        .is_walked = true,
        .stack = {member->entries.items, member->entries.count, .end = member->end}};
    member->owed_samples = 0;
    return usp_sample_sink_take(&sampler->source.options.sink, &sample, err);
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

/* Copies the stack that the member's registers lead to. */
static usp_status copy_stack(usp_wall_sampler *sampler, usp_member *member, usp_end *end,
                             usp_error *err) {
    uint64_t sp = member->registers.values[usp_arch_of(member->registers.cpu)->sp];
    usp_memory memory = usp_stack_copy_start(&sampler->memory, member->tid, sp);
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(&sampler->processes, member->process->pid, &process, err));
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof(usp_frame),
                     .space = process->space,
                     .registers = &member->registers,
                     .memory = &memory,
                     .frames = sampler->frames,
                     .frame_capacity = MAX_FRAMES};
    USP_TRY(usp_walker_walk(sampler->walker, &walk, err));
    bool has_new_maps = false;
    if (!stays_in_known_code(&walk))
        USP_TRY(usp_family_retry_maps(&sampler->family, member, &has_new_maps, err));
    walk.space = process->space;
    if (has_new_maps)
        USP_TRY(usp_walker_walk(sampler->walker, &walk, err));
    member->end = *end = walk.end;
    usp_stack_builder *builder = &sampler->builder;
    if (!usp_stack_builder_start(builder, process->space, process->jit, walk.frames,
                                 walk.frame_count) ||
        !usp_vector_reserve(sampler->allocator, &member->entries, walk.frame_count))
        return usp_fail_memory(err);
    usp_entries_retain(builder->entries.items, walk.frame_count);
    usp_entries_release(member->entries.items, member->entries.count);
    member->entries.count = walk.frame_count;
    memcpy(member->entries.items, builder->entries.items, walk.frame_count * sizeof(usp_entry));
    return USP_OK;
}

static bool is_at_same_place(const usp_registers *a, const usp_registers *b) {
    const usp_arch *arch = usp_arch_of(a->cpu);
    return a->values[arch->sp] == b->values[arch->sp] &&
           (a->values[arch->pc] ^ b->values[arch->pc]) <= arch->thumb_bit;
}

/* `schedule` was read before `line`, which gave the registers. */
static usp_status sample_waiting(usp_wall_sampler *sampler, usp_member *member, uint64_t schedule,
                                 const proc_line *line, usp_error *err) {
    usp_end end = USP_END_ROOT;
    USP_TRY(copy_stack(sampler, member, &end, err));
    proc_line later;
    bool has_stayed = read_line(member->call_file, &later) && later.size == line->size &&
                      memcmp(later.text, line->text, line->size) == 0 &&
                      read_schedule(member) == schedule;
    if (!has_stayed || (end != USP_END_ROOT && !member->was_stopped)) {
        member->is_held = usp_stopper_hold(&sampler->stopper, member->tid);
        if (!has_stayed || member->is_held)
            return USP_OK;
    }
    member->schedule = schedule;
    /* With the counts we can tell when this wait is over, and the next may have other registers. */
    member->was_stopped &= schedule == 0;
    return deliver(sampler, member, err);
}

/* What a thread does now says little of what it did long ago. */
static void forgive_old_rounds(usp_wall_sampler *sampler, usp_member *member) {
    uint64_t most = 1 + LONGEST_DELAY_NS / sampler->interval_ns;
    uint64_t lost = member->owed_samples - usp_min(member->owed_samples, most);
    member->owed_samples -= lost;
    member->owed_since += lost * sampler->interval_ns;
    sampler->source.account.lost_samples += member->has_ended ? 0 : lost;
}

static usp_status sample(usp_wall_sampler *sampler, usp_member *member, usp_error *err) {
    uint64_t schedule = read_schedule(member);
    if (schedule && schedule == member->schedule)
        return deliver(sampler, member, err);
    member->schedule = 0;
    member->has_run = true;
    forgive_old_rounds(sampler, member);

    proc_line line;
    if (!read_line(member->call_file, &line)) {
        member->has_ended = errno == ESRCH; /* else it has become another user's */
        return USP_OK;
    }
    usp_registers seen;
    if (!usp_parse_blocked_registers((usp_bytes){line.text, line.size}, member->process->cpu,
                                     &seen)) {
        member->has_ended = false;
        member->is_held = usp_stopper_hold(&sampler->stopper, member->tid);
        return USP_OK;
    }
    /* An exec by another thread brings an ended main thread back. */
    member->has_ended = seen.values[usp_arch_of(seen.cpu)->sp] == 0;
    if (member->has_ended)
        return USP_OK;
    member->was_stopped = member->was_stopped && is_at_same_place(&member->registers, &seen);
    if (!member->was_stopped)
        member->registers = seen;
    return sample_waiting(sampler, member, schedule, &line, err);
}

static usp_status take_round(usp_wall_sampler *sampler, uint64_t now, usp_error *err) {
    uint64_t missed = sampler->next_round ? (now - sampler->next_round) / sampler->interval_ns : 0;
    uint64_t time = sampler->next_round ? sampler->next_round : now;
    sampler->next_round = time + (1 + missed) * sampler->interval_ns;
    usp_family *family = &sampler->family;
    for (size_t i = 0; i < family->members.count; i++) {
        usp_member *member = family->members.items[i];
        if (member->is_held) {
            member->owed_samples += 1 + missed;
            continue;
        }
        member->owed_samples = 1 + missed;
        member->owed_since = time;
        USP_TRY(sample(sampler, member, err));
    }
    return USP_OK;
}

static usp_status sample_stopped(usp_wall_sampler *sampler, usp_member *member, int signal,
                                 usp_error *err) {
    usp_restart_interrupted_call(member->tid);
    uint32_t flags = 0;
    usp_end end = USP_END_ROOT;
    usp_status status = USP_OK;
    member->was_stopped = usp_read_stopped_registers(member->tid, &member->registers, &flags);
    if (member->was_stopped) {
        const usp_arch *arch = usp_arch_of(member->registers.cpu);
        member->registers.values[arch->pc] |= flags & CPSR_THUMB ? arch->thumb_bit : 0;
        status = copy_stack(sampler, member, &end, err);
    }
    member->is_held = !usp_stopper_release(&sampler->stopper, member->tid, signal);
    return status == USP_OK && member->was_stopped ? deliver(sampler, member, err) : status;
}

/* A thread that execs takes its process's id, and is still ours to release. */
static void lose(usp_wall_sampler *sampler, usp_member *member) {
    usp_member *leader = usp_family_find(&sampler->family, member->process->pid);
    if (leader && leader != member && !leader->is_held &&
        usp_stopper_reclaim(&sampler->stopper, leader->tid)) {
        leader->is_held = true;
        leader->owed_samples = member->owed_samples;
        leader->owed_since = member->owed_since;
        leader->schedule = 0;
    }
    member->is_held = false;
}

static usp_status collect(usp_wall_sampler *sampler, usp_error *err) {
    const usp_family *family = &sampler->family;
    for (size_t i = 0; i < family->members.count && sampler->stopper.count > 0; i++) {
        usp_member *member = family->members.items[i];
        int signal = 0;
        usp_stop stop = member->is_held ? usp_stopper_check(&sampler->stopper, member->tid, &signal)
                                        : USP_STOP_AWAITED;
        if (stop == USP_STOP_REACHED)
            USP_TRY(sample_stopped(sampler, member, signal, err));
        else if (stop == USP_STOP_GONE)
            lose(sampler, member);
    }
    return USP_OK;
}

static struct timespec time_left(uint64_t deadline) {
    uint64_t left = deadline - usp_min(usp_monotonic_ns(), deadline);
    return (struct timespec){(time_t)(left / NS_IN_A_SECOND), (long)(left % NS_IN_A_SECOND)};
}

/* Returns once no thread is held. */
static usp_status collect_until(usp_wall_sampler *sampler, uint64_t deadline, usp_error *err) {
    if (sampler->stopper.count == 0)
        return USP_OK;
    sigset_t changes;
    sigset_t before;
    sigemptyset(&changes);
    sigaddset(&changes, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &changes, &before);
    usp_status status = collect(sampler, err);
    while (status == USP_OK && sampler->stopper.count > 0 && usp_monotonic_ns() < deadline) {
        struct timespec left = time_left(deadline);
        sigtimedwait(&changes, NULL, &left);
        status = collect(sampler, err);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static usp_status poll_threads(usp_source *source, bool *has_ended, usp_error *err) {
    usp_wall_sampler *sampler = (usp_wall_sampler *)source;
    usp_family *family = &sampler->family;
    if (!sampler->next_round)
        USP_TRY(usp_family_update(family, err));
    uint64_t now = usp_monotonic_ns();
    if (now >= sampler->next_round)
        USP_TRY(take_round(sampler, now, err));
    uint64_t deadline = usp_min(sampler->next_round, now + LONGEST_POLL_NS);
    USP_TRY(collect_until(sampler, deadline, err));
    *has_ended = false;
    if (now >= sampler->next_update) {
        sampler->next_update = now + UPDATE_PERIOD_NS;
        USP_TRY(usp_family_update(family, err));
        *has_ended = true;
        for (size_t i = 0; i < family->members.count; i++)
            *has_ended &= family->members.items[i]->has_ended;
    }
    struct timespec left = time_left(deadline);
    if (sampler->stopper.count == 0)
        nanosleep(&left, NULL);
    return USP_OK;
}

static usp_status stop(usp_source *source, usp_error *err) {
    return collect_until((usp_wall_sampler *)source, usp_monotonic_ns() + STOP_PATIENCE_NS, err);
}

static usp_status start(usp_source *source, usp_error *err) {
    usp_wall_sampler *sampler = (usp_wall_sampler *)source;
    const usp_source_options *options = &source->options;
    sampler->allocator = sampler->memory.allocator = sampler->builder.allocator =
        usp_source_allocator(source);
    usp_processes_init(&sampler->processes, options->context, true);
    source->processes = &sampler->processes;
    if (options->frequency == 0 || options->frequency > HIGHEST_FREQUENCY)
        return usp_fail(err, USP_E_ARG, "sampling by the clock goes up to 100,000 Hz");
    sampler->interval_ns = NS_IN_A_SECOND / options->frequency;
    sampler->measure = (usp_measure){.event = "wall-clock",
                                     .noun = "sample",
                                     .columns = {USP_SAMPLES_COLUMN, {"cpu", "nanoseconds", false}},
                                     .column_count = 2,
                                     .main_column = 1,
                                     .interval_ns = sampler->interval_ns,
                                     .has_times = true};
    source->account.measure = &sampler->measure;
    usp_account_start_now(&source->account);
    usp_status status =
        usp_stopper_init(&sampler->stopper, options->pids[0], options->waits_for_exec, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "process %u", options->pids[0]);
        return status;
    }
    USP_TRY(usp_family_init(&sampler->family, &sampler->processes, options->pids[0],
                            options->waits_for_exec, err));
    USP_TRY(usp_walker_create(options->context, NULL, &sampler->walker, err));
    sampler->frames = usp_resize(sampler->allocator, NULL, MAX_FRAMES, sizeof *sampler->frames);
    return sampler->frames ? USP_OK : usp_fail_memory(err);
}

static void deinit(usp_source *source) {
    usp_wall_sampler *sampler = (usp_wall_sampler *)source;
    usp_stopper_deinit(&sampler->stopper);
    usp_family_deinit(&sampler->family);
    usp_walker_destroy(sampler->walker);
    usp_free(sampler->allocator, sampler->frames);
    usp_stack_copy_deinit(&sampler->memory);
    usp_stack_builder_deinit(&sampler->builder);
    usp_processes_deinit(&sampler->processes);
}

const usp_source_kind usp_source_wall_clock = {.size = sizeof(usp_wall_sampler),
                                               .start = start,
                                               .poll = poll_threads,
                                               .stop = stop,
                                               .deinit = deinit};
