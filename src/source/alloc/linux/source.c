/* The source of allocations: it makes the command preload a library, and reads the rings that the
 * command's processes then write. protocol.h describes the rings. */
#include "source/source.h"

#include "os/thread.h"
#include "source/alloc/linux/library_file.h"
#include "source/alloc/linux/meeting.h"
#include "source/alloc/linux/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/stat.h>

enum {
    SHORTEST_POLL_MS = 2,
    LONGEST_POLL_MS = 50,
    END_CHECK_PERIOD_NS = 50 * 1000 * 1000,
    SETTING_ROOM = 64
};

static const char why_unseen[] = "it is statically linked, set-uid or for another CPU";

/* A program that writes to a ring. */
typedef struct writer {
    usp_alloc_program program;
    usp_alloc_ring *ring;
    int ring_id;
    uint32_t read_count; /* the ring's own copy is not to be trusted */
    bool is_damaged;
} writer;

typedef struct alloc_source {
    usp_source base;
    usp_alloc_recording recording;
    usp_lobby *lobby;
    void *heartbeat;
    uint64_t token;
    uint32_t heard_bell;
    const char *settings[3];
    USP_VECTOR(writer *) writers;
    uint64_t *batch; /* a copy of a ring's unread words, which its process cannot change */
    uint64_t next_check_time;
    bool has_seen_any, has_seen_command;
} alloc_source;

static usp_status open_lobby(alloc_source *s, int *id, usp_error *err) {
    int heartbeat_id = 0;
    s->token = usp_hash_u64(usp_calendar_ns()) ^ usp_process_id();
    s->heartbeat = usp_segment_create(USP_HEARTBEAT_SIZE, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH,
                                      s->token, &heartbeat_id);
    if (s->heartbeat)
        s->lobby = usp_segment_create(sizeof *s->lobby, S_IRUSR | S_IWUSR, s->token, id);
    if (!s->lobby)
        return usp_fail_system(err, errno, "--alloc needs System V shared memory, and got none");
    s->lobby->token = s->token;
    s->lobby->interval = s->recording.interval;
    s->lobby->heartbeat = heartbeat_id;
    return USP_OK;
}

/* Our library comes first, and passes calls on to any allocator that the user preloads. */
static usp_status make_settings(alloc_source *s, int lobby_id, usp_error *err) {
    char library[USP_PATH_SIZE];
    USP_TRY(usp_place_library(s->base.options.alloc_library, library, err));
    const char *others = getenv("LD_PRELOAD");
    size_t size = SETTING_ROOM + strlen(library) + (others ? strlen(others) : 0);
    char *preload = usp_arena_alloc(&s->base.account.text, size, 1);
    char *lobby = usp_arena_alloc(&s->base.account.text, SETTING_ROOM, 1);
    if (!preload || !lobby)
        return usp_fail_memory(err);
    usp_format(preload, size, "LD_PRELOAD=%s%s%s", library, others ? ":" : "",
               others ? others : "");
    usp_format(lobby, SETTING_ROOM, USP_LOBBY_VARIABLE "=%x %" PRIx64, (unsigned)lobby_id,
               s->token);
    s->settings[0] = preload;
    s->settings[1] = lobby;
    s->base.settings = s->settings;
    return USP_OK;
}

static usp_status start(usp_source *source, usp_error *err) {
    alloc_source *s = (alloc_source *)source;
    const usp_source_options *options = &source->options;
    s->recording = (usp_alloc_recording){
        .account = &source->account, .sink = options->sink, .interval = options->alloc_interval};
    USP_TRY(usp_alloc_recording_init(&s->recording, options->context, options->frames, err));
    source->processes = &s->recording.stacks.processes;
    s->batch = usp_resize(usp_source_allocator(source), NULL, USP_RING_WORDS, sizeof *s->batch);
    if (!s->batch)
        return usp_fail_memory(err);
    int lobby_id = 0;
    USP_TRY(open_lobby(s, &lobby_id, err));
    usp_account_start_now(&source->account);
    return make_settings(s, lobby_id, err);
}

static void close_ring(usp_alloc_ring *ring) {
    ring->is_closed = true;
    usp_futex_wake(&ring->read_count);
}

static usp_bytes copy_words(alloc_source *s, const writer *w, uint32_t count) {
    size_t first = w->read_count % USP_RING_WORDS;
    size_t before_wrap = (size_t)usp_min(count, USP_RING_WORDS - first);
    memcpy(s->batch, &w->ring->words[first], before_wrap * sizeof *s->batch);
    memcpy(s->batch + before_wrap, w->ring->words, (count - before_wrap) * sizeof *s->batch);
    return (usp_bytes){(const uint8_t *)s->batch, count * sizeof *s->batch};
}

static void note_damage(alloc_source *s, writer *w, const char *why) {
    usp_account_warn(&s->base.account,
                     "process %" PRIu32 " has overwritten its records (%s), so its later "
                     "allocations and frees are missing",
                     w->program.code.pid, why);
    w->is_damaged = true;
    close_ring(w->ring);
}

static usp_status drain(alloc_source *s, writer *w, usp_error *err) {
    uint32_t count = w->ring->written_count - w->read_count;
    if (count == 0 || w->is_damaged)
        return USP_OK;
    usp_answer answer = {0};
    usp_error problem;
    usp_status status =
        count > USP_RING_WORDS
            ? usp_fail(&problem, USP_E_MALFORMED, "their count is impossible")
            : usp_alloc_program_read(&w->program, copy_words(s, w, count), &answer, &problem);
    if (status == USP_E_MALFORMED) {
        note_damage(s, w, problem.why);
        return USP_OK;
    }
    if (status != USP_OK && err)
        *err = problem;
    USP_TRY(status);
    w->ring->answer = answer;
    w->ring->read_count = w->read_count += count;
    if (w->ring->has_waiter)
        usp_futex_wake(&w->ring->read_count);
    return USP_OK;
}

/* The last writer of the list moves to `index`. */
static void remove_writer(alloc_source *s, size_t index) {
    writer *w = s->writers.items[index];
    s->writers.items[index] = s->writers.items[--s->writers.count];
    close_ring(w->ring);
    shmdt(w->ring);
    usp_alloc_program_deinit(&w->program);
    usp_free(usp_source_allocator(&s->base), w);
}

static usp_status finish_writer(alloc_source *s, size_t index, usp_error *err) {
    writer *w = s->writers.items[index];
    usp_status status = drain(s, w, err);
    usp_status finished = usp_alloc_program_finish(&w->program, status == USP_OK ? err : NULL);
    remove_writer(s, index);
    return status == USP_OK ? finished : status;
}

/* Finishes the earlier program with this pid, if there is one. A second ring for one pid means that
 * the process has started another program, or that its id has been used again. */
static usp_status finish_process(alloc_source *s, uint32_t pid, usp_error *err) {
    for (size_t i = 0; i < s->writers.count; i++)
        if (s->writers.items[i]->program.code.pid == pid)
            return finish_writer(s, i, err);
    return USP_OK;
}

static usp_status admit(alloc_source *s, int ring_id, usp_error *err) {
    const usp_allocator *allocator = usp_source_allocator(&s->base);
    uint32_t pid = 0;
    usp_alloc_ring *ring = usp_segment_attach(ring_id, sizeof *ring, s->token, &pid);
    if (!ring)
        return USP_OK;
    usp_status status = finish_process(s, pid, err);
    writer *w = status == USP_OK ? usp_alloc(allocator, 1, sizeof *w) : NULL;
    if (!w || !usp_vector_push(allocator, &s->writers, w)) {
        usp_free(allocator, w);
        shmdt(ring);
        return status == USP_OK ? usp_fail_memory(err) : status;
    }
    w->ring = ring;
    w->ring_id = ring_id;
    s->has_seen_any = true;
    s->has_seen_command |= pid == s->base.options.pids[0];
    return usp_alloc_program_init(&w->program, &s->recording, pid, err);
}

static usp_status admit_arrivals(alloc_source *s, usp_error *err) {
    for (size_t i = 0; i < USP_LOBBY_ARRIVALS; i++) {
        uint32_t arrival = s->lobby->arrivals[i];
        if (!arrival)
            continue;
        USP_TRY(admit(s, (int)(arrival - 1), err));
        s->lobby->arrivals[i] = 0;
    }
    return USP_OK;
}

static usp_status finish_ended_programs(alloc_source *s, usp_error *err) {
    uint64_t now = usp_monotonic_ns();
    if (now < s->next_check_time)
        return USP_OK;
    s->next_check_time = now + END_CHECK_PERIOD_NS;
    for (size_t i = s->writers.count; i-- > 0;)
        if (usp_segment_count_users(s->writers.items[i]->ring_id, sizeof(usp_alloc_ring)) < 2)
            USP_TRY(finish_writer(s, i, err));
    return USP_OK;
}

/* Nothing wakes us when the command ends, and polling takes CPU time. So each wait lasts 2% of the
 * recording so far, within limits. */
static uint32_t choose_wait_ms(const usp_account *account) {
    uint64_t elapsed_ms = (usp_monotonic_ns() - account->start_time) / USP_NS_PER_MS;
    return (uint32_t)usp_min(usp_max(elapsed_ms / 50, SHORTEST_POLL_MS), LONGEST_POLL_MS);
}

static usp_status poll(usp_source *source, bool *has_ended, usp_error *err) {
    alloc_source *s = (alloc_source *)source;
    if (!source->is_hurried)
        usp_futex_wait(&s->lobby->bell, s->heard_bell, choose_wait_ms(&source->account));
    s->heard_bell = s->lobby->bell;
    USP_TRY(admit_arrivals(s, err));
    for (size_t i = 0; i < s->writers.count; i++)
        USP_TRY(drain(s, s->writers.items[i], err));
    USP_TRY(finish_ended_programs(s, err));
    *has_ended = s->has_seen_any && s->writers.count == 0;
    return USP_OK;
}

static bool is_listed_before(const usp_lobby *lobby, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (lobby->expected[i].mark && strncmp(lobby->expected[i].name, lobby->expected[index].name,
                                               USP_EXPECTED_NAME_SIZE) == 0)
            return true;
    return false;
}

static void warn_of_unseen_programs(alloc_source *s, bool has_failures) {
    usp_account *account = &s->base.account;
    if (!s->has_seen_command)
        usp_account_warn(account, "the allocations of %s cannot be seen: %s",
                         s->base.options.command, why_unseen);
    for (size_t i = 0; i < USP_LOBBY_EXPECTED; i++) {
        char name[USP_EXPECTED_NAME_SIZE] = "";
        memcpy(name, s->lobby->expected[i].name, sizeof name - 1);
        if (s->lobby->expected[i].mark && !is_listed_before(s->lobby, i))
            usp_account_warn(account,
                             "the allocations of %s cannot be seen: %s, was started as another "
                             "user or without its environment, or never got as far as its own code",
                             name, why_unseen);
    }
    if (has_failures)
        usp_account_warn(
            account,
            "some process's allocations are missing: it could not share "
            "memory with unspool, or a signal handler forked or stayed for long within malloc");
}

static void remark_on_results(alloc_source *s) {
    usp_account *account = &s->base.account;
    const usp_alloc_recording *recording = &s->recording;
    char number[USP_GROUPED_NUMBER_SIZE];
    if (recording->sampled_program_count == 0)
        usp_account_warn(
            account, "no allocation was seen: the program allocates %s, or has its own allocator",
            recording->interval == 1 ? "nothing" : "less than --alloc-interval");
    if (recording->interval > 1)
        usp_account_remark(account,
                           "These are estimates, from a sample for every %s bytes; "
                           "--alloc-interval 1 is exact",
                           usp_format_grouped(recording->interval, number));
    if (recording->sampled_program_count > 1)
        usp_account_remark(account,
                           "Each of the %s programs counts at its own peak and its own end",
                           usp_format_grouped(recording->sampled_program_count, number));
    usp_account_remark_on_count(account, recording->unreadable_program_count,
                                "of the processes came to have native frames only, since their "
                                "memory may not be read");
}

static usp_status stop(usp_source *source, usp_error *err) {
    alloc_source *s = (alloc_source *)source;
    bool has_failures = s->lobby->has_failures; /* closing the lobby may add one */
    s->lobby->is_closed = true;
    usp_status status = USP_OK;
    while (s->writers.count > 0) {
        usp_status finished = finish_writer(s, 0, status == USP_OK ? err : NULL);
        status = status == USP_OK ? finished : status;
    }
    usp_segment_remove_abandoned(sizeof(usp_alloc_ring), s->token);
    source->account.has_seen_nothing = !s->has_seen_any;
    if (!s->has_seen_any) {
        usp_fail(err, USP_E_UNSUPPORTED,
                 "its allocations cannot be seen: it is statically linked, set-uid or for another "
                 "CPU, or never got as far as its own code; -e page-faults shows where a static "
                 "program first touches memory");
        usp_error_add_subject(err, "%s", source->options.command);
        return USP_E_UNSUPPORTED;
    }
    warn_of_unseen_programs(s, has_failures);
    remark_on_results(s);
    return status;
}

static void deinit(usp_source *source) {
    alloc_source *s = (alloc_source *)source;
    while (s->writers.count > 0)
        remove_writer(s, 0);
    if (s->lobby)
        shmdt(s->lobby);
    if (s->heartbeat)
        shmdt(s->heartbeat);
    usp_vector_deinit(usp_source_allocator(source), &s->writers);
    usp_free(usp_source_allocator(source), s->batch);
    usp_alloc_recording_deinit(&s->recording);
}

const usp_source_kind usp_source_allocations = {
    .size = sizeof(alloc_source), .start = start, .poll = poll, .stop = stop, .deinit = deinit};
