/* The sources that sample by the clock: one takes every thread, and the other only those that wait.
 * They need no perf events, and read stacks of any depth. Use them from one thread only, which then
 * traces the others for moments at a time. With a command, the calling process adopts its orphans.
 *
 * A waiting thread is left alone: /proc gives its pc and sp, and the thread is stopped, once for
 * that wait, only if a walk from those does not reach the root. Its stack is reused until it runs
 * again.
 *
 * A running thread is asked to stop, and sampled when it has. That may take several rounds on a
 * busy machine, but it runs none of its own code meanwhile, so the sample counts for them all. */
#include "os/thread.h"
#include "source/call_names.h"
#include "source/process/linux/registers.h"
#include "source/wall/linux/dormancy.h"
#include "source/wall/linux/stacks.h"
#include "source/wall/linux/stopper.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#define HIGHEST_FREQUENCY 100000

enum {
    LONGEST_POLL_NS = 50 * 1000 * 1000,
    LONGEST_DELAY_NS = 50 * 1000 * 1000, /* for a sample to stand for a round that was missed */
    UPDATE_PERIOD_NS = 2 * 1000 * 1000,
    STOP_PATIENCE_NS = 2000 * 1000 * 1000,
    CPSR_THUMB = 1 << 5,
    LONGEST_CALL_INSTRUCTION = 4,
};

typedef struct wall_sampler {
    usp_source source;
    usp_processes processes;
    usp_family family;
    usp_dormancy dormancy;
    usp_stopper stopper;
    usp_wall_stacks stacks;
    uint64_t next_round, next_update;
    uint64_t untraced_rounds; /* in which a running thread could not be stopped */
} wall_sampler;

/* `member->is_held` says whether the thread is going to stop. */
static usp_status hold(wall_sampler *sampler, usp_member *member, bool is_waiting, usp_error *err) {
    bool is_inspected = false;
    USP_TRY(usp_family_expects_inspection(&sampler->family, member, &is_inspected, err));
    member->was_waiting = is_waiting;
    member->is_held = !is_inspected && usp_stopper_hold(&sampler->stopper, member->tid);
    return USP_OK;
}

static bool is_running(const usp_member *member) {
    usp_thread_line line;
    return usp_thread_file_read(&member->call_file, &line) &&
           usp_bytes_start_with(usp_thread_line_bytes(&line), "running", strlen("running"));
}

/* A thread that is ready to run, and only lacks a CPU, counts as running too. */
static usp_status sample_running(wall_sampler *sampler, usp_member *member, usp_error *err) {
    member->has_ended = false;
    if (sampler->stacks.counts_only_waits)
        return USP_OK;
    USP_TRY(hold(sampler, member, false, err));
    if (!member->is_held && is_running(member))
        sampler->untraced_rounds += member->owed_rounds;
    return USP_OK;
}

/* When an ARM kernel stops a thread in a call, it moves the pc back to the call's instruction. */
static bool is_at_same_place(const usp_registers *a, const usp_registers *b) {
    if (a->cpu != b->cpu)
        return false;
    const usp_arch *arch = usp_arch_of(a->cpu);
    uint64_t a_pc = a->values[arch->pc] | arch->thumb_bit;
    uint64_t b_pc = b->values[arch->pc] | arch->thumb_bit;
    return a->values[arch->sp] == b->values[arch->sp] &&
           usp_max(a_pc, b_pc) - usp_min(a_pc, b_pc) <= LONGEST_CALL_INSTRUCTION;
}

static bool has_stayed(const usp_member *member, uint64_t schedule, const usp_thread_line *line) {
    usp_thread_line later;
    return usp_thread_file_read(&member->call_file, &later) && later.size == line->size &&
           memcmp(later.text, line->text, line->size) == 0 &&
           usp_member_read_schedule(member) == schedule;
}

/* For a thread that was seen waiting, but had gone on by the time that its stack was read. The
 * standing stack is that of the later moment. */
static usp_status settle_missed_wait(wall_sampler *sampler, usp_member *member, usp_error *err) {
    bool keeps_wait = sampler->stacks.counts_only_waits;
    if (keeps_wait)
        usp_wall_stacks_disown(member);
    return usp_wall_stacks_settle(&sampler->stacks, member, keeps_wait, err);
}

/* `schedule` was read before `line`, which gave the registers. */
static usp_status sample_waiting(wall_sampler *sampler, usp_member *member, uint64_t schedule,
                                 const usp_thread_line *line, usp_error *err) {
    USP_TRY(usp_wall_stacks_walk(&sampler->stacks, member, err));
    if (!has_stayed(member, schedule, line)) {
        USP_TRY(hold(sampler, member, true, err));
        bool is_lost = !member->is_held && sampler->stacks.counts_only_waits;
        return is_lost ? settle_missed_wait(sampler, member, err) : USP_OK;
    }
    if (!member->standing.is_whole && !member->was_stopped &&
        !usp_waits_within_transfer(member->tid, member->registers.cpu, usp_thread_line_bytes(line)))
        USP_TRY(hold(sampler, member, true, err));
    if (member->is_held)
        return USP_OK;
    member->schedule = schedule;
    /* The stop's registers are dropped, since the next wait may have others. Without a stamp to
     * tell one wait from the next they are kept, or the thread would be stopped in every round. */
    member->was_stopped &= schedule == 0;
    return usp_wall_stacks_settle(&sampler->stacks, member, true, err);
}

/* Rounds that were missed long ago count as lost, since the present stack says little of them. */
static void forgive_old_rounds(wall_sampler *sampler, usp_member *member) {
    uint64_t interval_ns = sampler->stacks.measure.interval_ns;
    uint64_t lost =
        member->owed_rounds - usp_min(member->owed_rounds, 1 + LONGEST_DELAY_NS / interval_ns);
    member->owed_rounds -= lost;
    member->owed_since += lost * interval_ns;
    sampler->source.account.lost_samples += member->has_ended ? 0 : lost;
}

/* A wait that goes on after a stop keeps its name, though the kernel shows another call. */
static usp_status note_wait(wall_sampler *sampler, usp_member *member, const usp_registers *seen,
                            const usp_thread_line *line, usp_error *err) {
    usp_system_call *call = &member->release.seen_waiting;
    if (!usp_parse_waiting_call(usp_thread_line_bytes(line), seen->cpu, call))
        *call = (usp_system_call){.cpu = seen->cpu, .number = USP_NO_CALL};
    bool is_same_place = is_at_same_place(&member->registers, seen);
    member->was_stopped &= is_same_place;
    if (!member->was_stopped)
        member->registers = *seen;
    if (is_same_place && usp_call_resumes_another(call))
        return USP_OK;
    return usp_wall_stacks_name_wait(&sampler->stacks, member, call, err);
}

static usp_status sample(wall_sampler *sampler, usp_member *member, usp_error *err) {
    uint64_t schedule = usp_member_read_schedule(member);
    bool is_unchanged = schedule && schedule == member->schedule;
    member->unchanged_rounds = is_unchanged ? member->unchanged_rounds + 1 : 0;
    if (is_unchanged)
        return usp_wall_stacks_settle(&sampler->stacks, member, true, err);
    USP_TRY(usp_wall_stacks_deliver(&sampler->stacks, member, err));
    member->release = (usp_release){0};
    member->schedule = 0;
    member->has_run = true;
    forgive_old_rounds(sampler, member);

    usp_thread_line line;
    if (!usp_thread_file_read(&member->call_file, &line)) {
        member->has_ended = errno == ESRCH; /* else it has become another user's */
        return USP_OK;
    }
    usp_registers seen;
    if (!usp_parse_blocked_registers(usp_thread_line_bytes(&line),
                                     usp_family_cpu_of(&sampler->family, member), &seen))
        return sample_running(sampler, member, err);
    /* An exec by another thread brings an ended main thread back. */
    member->has_ended = seen.values[usp_arch_of(seen.cpu)->sp] == 0;
    if (member->has_ended)
        return USP_OK;
    USP_TRY(note_wait(sampler, member, &seen, &line, err));
    return sample_waiting(sampler, member, schedule, &line, err);
}

/* Members that are found during the round have their first turn in the next. */
static usp_status take_round(wall_sampler *sampler, uint64_t now, usp_error *err) {
    uint64_t interval_ns = sampler->stacks.measure.interval_ns;
    uint64_t time = sampler->next_round ? sampler->next_round : now;
    uint64_t rounds = 1 + (now - time) / interval_ns;
    sampler->next_round = time + rounds * interval_ns;
    usp_dormancy_rouse_changed(&sampler->dormancy);
    for (size_t i = 0, count = sampler->family.members.count; i < count; i++) {
        usp_member *member = sampler->family.members.items[i];
        if (member->is_held && !member->release.is_finishing_transfer) {
            member->owed_rounds += rounds;
            continue;
        }
        member->owed_rounds = rounds;
        member->owed_since = time;
        USP_TRY(member->is_held
                    ? usp_wall_stacks_settle(&sampler->stacks, member, !is_running(member), err)
                    : sample(sampler, member, err));
    }
    usp_dormancy_retire_unchanged(&sampler->dormancy, sampler->next_round);
    return USP_OK;
}

static usp_status walk_stopped(wall_sampler *sampler, usp_member *member, usp_error *err) {
    uint32_t flags = 0;
    member->was_stopped = usp_read_stopped_registers(member->tid, &member->registers, &flags);
    if (!member->was_stopped)
        return USP_OK;
    const usp_arch *arch = usp_arch_of(member->registers.cpu);
    member->registers.values[arch->pc] |= flags & CPSR_THUMB ? arch->thumb_bit : 0;
    return usp_wall_stacks_walk(&sampler->stacks, member, err);
}

/* Whether a thread that was seen waiting with these registers has stopped in a wait: in that same
 * one, or in a later one that the stop has interrupted. */
static usp_status find_wait(wall_sampler *sampler, usp_member *member, const usp_registers *seen,
                            bool *is_waiting, usp_error *err) {
    int32_t seen_number = member->release.seen_waiting.number;
    usp_system_call call;
    if (!usp_read_stopped_call(member->tid, &call))
        return USP_OK;
    *is_waiting = is_at_same_place(seen, &member->registers) &&
                  (seen_number == USP_NO_CALL || seen_number == call.number);
    if (*is_waiting || call.number < 0 || !usp_call_was_interrupted(&call))
        return USP_OK;
    *is_waiting = true;
    return usp_wall_stacks_name_wait(&sampler->stacks, member, &call, err);
}

static usp_status take_stop(wall_sampler *sampler, usp_member *member, int stop, usp_error *err) {
    bool is_first_stop = !member->release.is_finishing_transfer;
    usp_registers seen = member->registers;
    bool is_waiting = false;
    usp_status status = is_first_stop ? walk_stopped(sampler, member, err) : USP_OK;
    bool is_walked = status == USP_OK && is_first_stop && member->was_stopped;
    if (is_walked && member->was_waiting)
        status = find_wait(sampler, member, &seen, &is_waiting, err);
    member->is_held = !usp_stopper_release(&sampler->stopper, member->tid, stop, &member->release);
    if (status != USP_OK || !is_walked)
        return status;
    if (member->was_waiting && !is_waiting)
        return settle_missed_wait(sampler, member, err);
    return usp_wall_stacks_settle(&sampler->stacks, member, is_waiting, err);
}

/* A thread that execs takes its process's id, and is still ours to release. */
static void lose(wall_sampler *sampler, usp_member *member) {
    usp_member *leader = usp_family_find(&sampler->family, member->process->pid);
    if (leader && leader != member && !leader->is_held &&
        usp_stopper_reclaim(&sampler->stopper, leader->tid)) {
        usp_dormancy_rouse_all(&sampler->dormancy);
        leader->is_held = true;
        leader->was_waiting = false;
        leader->owed_rounds = member->owed_rounds;
        leader->owed_since = member->owed_since;
        leader->schedule = 0;
    }
    member->is_held = false;
    member->release = (usp_release){0};
}

/* Every thread that has stopped is let go, even after a failure. */
static usp_status collect(wall_sampler *sampler, usp_error *err) {
    const usp_family *family = &sampler->family;
    usp_status first_failure = USP_OK;
    for (size_t i = 0; i < family->members.count && sampler->stopper.count > 0; i++) {
        usp_member *member = family->members.items[i];
        int stop = 0;
        usp_stop state = member->is_held ? usp_stopper_check(&sampler->stopper, member->tid, &stop)
                                         : USP_STOP_AWAITED;
        if (state == USP_STOP_REACHED && first_failure == USP_OK)
            first_failure = take_stop(sampler, member, stop, err);
        else if (state == USP_STOP_REACHED)
            take_stop(sampler, member, stop, NULL);
        else if (state == USP_STOP_GONE)
            lose(sampler, member);
    }
    return first_failure;
}

static struct timespec time_left(uint64_t deadline) {
    uint64_t left = deadline - usp_min(usp_monotonic_ns(), deadline);
    return (struct timespec){(time_t)(left / USP_NS_PER_SECOND), (long)(left % USP_NS_PER_SECOND)};
}

/* Returns early once no thread is held. */
static usp_status collect_until(wall_sampler *sampler, uint64_t deadline, usp_error *err) {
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
    wall_sampler *sampler = (wall_sampler *)source;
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
        *has_ended = family->dormant.count == 0;
        for (size_t i = 0; i < family->members.count; i++)
            *has_ended &= family->members.items[i]->has_ended;
    }
    struct timespec left = time_left(deadline);
    if (sampler->stopper.count == 0 && !source->is_hurried)
        nanosleep(&left, NULL);
    return USP_OK;
}

/* A thread that stays in the kernel cannot be let go before the calling thread ends. */
static usp_status release_all(wall_sampler *sampler, usp_error *err) {
    USP_TRY(collect_until(sampler, usp_monotonic_ns() + STOP_PATIENCE_NS, err));
    for (size_t i = 0; i < sampler->family.members.count; i++) {
        usp_member *member = sampler->family.members.items[i];
        if (!member->is_held || !member->release.is_finishing_transfer)
            continue;
        usp_release_hurry(&member->release, member->tid);
        usp_account_warn(&sampler->source.account,
                         "thread %u was still in a transfer that a sample had interrupted, so its "
                         "call returns a short count",
                         member->tid);
    }
    return collect_until(sampler, usp_monotonic_ns() + STOP_PATIENCE_NS, err);
}

static usp_status stop(usp_source *source, usp_error *err) {
    wall_sampler *sampler = (wall_sampler *)source;
    prctl(PR_SET_CHILD_SUBREAPER, 0UL, 0UL, 0UL, 0UL);
    usp_dormancy_rouse_all(&sampler->dormancy);
    USP_TRY(release_all(sampler, err));
    for (size_t i = 0; i < sampler->family.members.count; i++)
        USP_TRY(usp_wall_stacks_deliver(&sampler->stacks, sampler->family.members.items[i], err));
    usp_account_remark_on_count(&source->account, sampler->untraced_rounds,
                                "more could not be taken: something else was tracing the thread");
    return USP_OK;
}

static usp_status start(usp_source *source, usp_error *err) {
    wall_sampler *sampler = (wall_sampler *)source;
    const usp_source_options *options = &source->options;
    usp_processes_init(&sampler->processes, options->context, true, options->frames);
    source->processes = &sampler->processes;
    source->account.measure = &sampler->stacks.measure;
    if (options->frequency == 0 || options->frequency > HIGHEST_FREQUENCY)
        return usp_fail(err, USP_E_ARG,
                        "sampling by the clock goes up to " USP_DIGITS_OF(HIGHEST_FREQUENCY) " Hz");
    for (size_t i = 0; i < options->pid_count; i++) {
        usp_status status = usp_check_right_to_trace(options->pids[i], err);
        if (status != USP_OK) {
            usp_error_add_subject(err, "process %u", options->pids[i]);
            return status;
        }
    }
    USP_TRY(usp_family_init(&sampler->family, &sampler->processes, options, err));
    USP_TRY(usp_stopper_init(&sampler->stopper, sampler->family.own_child, err));
    USP_TRY(usp_wall_stacks_init(&sampler->stacks, &sampler->processes, options,
                                 source->kind == &usp_source_off_cpu, err));
    usp_dormancy_init(&sampler->dormancy, &sampler->family, sampler->stacks.measure.interval_ns);
    usp_account_start_now(&source->account);
    return USP_OK;
}

static void deinit(usp_source *source) {
    wall_sampler *sampler = (wall_sampler *)source;
    usp_stopper_deinit(&sampler->stopper);
    usp_family_deinit(&sampler->family);
    usp_dormancy_deinit(&sampler->dormancy);
    usp_wall_stacks_deinit(&sampler->stacks);
    usp_processes_deinit(&sampler->processes);
}

const usp_source_kind usp_source_wall_clock = {.size = sizeof(wall_sampler),
                                               .start = start,
                                               .poll = poll_threads,
                                               .stop = stop,
                                               .deinit = deinit};

const usp_source_kind usp_source_off_cpu = {.size = sizeof(wall_sampler),
                                            .start = start,
                                            .poll = poll_threads,
                                            .stop = stop,
                                            .deinit = deinit};
