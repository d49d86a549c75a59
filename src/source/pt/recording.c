#include "source/pt/recording.h"

#include "base/sorted.h"
#include "module/context.h"

#define MAX_STREAMS 8192
#define MAX_EXPANDED_CHANGES_MIB 256 /* beyond what the file could hold uncompressed */

enum { CHUNK_ALIGNMENT = 8, MAX_EXPANDED_CHANGES_SIZE = MAX_EXPANDED_CHANGES_MIB << 20 };

void usp_pt_recording_init(usp_pt_recording *recording, usp_perf_session *session,
                           const char *wanted_event) {
    const usp_allocator *allocator = session->processes.mapper.context->allocator;
    *recording = (usp_pt_recording){.session = session,
                                    .wanted_event = wanted_event,
                                    .pid_by_tid.allocator = allocator,
                                    .stream_by_id.allocator = allocator,
                                    .records.allocator = allocator};
}

void usp_pt_recording_deinit(usp_pt_recording *recording) {
    const usp_allocator *allocator = usp_pt_recording_allocator(recording);
    for (size_t i = 0; i < recording->streams.count; i++) {
        usp_vector_deinit(allocator, &recording->streams.items[i].chunks);
        usp_vector_deinit(allocator, &recording->streams.items[i].turns);
        usp_vector_deinit(allocator, &recording->streams.items[i].losses);
    }
    usp_vector_deinit(allocator, &recording->streams);
    usp_vector_deinit(allocator, &recording->changes);
    usp_map_deinit(&recording->pid_by_tid);
    usp_map_deinit(&recording->stream_by_id);
    usp_arena_deinit(&recording->records);
    usp_mapped_file_release(recording->file);
}

static bool wants(void *state, const usp_perf_trace_info *info) {
    usp_pt_recording *recording = state;
    const usp_perf_description *description = &recording->session->description;
    bool is_wanted = false;
    for (size_t i = 0; i < description->events.count; i++) {
        const usp_perf_event *event = &description->events.items[i];
        if (event->attributes.samples_trace)
            return false;
        if (!is_wanted && event->attributes.type == info->event_type) {
            recording->event = i;
            is_wanted =
                !recording->wanted_event || usp_perf_event_is_named(event, recording->wanted_event);
        }
    }
    return is_wanted;
}

static usp_status start(void *state, const usp_perf_trace_info *info, usp_mapped_file *file,
                        usp_error *err) {
    usp_pt_recording *recording = state;
    const usp_perf_attributes *attributes = &usp_pt_recording_event(recording)->attributes;
    if (attributes->excludes_user)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "it traces only the kernel; record with 'perf record -e intel_pt//u'");
    /* The kernel is told by its addresses, and where a 32-bit kernel starts is not recorded. */
    if (!attributes->excludes_kernel && recording->session->description.machine == USP_CPU_X86)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "it traces a 32-bit kernel too; record with 'perf record -e intel_pt//u'");
    recording->info = *info;
    recording->file = usp_mapped_file_retain(file);
    return USP_OK;
}

static usp_status find_stream(usp_pt_recording *recording, uint32_t cpu, uint32_t tid,
                              usp_pt_stream **stream, usp_error *err) {
    uint32_t id = recording->info.is_per_cpu ? cpu : tid;
    usp_map_value *number = usp_map_insert(&recording->stream_by_id, id);
    if (!number)
        return usp_fail_memory(err);
    if (number->number == 0) {
        if (recording->streams.count == MAX_STREAMS)
            return usp_fail(err, USP_E_LIMIT,
                            "the recording has more than " USP_DIGITS_OF(MAX_STREAMS) " traces");
        if (!usp_vector_push(usp_pt_recording_allocator(recording), &recording->streams,
                             (usp_pt_stream){.id = id}))
            return usp_fail_memory(err);
        number->number = recording->streams.count;
    }
    *stream = &recording->streams.items[number->number - 1];
    return USP_OK;
}

static usp_status note_thread(usp_pt_recording *recording, uint32_t pid, uint32_t tid,
                              usp_error *err) {
    if (recording->info.is_per_cpu)
        return USP_OK;
    usp_map_value *owner = usp_map_insert(&recording->pid_by_tid, tid);
    if (!owner)
        return usp_fail_memory(err);
    owner->number = pid;
    return USP_OK;
}

static usp_status add_change(usp_pt_recording *recording, const usp_perf_record *record,
                             uint64_t time, uint64_t position, usp_error *err) {
    recording->records_size += record->bytes.size;
    if (recording->records_size > (uint64_t)recording->file->bytes.size + MAX_EXPANDED_CHANGES_SIZE)
        return usp_fail_at(err, USP_E_LIMIT, "record", position,
                           "a trace's records of mappings and threads expand to "
                           "more than " USP_DIGITS_OF(MAX_EXPANDED_CHANGES_MIB) " MiB");
    usp_pt_change change = {
        time, usp_arena_copy(&recording->records, record->bytes.data, record->bytes.size),
        position};
    if (!change.header ||
        !usp_vector_push(usp_pt_recording_allocator(recording), &recording->changes, change))
        return usp_fail_memory(err);
    usp_perf_task task;
    bool names_thread =
        record->type == USP_PERF_COMM && usp_perf_read_task(record, &task, NULL) == USP_OK;
    return names_thread ? note_thread(recording, task.pid, task.tid, err) : USP_OK;
}

static usp_status add_switch(usp_pt_recording *recording, const usp_perf_record *record,
                             usp_perf_origin origin, usp_error *err) {
    bool starts_turn = usp_perf_read_switch(record, &origin);
    if (!recording->info.is_per_cpu)
        return starts_turn ? note_thread(recording, origin.pid, origin.tid, err) : USP_OK;
    usp_pt_stream *stream = NULL;
    USP_TRY(find_stream(recording, origin.cpu, origin.tid, &stream, err));
    if (stream->turns.count > 0) {
        usp_pt_turn *last = &stream->turns.items[stream->turns.count - 1];
        if (last->tid == origin.tid && last->end_time == UINT64_MAX) {
            last->end_time = starts_turn ? UINT64_MAX : origin.time;
            return USP_OK;
        }
    }
    if (!starts_turn)
        return USP_OK;
    usp_pt_turn turn = {origin.time, origin.pid, origin.tid, UINT64_MAX};
    return usp_vector_push(usp_pt_recording_allocator(recording), &stream->turns, turn)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status add_loss(usp_pt_recording *recording, const usp_perf_record *record,
                           usp_perf_origin origin, usp_error *err) {
    uint64_t offset = 0;
    usp_pt_stream *stream = NULL;
    if (!usp_perf_read_trace_loss(record, &offset))
        return USP_OK;
    USP_TRY(find_stream(recording, origin.cpu, origin.tid, &stream, err));
    return usp_vector_push(usp_pt_recording_allocator(recording), &stream->losses, offset)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status add_record(void *state, const usp_perf_record *record, uint64_t position,
                             usp_error *err) {
    usp_pt_recording *recording = state;
    usp_perf_description *description = &recording->session->description;
    size_t event = 0;
    usp_perf_event_of(description, record, &event);
    usp_perf_origin origin =
        usp_perf_record_origin(record, &description->events.items[event].attributes);
    recording->has_times |= origin.time != 0;
    switch (record->type) {
    case USP_PERF_MMAP:
    case USP_PERF_MMAP2:
    case USP_PERF_COMM:
    case USP_PERF_FORK:
    case USP_PERF_EXIT:
    case USP_PERF_LOST:
        return add_change(recording, record, origin.time, position, err);
    case USP_PERF_ITRACE_START:
    case USP_PERF_SWITCH:
    case USP_PERF_SWITCH_CPU_WIDE:
        return add_switch(recording, record, origin, err);
    case USP_PERF_AUX:
        return add_loss(recording, record, origin, err);
    default:
        return USP_OK;
    }
}

static usp_status add_chunk(void *state, const usp_perf_record *record, usp_bytes rest,
                            usp_error *err) {
    usp_pt_recording *recording = state;
    usp_perf_chunk read;
    usp_pt_stream *stream = NULL;
    USP_TRY(usp_perf_read_chunk(record, &read, err));
    USP_TRY(find_stream(recording, read.cpu, read.tid, &stream, err));
    usp_pt_chunk chunk = {usp_bytes_clip(rest, 0, read.size), read.offset, read.counter, false};
    recording->size += chunk.bytes.size;
    return usp_vector_push(usp_pt_recording_allocator(recording), &stream->chunks, chunk)
               ? USP_OK
               : usp_fail_memory(err);
}

usp_perf_trace_taker usp_pt_recording_taker(usp_pt_recording *recording) {
    return (usp_perf_trace_taker){wants, start, add_record, add_chunk, recording};
}

/* Where the next chunk does not tell how much is padding, every byte that may be padding is
 * dropped. Padding would complete a packet that was cut, with a false address. */
static void drop_possible_padding(usp_bytes *bytes) {
    for (size_t i = 1; i < CHUNK_ALIGNMENT && bytes->size && !bytes->data[bytes->size - 1]; i++)
        bytes->size--;
}

/* A packet may go on in the next chunk, so the padding between them has to go. */
static void join_chunks(usp_pt_stream *stream, bool is_snapshot) {
    for (size_t i = 1; i < stream->chunks.count; i++) {
        usp_pt_chunk *before = &stream->chunks.items[i - 1];
        usp_pt_chunk *chunk = &stream->chunks.items[i];
        uint64_t size = chunk->offset - before->offset;
        bool is_adjacent = !is_snapshot && size <= before->bytes.size &&
                           before->bytes.size - size < CHUNK_ALIGNMENT;
        if (is_adjacent)
            before->bytes.size = (size_t)size;
        else
            drop_possible_padding(&before->bytes);
        size_t losses = usp_vector_count_up_to(&stream->losses, chunk->offset);
        chunk->follows_loss =
            !is_adjacent || (losses > 0 && stream->losses.items[losses - 1] > before->offset);
    }
    if (stream->chunks.count > 0)
        drop_possible_padding(&stream->chunks.items[stream->chunks.count - 1].bytes);
}

usp_status usp_pt_recording_finish(usp_pt_recording *recording, usp_error *err) {
    const usp_allocator *allocator = usp_pt_recording_allocator(recording);
    usp_perf_trace_info *info = &recording->info;
    if (info->clock.multiplier == 0)
        info->clock = recording->session->description.clock;
    recording->has_times &= info->clock.multiplier != 0 &&
                            (usp_pt_recording_event(recording)->attributes.config & info->tsc_mask);
    if (info->is_per_cpu && !recording->has_times && recording->size > 0)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "without time stamps, a CPU's trace cannot be split into threads; record "
                        "with tsc=1 or --per-thread");
    if (!usp_vector_sort(allocator, &recording->changes))
        return usp_fail_memory(err);
    for (size_t i = 0; i < recording->streams.count; i++) {
        usp_pt_stream *stream = &recording->streams.items[i];
        if (!usp_vector_sort(allocator, &stream->turns) ||
            !usp_vector_sort(allocator, &stream->losses))
            return usp_fail_memory(err);
        join_chunks(stream, info->is_snapshot);
    }
    return USP_OK;
}
