/* A stream of bytes, seen as whole records that stay in place until they are released: either a
 * mapping, or buffers that a callback fills. */
#ifndef USP_SOURCE_PERF_FEED_H
#define USP_SOURCE_PERF_FEED_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/error.h"

/* Gives a `*count` of 0 when it has nothing more, for now or for good. */
typedef usp_status usp_fill_fn(void *state, void *buffer, size_t capacity, size_t *count,
                               usp_error *err);

typedef struct usp_feed {
    usp_bytes unread;
    uint64_t position; /* of the first unread byte in the stream */

    /* Only for a feed that is filled. */
    const usp_allocator *allocator;
    usp_fill_fn *fill;
    void *state;
    struct usp_feed_chunk *oldest, *newest, *spare;
    size_t held_bytes;
} usp_feed;

enum { USP_FEED_LARGEST_WANT = 1 << 19 };

/* Tries to have `size` bytes unread, at most USP_FEED_LARGEST_WANT. If fewer are unread afterwards,
 * there are no more. */
usp_status usp_feed_want(usp_feed *feed, size_t size, usp_error *err);

/* At least `size` bytes must be unread. */
static inline void usp_feed_advance(usp_feed *feed, size_t size) {
    if (size == 0) /* an empty feed has no pointer to move */
        return;
    feed->unread.data += size;
    feed->unread.size -= size;
    feed->position += size;
}

/* Passes over any number of bytes. `*is_whole` says whether they were all there. */
usp_status usp_feed_skip(usp_feed *feed, uint64_t size, bool *is_whole, usp_error *err);

/* Marks the newest buffer as in use at `position`, a place in the caller's own input. The buffer is
 * kept until the caller releases a later position. Buffers that were never marked are reused at
 * once. */
void usp_feed_mark(usp_feed *feed, uint64_t position);
void usp_feed_release_before(usp_feed *feed, uint64_t position);

void usp_feed_deinit(usp_feed *feed);

#endif
