/* What passes between the frame copier and its program in the kernel. */
#ifndef USP_SOURCE_PERF_LINUX_BPF_PROTOCOL_H
#define USP_SOURCE_PERF_LINUX_BPF_PROTOCOL_H

#include "runtime/copy_plan.h"

/* Stands for a program as it was started. Unlike a pid, it passes to forks, whose frames are thus
 * copied from their first moment. It ends with execve, and is the same in every pid namespace. */
typedef struct usp_program_key {
    uint64_t start_code, end_code, start_stack; /* as in /proc/PID/stat */
} usp_program_key;

enum { USP_MAX_COPIED_FRAMES = 2048, USP_COPY_CHUNK_SIZE = 8192 };

enum {
    USP_CHUNK_IS_LAST = 1 << 0,
    USP_CHUNK_IS_CUT = 1 << 1, /* the thread has more frames than were copied */
};

/* A copy comes in chunks. Each is this header and then pieces. */
typedef struct usp_chunk_header {
    uint64_t start_time, end_time; /* of the copy so far, on the kernel's CLOCK_MONOTONIC */
    uint32_t processor;
    uint16_t number; /* from 0 */
    uint16_t flags;
} usp_chunk_header;

/* The bytes follow. Their number is a multiple of 8. */
typedef struct usp_piece_header {
    uint64_t address;
    uint32_t size;
    uint32_t is_thread; /* the piece starts with the language's state for the sampled thread */
} usp_piece_header;

#endif
