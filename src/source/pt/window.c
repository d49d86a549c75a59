#include "source/pt/window.h"

enum {
    LEAST_PIECE = 32 << 10,
    COPY_STEP = 8 << 10,
    LARGEST_PIECE = 128 << 20, /* twice the longest period that a CPU can be given for PSBs */
    DROP_STEP = 256 << 10,
    PSB_UNIT = 2,
};

static const uint8_t psb[USP_PT_PSB_SIZE] = {0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
                                             0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82};

static bool is_psb(usp_bytes bytes, size_t at) {
    return usp_bytes_start_with(usp_bytes_clip(bytes, at, sizeof psb), psb, sizeof psb);
}

/* The packet before a PSB may end in the same two bytes, so the PSB is the last match of a run. */
size_t usp_pt_find_psb(usp_bytes bytes, size_t from) {
    for (size_t at = from; at < bytes.size; at++) {
        if (bytes.data[at] != psb[0] || !is_psb(bytes, at))
            continue;
        while (is_psb(bytes, at + PSB_UNIT))
            at += PSB_UNIT;
        return at;
    }
    return bytes.size;
}

static bool is_at_loss(const usp_pt_window *window) {
    return window->chunk < window->stream->chunks.count && window->chunk_offset == 0 &&
           window->stream->chunks.items[window->chunk].follows_loss;
}

/* Reading maps the pages around those that are read, so some earlier pages are dropped again
 * too. */
static void drop_behind(const usp_pt_window *window, const uint8_t *position) {
    const usp_mapped_file *file = window->recording->file;
    size_t end = (size_t)(position - file->bytes.data);
    size_t size = (size_t)usp_min(end, 2 * (uint64_t)DROP_STEP);
    usp_mapped_file_drop_pages(file, usp_bytes_clip(file->bytes, end - size, size));
}

static bool copy_more(usp_pt_window *window) {
    const usp_pt_chunk *chunk = &window->stream->chunks.items[window->chunk];
    usp_bytes part = usp_bytes_clip(chunk->bytes, window->chunk_offset, COPY_STEP);
    const usp_allocator *allocator = usp_pt_recording_allocator(window->recording);
    if (!usp_vector_append(allocator, &window->buffer, part.data, part.size))
        return false;
    window->counter = chunk->counter;
    window->chunk_offset += part.size;
    bool is_used_up = window->chunk_offset == chunk->bytes.size;
    if (part.size && (is_used_up || window->chunk_offset % DROP_STEP == 0))
        drop_behind(window, part.data + part.size);
    if (is_used_up) {
        window->chunk++;
        window->chunk_offset = 0;
    }
    return true;
}

bool usp_pt_window_advance(usp_pt_window *window) {
    window->buffer.count -= window->piece.size;
    if (window->buffer.count)
        memmove(window->buffer.items, window->buffer.items + window->piece.size,
                window->buffer.count);
    window->follows_loss = false;
    window->piece = (usp_bytes){window->buffer.items, window->buffer.count};
    for (size_t from = LEAST_PIECE;
         window->chunk < window->stream->chunks.count && window->buffer.count < LARGEST_PIECE;) {
        if (is_at_loss(window) && window->buffer.count)
            break;
        window->follows_loss |= is_at_loss(window);
        if (!copy_more(window))
            return false;
        window->piece = (usp_bytes){window->buffer.items, window->buffer.count};
        const size_t margin = USP_PT_PSB_SIZE + PSB_UNIT;
        size_t end = usp_pt_find_psb(window->piece, from);
        if (end + margin <= window->piece.size) {
            window->piece.size = end;
            break;
        }
        from = (size_t)usp_max(from + margin, window->piece.size) - margin;
    }
    return true;
}

void usp_pt_window_deinit(usp_pt_window *window) {
    usp_vector_deinit(usp_pt_recording_allocator(window->recording), &window->buffer);
}
