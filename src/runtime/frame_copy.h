/* A language that keeps its frames on the heap can still be sampled without stopping its thread, if
 * the kernel copies those frames in the moment of the sample. This is what such a copy holds. */
#ifndef USP_RUNTIME_FRAME_COPY_H
#define USP_RUNTIME_FRAME_COPY_H

#include "machine/memory.h"
#include "runtime/copy_plan.h"

typedef struct usp_frame_copy {
    usp_memory copied;                        /* only what the kernel has copied */
    usp_memory copied_or_later;               /* the copy first, then the running process */
    uint64_t threads[USP_MAX_COPIED_THREADS]; /* the sampled thread's states */
    size_t thread_count;
    bool is_cut; /* there were more frames than are copied */
} usp_frame_copy;

#endif
