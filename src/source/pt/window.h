/* Shows a stream a piece at a time. libipt needs its bytes in one block, and can start only at a
 * PSB packet, whereas perf cuts its chunks anywhere. So each piece is a copy that ends where a PSB
 * begins, or where the trace breaks off. */
#ifndef USP_SOURCE_PT_WINDOW_H
#define USP_SOURCE_PT_WINDOW_H

#include "source/pt/recording.h"

enum { USP_PT_PSB_SIZE = 16 };

/* Start one with its recording and stream set. */
typedef struct usp_pt_window {
    const usp_pt_recording *recording;
    const usp_pt_stream *stream;

    usp_bytes piece;   /* empty after the last */
    bool follows_loss; /* it does not go on from the piece before */
    uint64_t counter;  /* the time stamp counter, at about its time */

    size_t chunk, chunk_offset; /* of the first byte that is not copied yet */
    USP_VECTOR(uint8_t) buffer; /* the piece, and the start of the next */
} usp_pt_window;

/* False when memory runs out. */
bool usp_pt_window_advance(usp_pt_window *window);
void usp_pt_window_deinit(usp_pt_window *window);

static inline bool usp_pt_window_is_last(const usp_pt_window *window) {
    return window->chunk == window->stream->chunks.count &&
           window->piece.size == window->buffer.count;
}

/* The offset of the first PSB at or after `from`; the size of `bytes` if there is none. */
size_t usp_pt_find_psb(usp_bytes bytes, size_t from);

#endif
