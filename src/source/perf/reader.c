/* perf ends each pass over the CPUs' buffers with a FINISHED_ROUND record. Nothing in the round
 * after next is older than anything in this one, so each marker frees the round before it. Without
 * markers, as from simpleperf, the older half of the queue goes whenever it is full. */
#include "source/perf/reader.h"

#include "base/expander.h"
#include "module/context.h"
#include "source/perf/pager.h"
#include "source/perf/seeker.h"

#define MAX_EXPANSION_RATIO 8192 /* stack copies that hardly change shrink 2,200 times */

enum {
    MAX_QUEUED_RECORDS = 1 << 18,
    MAX_HELD_BYTES = 256 << 20, /* of a pipe's or decompressed records */
    MAX_HELD_BYTES_WITHOUT_ROUNDS = 24 << 20,

    /* A mapping's pages are dropped behind the reader; all of them if records wait for too long. */
    MAX_RESIDENT_BYTES = 12 << 20,

    /* With MAX_EXPANSION_RATIO, these limit decompression. A small record is charged more than its
     * size, since each record takes time. */
    FREE_EXPANSION = 256 << 20,
    LEAST_RECORD_COST = 128,

    /* In records. */
    LEAST_DELIVERY = 3 * USP_SAMPLE_BATCH / 4,
    DELIVERY_STEP = 2 * USP_SAMPLE_BATCH,
};

enum { SAMPLE_HEAD_SIZE = 384, RECORDS_AHEAD = 4 };

typedef struct reader {
    usp_perf_session *session;
    usp_context *context;
    const char *name;
    usp_input *opened;
    usp_mapped_file *mapped; /* NULL for a pipe */
    usp_pager pager;
    usp_feed input;
    bool is_piped, is_cut_short;
    uint64_t end_position; /* of the last whole record */
    usp_perf_seeker seeker;
    usp_perf_shortfall *shortfall;

    usp_expander *zstd;
    usp_bytes compressed; /* what is left of the current record's payload */
    usp_feed expanded;
    uint64_t expansion_left;
    bool awaits_frame;

    const usp_perf_trace_taker *taker;
    bool is_taking_trace, has_trace_bytes;

    bool has_rounds;
    uint64_t previous_round_time;
} reader;

static usp_status fill_from_file(void *state, void *buffer, size_t capacity, size_t *count,
                                 usp_error *err) {
    return usp_input_read(((const reader *)state)->opened, buffer, capacity, count, err);
}

static usp_status fill_from_zstd(void *state, void *buffer, size_t capacity, size_t *count,
                                 usp_error *err) {
    reader *r = state;
    do
        USP_TRY(usp_expander_read(r->zstd, &r->compressed, buffer, capacity, count, err));
    while (*count == 0 && r->compressed.size > 0);
    return USP_OK;
}

/* The stretch of input that holds `count` queued records. */
static void find_extent(const reader *r, size_t first, size_t count, uint64_t *oldest,
                        uint64_t *newest) {
    *oldest = r->input.position;
    *newest = 0;
    for (size_t i = first; i < first + count; i++) {
        *oldest = usp_min(*oldest, r->session->queue.items[i].position);
        *newest = usp_max(*newest, r->session->queue.items[i].position);
    }
}

static usp_status deliver(reader *r, uint64_t time, size_t most, usp_error *err) {
    size_t count = 0;
    if (!r->is_taking_trace)
        usp_pager_pause(&r->pager, r->input.position);
    USP_TRY(usp_perf_session_sort(r->session, time, &count, err));
    count = (size_t)usp_min(count, most);
    uint64_t oldest = 0;
    uint64_t newest = 0;
    for (size_t done = 0, step = 0; done < count; done += step) {
        step = (size_t)usp_min(count - done, DELIVERY_STEP);
        USP_TRY(usp_perf_session_deliver(r->session, done, step, err));
        /* Pages that were dropped while these records waited are now mapped again. */
        find_extent(r, done, step, &oldest, &newest);
        usp_pager_drop_again(&r->pager, oldest, newest);
    }
    if (count > 0)
        r->seeker.delivered_time = r->session->queue.items[count - 1].time;
    usp_perf_session_dequeue(r->session, count);

    find_extent(r, 0, r->session->queue.count, &oldest, &newest);
    usp_feed_release_before(&r->input, oldest);
    /* Expanded records have the position of the compressed record that held them. */
    usp_feed_release_before(&r->expanded, r->session->queue.count ? oldest : UINT64_MAX);
    usp_pager_drop_before(&r->pager, oldest);
    return USP_OK;
}

static bool holds_too_much(const reader *r) {
    size_t most_held = r->has_rounds ? MAX_HELD_BYTES : MAX_HELD_BYTES_WITHOUT_ROUNDS;
    return r->session->queue.count >= MAX_QUEUED_RECORDS ||
           r->input.held_bytes + r->expanded.held_bytes > most_held;
}

static usp_status keep_memory_bounded(reader *r, usp_error *err) {
    while (holds_too_much(r)) {
        USP_TRY(deliver(r, UINT64_MAX, (r->session->queue.count + 1) / 2, err));
        if (r->session->queue.count == 0)
            break;
    }
    if (!r->is_taking_trace)
        usp_pager_enter(&r->pager, r->input.position);
    if (r->input.position >= usp_pager_dropped_size(&r->pager) + MAX_RESIDENT_BYTES)
        usp_pager_drop_before(&r->pager, r->input.position);
    return USP_OK;
}

/* `record->bytes` is empty if the feed has no whole record. USP_E_MALFORMED says that the feed is
 * not at a record at all. */
static usp_status peek_record(usp_feed *feed, usp_perf_record *record, usp_error *err) {
    *record = (usp_perf_record){0};
    USP_TRY(usp_feed_want(feed, USP_PERF_RECORD_HEADER_SIZE, err));
    if (feed->unread.size < USP_PERF_RECORD_HEADER_SIZE)
        return USP_OK;
    usp_perf_record header = usp_perf_record_at(feed->unread.data);
    if (!usp_perf_record_is_possible(&header))
        return usp_fail(err, USP_E_MALFORMED, "its size or its type is impossible");
    USP_TRY(usp_feed_want(feed, header.bytes.size, err));
    if (feed->unread.size >= header.bytes.size)
        *record = usp_perf_record_at(feed->unread.data);
    return USP_OK;
}

/* A record with damaged contents is counted and skipped. Other failures are passed on. */
static usp_status forgive_damage(reader *r, usp_status status, const usp_error *err) {
    if (status != USP_E_MALFORMED)
        return status;
    usp_perf_session_note_damage(r->session, r->input.position, err->why);
    return USP_OK;
}

/* Takes any record that is not compressed. */
static usp_status take_plain(reader *r, usp_feed *feed, const usp_perf_record *record,
                             usp_error *err) {
    if (record->type == USP_PERF_FINISHED_ROUND) {
        uint64_t safe_time = r->previous_round_time;
        r->previous_round_time = r->session->latest_time;
        r->has_rounds = true;
        /* A round may hold only a few samples, and unwinding is faster in full batches. */
        return r->session->queue.count >= LEAST_DELIVERY ? deliver(r, safe_time, SIZE_MAX, err)
                                                         : USP_OK;
    }
    if (record->type >= USP_PERF_HEADER_ATTR)
        return forgive_damage(r, usp_perf_describe_record(&r->session->description, record, err),
                              err);
    if (r->is_taking_trace) {
        USP_TRY(r->taker->add_record(r->taker->state, record, r->input.position, err));
        return keep_memory_bounded(r, err);
    }
    USP_TRY(usp_perf_session_add(r->session, record, r->input.position, err));
    usp_feed_mark(feed, r->input.position);
    return keep_memory_bounded(r, err);
}

static usp_status expand(reader *r, usp_error *err) {
    if (!r->zstd)
        USP_TRY(usp_expander_create(r->context->allocator, USP_COMPRESSION_ZSTD, &r->zstd, err));
    r->expansion_left += (uint64_t)r->compressed.size * MAX_EXPANSION_RATIO;
    for (;;) {
        usp_perf_record inner;
        USP_TRY(peek_record(&r->expanded, &inner, err));
        if (inner.bytes.size == 0)
            return USP_OK;
        uint64_t cost = usp_max(inner.bytes.size, LEAST_RECORD_COST);
        if (cost > r->expansion_left)
            return usp_fail_at(err, USP_E_LIMIT, "record", r->input.position,
                               "compressed records expand to "
                               "more than " USP_DIGITS_OF(MAX_EXPANSION_RATIO) " times their size");
        r->expansion_left -= cost;
        USP_TRY(take_plain(r, &r->expanded, &inner, err));
        usp_feed_advance(&r->expanded, inner.bytes.size);
    }
}

/* Compressed data copies from all that came before it in its frame, so after damage nothing can be
 * believed until a new frame starts. */
static void abandon_frame(reader *r) {
    usp_expander_destroy(r->zstd);
    r->zstd = NULL;
    r->awaits_frame = true;
    usp_feed_advance(&r->expanded, r->expanded.unread.size);
}

/* All compressed records make one stream, and a record may begin in one and end in the next. */
static usp_status take_compressed(reader *r, const usp_perf_record *record, usp_error *err) {
    static const char frame_start[] = {0x28, (char)0xb5, 0x2f, (char)0xfd};
    usp_cursor c = usp_perf_record_body(record);
    bool is_padded = record->type == USP_PERF_COMPRESSED2;
    r->compressed = usp_cursor_bytes(&c, is_padded ? usp_cursor_u64(&c) : usp_cursor_remaining(&c));
    if (usp_bytes_start_with(r->compressed, frame_start, sizeof frame_start))
        r->awaits_frame = false;
    usp_status status = usp_cursor_check(&c, err);
    if (status == USP_OK && !r->awaits_frame)
        status = expand(r, err);
    if (status == USP_E_MALFORMED)
        abandon_frame(r);
    if (r->awaits_frame)
        r->shortfall->skipped_bytes += record->bytes.size;
    return forgive_damage(r, status, err);
}

/* Fetches a later record's fields while this one is read, and the word before them, which says how
 * much of a sample's stack is used. Samples with stack copies are nearly all of one size. GCC drops
 * a call that only prefetches, unless it is inlined. */
static USP_ALWAYS_INLINE void prefetch_ahead(const usp_feed *feed, size_t record_size) {
    usp_bytes ahead =
        usp_bytes_clip(feed->unread, RECORDS_AHEAD * record_size - 8, SAMPLE_HEAD_SIZE);
    for (size_t at = 0; at < ahead.size; at += USP_CACHE_LINE)
        __builtin_prefetch(ahead.data + at);
}

static usp_status map_input(reader *r, usp_file file, usp_error *err) {
    USP_TRY(usp_mapped_file_open_handle(&r->context->files, r->name, file, &r->mapped, err));
    r->pager.file = r->mapped;
    usp_feed_deinit(&r->input);
    r->input = (usp_feed){.unread = r->mapped->bytes};
    return USP_OK;
}

/* Keeps the rest of a pipe in a file. */
static usp_status store_input(reader *r, usp_error *err) {
    usp_file stored;
    USP_TRY(usp_file_create_scratch(&stored, err));
    usp_status status = USP_OK;
    while (status == USP_OK && r->input.unread.size > 0) {
        status = usp_file_write(stored, r->input.unread, err);
        usp_feed_advance(&r->input, r->input.unread.size);
        if (status == USP_OK)
            status = usp_feed_want(&r->input, 1, err);
    }
    if (status == USP_OK)
        status = map_input(r, stored, err);
    usp_file_close(stored);
    return status;
}

static usp_status start_trace(reader *r, const usp_perf_trace_info *info, usp_error *err) {
    USP_TRY(deliver(r, UINT64_MAX, SIZE_MAX, err));
    if (!r->mapped)
        USP_TRY(store_input(r, err));
    r->is_taking_trace = true;
    return r->taker->start(r->taker->state, info, r->mapped, err);
}

/* Takes an AUXTRACE or AUXTRACE_INFO record. The input is already past the record. */
static usp_status take_trace(reader *r, const usp_perf_record *record, usp_error *err) {
    usp_perf_trace_info info;
    if (r->is_taking_trace && record->type == USP_PERF_AUXTRACE) {
        r->has_trace_bytes |= usp_perf_trailing_size(record) > 0 && r->input.unread.size > 0;
        usp_status status = r->taker->add_chunk(r->taker->state, record, r->input.unread, err);
        USP_TRY(forgive_damage(r, status, err));
        return keep_memory_bounded(r, err);
    }
    bool starts = !r->is_taking_trace && record->type == USP_PERF_AUXTRACE_INFO &&
                  usp_perf_read_trace_info(record, &info) &&
                  r->taker->wants(r->taker->state, &info);
    return starts ? start_trace(r, &info, err) : USP_OK;
}

/* Moves the input on to the next record that can be believed, or else to its end. */
static usp_status seek_record(reader *r, usp_error *err) {
    bool has_samples = r->session->queue.count > 0 || r->session->samples.record_count > 0;
    r->session->description.may_lack_events |= r->is_piped && !has_samples;
    for (bool is_done = false; !is_done;) {
        USP_TRY(usp_perf_seek_record(&r->seeker, &r->input, &is_done, err));
        USP_TRY(keep_memory_bounded(r, err));
    }
    return USP_OK;
}

/* Counts the bytes that were skipped since `start`, where no record began. */
static void note_skipped(reader *r, uint64_t start, const char *why) {
    uint64_t size = r->input.position - start;
    usp_perf_session_note_damage(r->session, start, why);
    r->shortfall->skipped_bytes += size;
    if (size > USP_PERF_RECORD_HEADER_SIZE) /* or else no compressed data was there */
        abandon_frame(r);
}

static usp_status skip_damage(reader *r, const char *why, usp_error *err) {
    uint64_t start = r->input.position;
    USP_TRY(seek_record(r, err));
    note_skipped(r, start, why);
    return USP_OK;
}

/* A record that reaches beyond the end has been cut, unless other records start within it. */
static usp_status take_end(reader *r, bool *has_more, usp_error *err) {
    r->end_position = r->input.position;
    bool has_part_of_record = r->input.unread.size > 0;
    if (has_part_of_record)
        USP_TRY(seek_record(r, err));
    *has_more = r->input.unread.size > 0;
    if (*has_more)
        note_skipped(r, r->end_position, "its size is impossible");
    else
        r->is_cut_short |= has_part_of_record || r->expanded.unread.size > 0;
    return USP_OK;
}

static usp_status take_next(reader *r, bool *has_more, usp_error *err) {
    usp_perf_record record;
    usp_status status = peek_record(&r->input, &record, err);
    if (status != USP_OK)
        return status == USP_E_MALFORMED ? skip_damage(r, err->why, err) : status;
    if (record.bytes.size == 0)
        return take_end(r, has_more, err);
    prefetch_ahead(&r->input, record.bytes.size);
    if (record.type == USP_PERF_COMPRESSED || record.type == USP_PERF_COMPRESSED2)
        USP_TRY(take_compressed(r, &record, err));
    else
        USP_TRY(take_plain(r, &r->input, &record, err));
    uint64_t trailing = usp_perf_trailing_size(&record);
    usp_feed_advance(&r->input, record.bytes.size);
    if (record.type == USP_PERF_AUXTRACE_INFO || record.type == USP_PERF_AUXTRACE)
        USP_TRY(take_trace(r, &record, err));
    bool is_whole = false;
    USP_TRY(usp_feed_skip(&r->input, trailing, &is_whole, err));
    r->is_cut_short |= !is_whole;
    return USP_OK;
}

static usp_status take_all(reader *r, usp_error *err) {
    for (bool has_more = true; has_more;)
        USP_TRY(take_next(r, &has_more, err));
    USP_TRY(deliver(r, UINT64_MAX, SIZE_MAX, err));
    return usp_perf_samples_finish(&r->session->samples, err);
}

static usp_status find_records(reader *r, usp_error *err) {
    usp_file_stamp stamp;
    if (usp_file_describe(r->opened->file, &stamp) == USP_FILE_REGULAR)
        USP_TRY(map_input(r, r->opened->file, err));
    USP_TRY(usp_feed_want(&r->input, USP_PERF_PIPE_HEADER_SIZE, err));
    USP_TRY(usp_perf_recognise(r->input.unread, &r->is_piped, err));
    if (r->is_piped) {
        usp_feed_advance(&r->input, USP_PERF_PIPE_HEADER_SIZE);
        return USP_OK;
    }
    if (!r->mapped) /* a file's build IDs come after its samples */
        USP_TRY(store_input(r, err));
    usp_perf_data_section data;
    USP_TRY(usp_perf_describe_file(&r->session->description, r->input.unread, &data, err));
    r->input = (usp_feed){.unread = data.bytes, .position = data.offset};
    r->is_cut_short = data.is_cut_short;
    return USP_OK;
}

static usp_status read_recording(reader *r, usp_error *err) {
    usp_error *cut = &r->shortfall->cut;
    usp_perf_session *session = r->session;
    USP_TRY(find_records(r, err));
    USP_TRY(take_all(r, err));
    bool has_content = session->samples.record_count > 0 || r->has_trace_bytes;
    if (r->is_cut_short || session->description.events.count == 0)
        usp_fail_at(cut, USP_E_MALFORMED, "record", r->end_position,
                    has_content ? "the recording is cut short; all before this is used"
                                : "the recording is cut short before its first sample");

    /* What could not be read must not pass for a profile in which nothing happened. */
    const usp_error *problem = session->damaged_count ? &session->first_damage : cut;
    if (has_content || problem->status == USP_OK)
        return USP_OK;
    return usp_fail_at(err, problem->status, problem->where, problem->offset, problem->why);
}

usp_status usp_perf_read(usp_perf_session *session, const char *name, usp_input *input,
                         const usp_perf_trace_taker *taker, usp_perf_shortfall *shortfall,
                         usp_error *err) {
    usp_context *context = session->processes.mapper.context;
    reader r = {.session = session,
                .name = name,
                .opened = input,
                .seeker.session = session,
                .shortfall = shortfall,
                .context = context,
                .expansion_left = FREE_EXPANSION,
                .taker = taker};
    r.input = (usp_feed){.allocator = context->allocator, .fill = fill_from_file, .state = &r};
    r.expanded = (usp_feed){.allocator = context->allocator, .fill = fill_from_zstd, .state = &r};
    *shortfall = (usp_perf_shortfall){0};
    usp_error unwanted;
    err = err ? err : &unwanted; /* the reasons for damage are kept even if the caller wants none */

    usp_pager_init(&r.pager);
    usp_status status = read_recording(&r, err);
    usp_pager_deinit(&r.pager);
    session->queue.count = session->samples.batch_count = 0; /* they point into what goes now */
    usp_feed_deinit(&r.input);
    usp_feed_deinit(&r.expanded);
    usp_expander_destroy(r.zstd);
    usp_mapped_file_release(r.mapped);
    return status;
}
