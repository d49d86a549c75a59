/* A stream of unspool's own: the frames that the dump's writer found while all of the process's
 * files were at hand. A reader that lacks a system library can cross its frames by these.
 *
 * USP_MINIDUMP_WALKS is a 32-bit count, and then an entry for some threads, in the thread list's
 * order: the thread's id, 1 if the walk reached the root, and the size and offset of its frames,
 * each of 32 bits. A frame is a pc and an sp of 64 bits, then a usp_method and USP_FRAME_ flags of
 * 16 bits. The low half of the stream's type is its version. */
#ifndef USP_FORMAT_MINIDUMP_WALK_H
#define USP_FORMAT_MINIDUMP_WALK_H

#include "base/cursor.h"

#include <unspool/walk.h>

enum {
    USP_MINIDUMP_WALK_SIZE = 16,
    USP_MINIDUMP_FRAME_SIZE = 20,
    USP_MINIDUMP_MAX_FRAMES = 1024, /* that are written for a thread */
};

typedef struct usp_minidump_walk {
    uint32_t thread_id;
    bool reaches_root;
    usp_bytes frames;
} usp_minidump_walk;

static inline size_t usp_minidump_frame_count(const usp_minidump_walk *walk) {
    return walk->frames.size / USP_MINIDUMP_FRAME_SIZE;
}

/* A method that a writer would not record reads as a guess. */
static inline usp_frame usp_minidump_frame_at(const usp_minidump_walk *walk, size_t index) {
    usp_cursor c = usp_cursor_at("a walk", walk->frames, index * USP_MINIDUMP_FRAME_SIZE);
    usp_frame frame = {.pc = usp_cursor_u64(&c)};
    frame.sp = usp_cursor_u64(&c);
    uint16_t method = usp_cursor_u16(&c);
    bool is_known = method >= USP_METHOD_TABLE && method <= USP_METHOD_FRAME_POINTER;
    frame.method = is_known ? (usp_method)method : USP_METHOD_SCAN;
    frame.flags = usp_cursor_u16(&c);
    return frame;
}

#endif
