/* Tells a program in the kernel where a language's frames lie, so that it can copy them without
 * knowing the language. That program includes this file, so it is plain data.
 *
 * A runtime has a list of groups, such as interpreters, and each group a list of threads' states. A
 * state leads to its innermost frame, either directly or through a list of runs. A frame leads to
 * its caller and to its code, which has a name and a file. */
#ifndef USP_RUNTIME_COPY_PLAN_H
#define USP_RUNTIME_COPY_PLAN_H

#include <stdint.h>

enum {
    USP_MAX_COPIED_THREADS = 8,
    USP_LARGEST_COPIED_PIECE = 256,
};

/* The part of an object that is copied. */
typedef struct usp_copied_span {
    uint32_t start, size; /* multiples of 8; the size is at most USP_LARGEST_COPIED_PIECE */
} usp_copied_span;

/* A uint32_t here is the offset of a pointer in its object. */
typedef struct usp_copy_plan {
    uint64_t first_group_pointer; /* the address of the pointer to the first group */
    uint32_t group_next, group_thread;

    usp_copied_span thread;
    uint32_t thread_next, thread_frame;
    uint32_t thread_owner; /* the pthread_t of the thread that owns the state */

    usp_copied_span run; /* empty if a state leads directly to a frame */
    uint32_t run_frame, run_caller;

    usp_copied_span frame;
    uint32_t frame_caller;
    uint32_t frame_code; /* the two lowest bits of this pointer are tags */

    usp_copied_span code;
    uint32_t code_name, code_file;
} usp_copy_plan;

#endif
