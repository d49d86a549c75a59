#include "source/pt/replay.h"

enum {
    /* How many changes one search for a mapping looks at: FAR_LOOKAHEAD until all searches together
     * have looked at MAX_FAR_LOOKS, and then NEAR_LOOKAHEAD. */
    FAR_LOOKAHEAD = 1 << 16,
    NEAR_LOOKAHEAD = 64,
    MAX_FAR_LOOKS = 1 << 24,
};

#define AFTER_THE_END UINT64_MAX

typedef struct player {
    usp_pt_flow flow;
    uint64_t time; /* up to which it has run */
    bool is_catching_up;
    uint64_t resume_time;

    uint32_t pid, tid;
    size_t next_turn;
    usp_pt_gap blindness; /* the gap in the trace itself that it is in, if any */
} player;

typedef struct replay {
    usp_pt_recording *recording;
    usp_pt_code *code;
    const usp_pt_sink *sink;
    struct usp_libipt *library;
    player *players;  /* one for each stream */
    player **waiting; /* the same, as a heap with the earliest first */
    size_t next_change;
    uint64_t looks;
    usp_pt_batch batch;
} replay;

static bool is_task(uint32_t type) {
    return type == USP_PERF_FORK || type == USP_PERF_COMM || type == USP_PERF_EXIT;
}

static usp_status make_change(replay *r, usp_pt_change *change, usp_error *err) {
    usp_perf_session *session = r->recording->session;
    usp_perf_record record = usp_perf_record_at(change->header);
    change->header = NULL;
    USP_TRY(usp_perf_session_add(session, &record, change->position, err));
    USP_TRY(usp_perf_session_deliver(session, 0, session->queue.count, err));
    usp_perf_session_dequeue(session, session->queue.count);
    usp_perf_task task;
    if (!is_task(record.type) || usp_perf_read_task(&record, &task, NULL) != USP_OK)
        return USP_OK;
    return r->sink->task(r->sink->state, record.type, &task, err);
}

static usp_status make_changes_up_to(replay *r, uint64_t time, usp_error *err) {
    for (; r->next_change < r->recording->changes.count; r->next_change++) {
        usp_pt_change *change = &r->recording->changes.items[r->next_change];
        if (change->header && change->time > time)
            break;
        if (change->header)
            USP_TRY(make_change(r, change, err));
    }
    return USP_OK;
}

/* Whether the change is yet to be made, and gives the process a mapping, a name or a program. */
static bool shapes_process(const usp_pt_change *change, uint32_t pid, usp_perf_mapping *mapping) {
    *mapping = (usp_perf_mapping){0};
    if (!change->header)
        return false;
    usp_perf_record record = usp_perf_record_at(change->header);
    usp_perf_task task;
    if (record.type == USP_PERF_COMM)
        return usp_perf_read_task(&record, &task, NULL) == USP_OK && task.pid == pid;
    return (record.type == USP_PERF_MMAP || record.type == USP_PERF_MMAP2) &&
           usp_perf_read_mapping(&record, mapping, NULL) == USP_OK && mapping->pid == pid;
}

/* A trace's time lags, or is absent. But code that runs has been mapped, so its process can be
 * brought forward to the record that maps it. */
static usp_status map_ahead(replay *r, uint32_t pid, uint64_t address, bool *is_found,
                            usp_error *err) {
    usp_pt_change *changes = r->recording->changes.items;
    size_t count = r->recording->changes.count;
    usp_perf_mapping mapping;
    while (r->next_change < count && !changes[r->next_change].header)
        r->next_change++;
    size_t end = r->next_change;
    size_t reach = r->looks < MAX_FAR_LOOKS ? FAR_LOOKAHEAD : NEAR_LOOKAHEAD;
    for (*is_found = false; !*is_found && end < usp_min(count, r->next_change + reach);)
        *is_found = shapes_process(&changes[end++], pid, &mapping) && mapping.is_executable &&
                    address - mapping.start < mapping.size;
    r->looks += end - r->next_change;
    for (size_t i = r->next_change; *is_found && i < end; i++)
        if (shapes_process(&changes[i], pid, &mapping))
            USP_TRY(make_change(r, &changes[i], err));
    return USP_OK;
}

/* Tracing starts a moment before the switch to a thread is recorded, so trace from between two
 * turns belongs to the second. */
static uint64_t start_of_turn(const usp_pt_stream *stream, size_t index) {
    const usp_pt_turn *turns = stream->turns.items;
    return index ? usp_min(turns[index].time, turns[index - 1].end_time) : 0;
}

/* Moves on to the thread that has the CPU when the flow resumes. What ran during a gap is not
 * known, so each thread that had the CPU then must hear of the gap at the time of its turn: they
 * may go on running on other CPUs. */
static usp_status catch_up(replay *r, player *p, usp_error *err) {
    const usp_pt_stream *stream = p->flow.packets.window.stream;
    for (; p->next_turn < stream->turns.count; p->next_turn++) {
        const usp_pt_turn *turn = &stream->turns.items[p->next_turn];
        if (start_of_turn(stream, p->next_turn) > p->resume_time)
            break;
        uint64_t time = usp_min(turn->time, usp_min(p->resume_time, AFTER_THE_END - 1));
        if (p->blindness && time > p->time) {
            p->time = time;
            return USP_OK;
        }
        p->pid = turn->pid;
        p->tid = turn->tid;
        if (p->blindness)
            USP_TRY(r->sink->doubt(r->sink->state, p->tid, p->blindness, err));
    }
    p->time = p->resume_time;
    p->is_catching_up = false;
    p->blindness = USP_PT_NO_GAP;
    return USP_OK;
}

static uint64_t time_reached(const replay *r, const player *p) {
    uint64_t time = r->recording->has_times ? usp_pt_packets_time(&p->flow.packets) : 0;
    return usp_max(p->time, usp_min(time, AFTER_THE_END - 1));
}

static usp_status report_gap(replay *r, player *p, usp_module *module, usp_error *err) {
    usp_pt_gap gap = p->flow.gap;
    if (gap == USP_PT_GAP_OVERFLOW || gap == USP_PT_GAP_LOSS || gap == USP_PT_GAP_DAMAGE)
        p->blindness = gap;
    return r->sink->gap(r->sink->state, p->tid, gap, module, err);
}

static usp_status supply_code(replay *r, player *p, const usp_process *process, usp_error *err) {
    bool is_found = false;
    if (p->flow.gap == USP_PT_GAP_NO_MAPPING)
        USP_TRY(map_ahead(r, p->pid, p->flow.address, &is_found, err));
    if (is_found)
        return USP_OK;
    usp_pt_flow_skip(&p->flow);
    bool lacks_binary = p->flow.gap == USP_PT_GAP_NO_BINARY;
    return report_gap(
        r, p, lacks_binary ? usp_address_space_find(process->space, p->flow.address, NULL) : NULL,
        err);
}

static usp_status play(replay *r, player *p, usp_error *err) {
    usp_processes *processes = &r->recording->session->processes;
    usp_pt_thread thread = {.tid = p->tid, .name = usp_processes_thread_name(processes, p->tid)};
    USP_TRY(usp_processes_get(processes, p->pid, &thread.process, err));

    usp_pt_stop stop = USP_PT_NOT_STOPPED;
    while (stop == USP_PT_NOT_STOPPED) {
        r->batch.count = 0;
        stop = usp_pt_flow_run(&p->flow, r->code, thread.process->space, &r->batch);
        if (r->batch.count)
            USP_TRY(r->sink->run(r->sink->state, &thread, &r->batch, err));
    }
    switch (stop) {
    case USP_PT_RESUMED:
    case USP_PT_ENDED:
        p->resume_time = stop == USP_PT_ENDED ? AFTER_THE_END : time_reached(r, p);
        p->is_catching_up = true;
        return USP_OK;
    case USP_PT_TIME_PASSED:
        p->time = time_reached(r, p);
        return USP_OK;
    case USP_PT_LACKS_CODE:
        return supply_code(r, p, thread.process, err);
    case USP_PT_HAS_GAP:
        return report_gap(r, p, NULL, err);
    default:
        return usp_fail_memory(err);
    }
}

static bool is_before(const player *a, const player *b) {
    return a->time < b->time || (a->time == b->time && a < b);
}

/* Restores the heap after its first player has moved on. */
static void requeue_first(player **heap, size_t count) {
    player *moved = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && is_before(heap[child + 1], heap[child]);
        if (is_before(moved, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
}

static void init_player(const replay *r, player *p, const usp_pt_stream *stream) {
    usp_pt_packets_init(&p->flow.packets, r->library, r->recording, stream);
    p->pid = p->tid = USP_PERF_NO_ID;
    if (!r->recording->info.is_per_cpu) {
        const usp_map_value *pid = usp_map_find(&r->recording->pid_by_tid, stream->id);
        p->pid = pid ? (uint32_t)pid->number : stream->id;
        p->tid = stream->id;
    }
}

static usp_status play_all(replay *r, usp_error *err) {
    const usp_allocator *allocator = usp_pt_recording_allocator(r->recording);
    size_t count = r->recording->streams.count;
    USP_TRY(usp_libipt_load(allocator, &r->library, err));
    USP_TRY(usp_pt_recording_finish(r->recording, err));
    r->waiting = (player **)usp_alloc(allocator, count, sizeof(player *));
    r->players = r->waiting ? usp_alloc(allocator, count, sizeof *r->players) : NULL;
    if (!r->players)
        return usp_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        init_player(r, &r->players[i], &r->recording->streams.items[i]);
        r->waiting[i] = &r->players[i];
    }
    while (count > 0 && r->waiting[0]->time != AFTER_THE_END) {
        player *p = r->waiting[0];
        if (r->recording->has_times)
            USP_TRY(make_changes_up_to(r, p->time, err));
        USP_TRY(p->is_catching_up ? catch_up(r, p, err) : play(r, p, err));
        requeue_first(r->waiting, count);
    }
    return make_changes_up_to(r, UINT64_MAX, err);
}

usp_status usp_pt_replay(usp_pt_recording *recording, usp_pt_code *code, const usp_pt_sink *sink,
                         usp_error *err) {
    const usp_allocator *allocator = usp_pt_recording_allocator(recording);
    replay r = {.recording = recording, .code = code, .sink = sink};
    usp_status status = play_all(&r, err);
    for (size_t i = 0; r.players && i < recording->streams.count; i++)
        usp_pt_packets_deinit(&r.players[i].flow.packets);
    usp_free(allocator, r.players);
    usp_free(allocator, (void *)r.waiting);
    usp_free(allocator, r.library);
    return status;
}
