/* Traces: one thread's stack with its names, as frames and as text. self.h makes them of this
 * process, and stacks.h of a snapshot's threads. */
#ifndef UNSPOOL_TRACE_H
#define UNSPOOL_TRACE_H

#include <unspool/walk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A trace owns all that it refers to, so it may outlive the context that made it, though not the
 * context's allocator. It never changes, so any number of threads may use it at once. All that the
 * calls below return is borrowed from it. */
typedef struct usp_trace usp_trace;

USP_API void usp_trace_destroy(usp_trace *trace);

enum {
    USP_TRACE_INLINED = 1 << 0,     /* the compiler put this call into the next one */
    USP_TRACE_INTERPRETED = 1 << 1, /* an interpreter runs this call, so it has no pc or module */
    USP_TRACE_MISSING = 1 << 2,     /* stands for calls that are left out, or could not be read */
    USP_TRACE_DOUBTFUL = 1 << 3,    /* the frame follows from a guess, or may not be in code */
    USP_TRACE_AMBIGUOUS = 1 << 4,   /* the linker folded several functions into this one */
    USP_TRACE_BLAMED = 1 << 5,      /* the snapshot's signature names this call first */
};

/* One call. What is not known is NULL or 0. Text is as the input has it, and may be anything. */
typedef struct usp_trace_frame {
    const char *function, *file;
    uint32_t line, column;
    const char *language; /* such as "Python"; NULL for native code */
    const char *module_path;
    uint64_t module_offset; /* of the frame's pc, or USP_NO_OFFSET */
    /* The machine's frame that holds the call; NULL if it is interpreted or missing. Its pc is 0
     * where a report gives only the offset, and its sp is 0 where that is not known. */
    const usp_frame *frame;
    uint64_t frame_index;           /* which the calls of one frame share */
    const usp_registers *registers; /* of that frame; NULL unless they were asked for */
    uint32_t flags;
} usp_trace_frame;

/* The calls come innermost first. The frame is NULL past the last. */
USP_API size_t usp_trace_frame_count(const usp_trace *trace);
USP_API const usp_trace_frame *usp_trace_frame_at(const usp_trace *trace, size_t index);

/* Why there are no more frames. */
USP_API usp_end usp_trace_end_reason(const usp_trace *trace);

/* One line for each problem with the trace's modules; NULL past the last. */
USP_API const char *usp_trace_warning(const usp_trace *trace, size_t index);

/* The trace for people, in UTF-8 without control characters but for the ends of its lines. A trace
 * of this process quotes each line of source that can be read. */
USP_API usp_status usp_trace_text(const usp_trace *trace, const char **text, usp_error *err);

#ifdef __cplusplus
}
#endif

#endif
