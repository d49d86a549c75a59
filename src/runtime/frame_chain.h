/* Says where a thread's language frames lie and which words identify them. With this, code in the
 * thread itself can tell that its frames are ones that have been read before, without knowing the
 * language. It is plain data, so it can be handed to another process. */
#ifndef USP_RUNTIME_FRAME_CHAIN_H
#define USP_RUNTIME_FRAME_CHAIN_H

#include <stdint.h>

enum { USP_MAX_CHAIN_HOPS = 2, USP_MAX_CHAIN_READS = 10 };

/* One value that helps to identify a frame. */
typedef struct usp_chain_read {
    uint16_t offset;
    /* What `offset` counts from: 0 is the frame, and N the pointer that read N - 1 gave, without
     * the tags in its two lowest bits. */
    uint8_t base;
    uint8_t size; /* 1, 4 or 8 */
    /* If this is not 0, a value as large or larger marks a frame that is not shown. The rest of
     * such a frame is not read. */
    uint32_t limit;
} usp_chain_read;

typedef struct usp_frame_chain {
    uint64_t root;         /* the thread's state; 0 if none is known */
    uint32_t owner_offset; /* where the state keeps its thread's pthread_t */
    uint32_t hop_count;
    uint32_t hops[USP_MAX_CHAIN_HOPS]; /* offsets that lead from `root` to the top frame */
    uint32_t caller_offset;            /* in a frame */
    uint32_t read_count;
    usp_chain_read reads[USP_MAX_CHAIN_READS];
} usp_frame_chain;

#endif
