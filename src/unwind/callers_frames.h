/* Fills a client's array of frames. A client that was built against older headers has a shorter
 * usp_frame than ours, and gets the fields that it knows. Async-signal-safe. */
#ifndef USP_UNWIND_CALLERS_FRAMES_H
#define USP_UNWIND_CALLERS_FRAMES_H

#include <string.h>
#include <unspool/walk.h>

/* The sizes in the first release. Every client has these fields; test the stride or the walk's
 * `size` before touching a later field. */
enum {
    USP_OLDEST_FRAME_SIZE = offsetof(usp_frame, flags) + sizeof(uint32_t),
    USP_OLDEST_WALK_SIZE = offsetof(usp_walk, reserved) + sizeof(uint32_t),
};

static inline bool usp_frame_stride_is_valid(size_t stride) {
    return stride >= USP_OLDEST_FRAME_SIZE && stride % _Alignof(usp_frame) == 0;
}

static inline void usp_frame_store(void *slot, size_t stride, usp_frame frame) {
    if (sizeof frame == USP_OLDEST_FRAME_SIZE || stride >= sizeof frame)
        *(usp_frame *)slot = frame;
    else
        memcpy(slot, &frame, stride);
}

/* NULL unless the client asks for each frame's registers. */
static inline usp_registers *usp_walk_frame_registers(const usp_walk *walk) {
    bool has_field = walk->size >= offsetof(usp_walk, frame_registers) + sizeof(void *);
    return has_field ? walk->frame_registers : NULL;
}

#endif
