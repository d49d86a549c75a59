#include "source/perf/seeker.h"

enum {
    RECORDS_IN_A_ROW = 3,
    LOOKAHEAD = RECORDS_IN_A_ROW * USP_PERF_LARGEST_RECORD,
    KERNEL_RECORD_ALIGNMENT = 8,
    AUXTRACE_SIZE = 48,
    /* How many times of queued records may be compared, beyond one for each byte of input. */
    FREE_COMPARISONS = 1 << 24,
};

/* Whether `bytes` start with a whole record of a usual shape. */
static bool read_likely_record(usp_bytes bytes, usp_perf_record *record) {
    if (bytes.size < USP_PERF_RECORD_HEADER_SIZE)
        return false;
    *record = usp_perf_record_at(bytes.data);
    if (!usp_perf_record_is_possible(record) || record->bytes.size > bytes.size)
        return false;
    if (record->type >= USP_PERF_HEADER_ATTR)
        return record->misc == 0 || record->type == USP_PERF_HEADER_BUILD_ID;
    return record->bytes.size % KERNEL_RECORD_ALIGNMENT == 0 &&
           record->bytes.size > USP_PERF_RECORD_HEADER_SIZE &&
           usp_perf_record_mode(record) <= USP_PERF_MODE_GUEST_USER;
}

static bool starts_row_of_records(usp_bytes bytes) {
    for (size_t i = 0; i < RECORDS_IN_A_ROW && bytes.size > 0; i++) {
        usp_perf_record record;
        if (!read_likely_record(bytes, &record))
            return false;
        bytes = usp_bytes_clip(bytes, record.bytes.size, UINT64_MAX);
        uint64_t trailing = usp_perf_trailing_size(&record);
        if (trailing > bytes.size)
            return i > 0;
        bytes = usp_bytes_clip(bytes, trailing, UINT64_MAX);
    }
    return true;
}

/* Another CPU's records may be new though later ones have been read, so the queue is searched for
 * the very time. Once that has cost too much, only a time later than all others is new. */
static bool is_new_time(usp_perf_seeker *seeker, uint64_t time, uint64_t position) {
    const usp_perf_session *session = seeker->session;
    if (session->latest_time == 0 || time > session->latest_time)
        return true;
    if (time <= seeker->delivered_time || seeker->compared_times > FREE_COMPARISONS + position)
        return false;
    seeker->compared_times += session->queue.count;
    for (size_t i = 0; i < session->queue.count; i++)
        if (session->queue.items[i].time == time)
            return false;
    return true;
}

static bool is_new_kernel_record(usp_perf_seeker *seeker, const usp_perf_record *record,
                                 uint64_t position) {
    usp_perf_description *description = &seeker->session->description;
    size_t event = 0;
    if (!usp_perf_event_of(description, record, &event))
        return false;
    uint64_t time = 0;
    return !usp_perf_record_time(record, &description->events.items[event].attributes, &time) ||
           is_new_time(seeker, time, position);
}

/* Stray bytes can spell a header whose size happens to lead to real records, and all that lies
 * between would be lost. So a row may start only with a record that we use and can check
 * further. */
static bool is_at_new_record(usp_perf_seeker *seeker, const usp_feed *feed) {
    if (!starts_row_of_records(feed->unread))
        return false;
    usp_perf_record record = usp_perf_record_at(feed->unread.data);
    if (record.type <= USP_PERF_SWITCH_CPU_WIDE || record.type == USP_PERF_CALLCHAIN_DEFERRED)
        return is_new_kernel_record(seeker, &record, feed->position);
    switch (record.type) {
    case USP_PERF_FINISHED_ROUND:
        return record.bytes.size == USP_PERF_RECORD_HEADER_SIZE;
    case USP_PERF_AUXTRACE:
        return record.bytes.size == AUXTRACE_SIZE;
    case USP_PERF_COMPRESSED:
    case USP_PERF_COMPRESSED2:
        return true;
    default: /* perf describes the recording before the kernel writes to it */
        return record.type >= USP_PERF_HEADER_ATTR && seeker->session->latest_time == 0;
    }
}

usp_status usp_perf_seek_record(usp_perf_seeker *seeker, usp_feed *feed, bool *is_done,
                                usp_error *err) {
    USP_TRY(usp_feed_want(feed, USP_FEED_LARGEST_WANT, err));
    bool sees_end = feed->unread.size < USP_FEED_LARGEST_WANT;
    size_t places = sees_end ? feed->unread.size : USP_FEED_LARGEST_WANT - LOOKAHEAD - 1;
    for (; places > 0 && !is_at_new_record(seeker, feed); places--)
        usp_feed_advance(feed, 1);
    *is_done = places > 0 || sees_end;
    return USP_OK;
}
