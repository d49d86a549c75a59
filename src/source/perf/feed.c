#include "source/perf/feed.h"

enum { CHUNK_SIZE = 2 * USP_FEED_LARGEST_WANT };

typedef struct usp_feed_chunk {
    struct usp_feed_chunk *newer;
    bool is_marked;
    uint64_t mark;
    uint8_t data[CHUNK_SIZE];
} chunk;

/* Moves the unread bytes to the start of a chunk, so that the record that they begin fits. */
static usp_status start_chunk(usp_feed *feed, usp_error *err) {
    chunk *next = feed->newest;
    if (!next || next->is_marked) {
        next = feed->spare ? feed->spare : usp_resize(feed->allocator, NULL, 1, sizeof *next);
        if (!next)
            return usp_fail_memory(err);
        if (feed->spare)
            feed->spare = next->newer;
        next->newer = NULL;
        next->is_marked = false;
        *(feed->newest ? &feed->newest->newer : &feed->oldest) = next;
        feed->newest = next;
        feed->held_bytes += CHUNK_SIZE;
    }
    if (feed->unread.size)
        memmove(next->data, feed->unread.data, feed->unread.size);
    feed->unread.data = next->data;
    return USP_OK;
}

usp_status usp_feed_want(usp_feed *feed, size_t size, usp_error *err) {
    if (!feed->fill || feed->unread.size >= size)
        return USP_OK;
    if (!feed->newest || (size_t)(feed->unread.data - feed->newest->data) + size > CHUNK_SIZE)
        USP_TRY(start_chunk(feed, err));
    for (size_t count = 1; count > 0 && feed->unread.size < size; feed->unread.size += count) {
        size_t used = (size_t)(feed->unread.data - feed->newest->data) + feed->unread.size;
        USP_TRY(feed->fill(feed->state, feed->newest->data + used, CHUNK_SIZE - used, &count, err));
    }
    return USP_OK;
}

usp_status usp_feed_skip(usp_feed *feed, uint64_t size, bool *is_whole, usp_error *err) {
    while (size > 0) {
        USP_TRY(usp_feed_want(feed, 1, err));
        size_t step = (size_t)usp_min(size, feed->unread.size);
        if (step == 0)
            break;
        usp_feed_advance(feed, step);
        size -= step;
    }
    *is_whole = size == 0;
    return USP_OK;
}

void usp_feed_mark(usp_feed *feed, uint64_t position) {
    if (feed->newest) {
        feed->newest->is_marked = true;
        feed->newest->mark = position;
    }
}

void usp_feed_release_before(usp_feed *feed, uint64_t position) {
    while (feed->oldest != feed->newest && feed->oldest->mark < position) {
        chunk *released = feed->oldest;
        feed->oldest = released->newer;
        released->newer = feed->spare;
        feed->spare = released;
        feed->held_bytes -= CHUNK_SIZE;
    }
}

static void free_chunks(const usp_allocator *allocator, chunk *first) {
    while (first) {
        chunk *newer = first->newer;
        usp_free(allocator, first);
        first = newer;
    }
}

void usp_feed_deinit(usp_feed *feed) {
    free_chunks(feed->allocator, feed->oldest);
    free_chunks(feed->allocator, feed->spare);
    *feed = (usp_feed){0};
}
