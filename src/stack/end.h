/* Every reason why a stack ends. The walker's reasons are the public usp_end. The others belong to
 * sources of samples, and start far above those, so that the public list can grow. */
#ifndef USP_STACK_END_H
#define USP_STACK_END_H

#include <unspool/walk.h>

/* A usp_end, or one of the values below. */
typedef unsigned usp_stack_end;

enum {
    USP_FIRST_PRIVATE_END = 64,

    /* Only the Unix side's stack was copied. */
    USP_END_WINE_SYSTEM_CALL = USP_FIRST_PRIVATE_END,
    USP_END_OF_CHAIN,    /* the kernel followed frame pointers as far as they went */
    USP_END_OF_BRANCHES, /* the CPU remembers only its latest calls */
    USP_END_NOT_RECORDED,
    USP_END_LANGUAGE_FRAME, /* a runtime's memory did not prove what the frame was */
    USP_END_WAIT_ENDED,     /* the thread had gone on by the time that its stack was read */

    /* A processor trace knows only the calls that it has seen, so a gap hides the outer frames. */
    USP_END_TRACE_OVERFLOWED, /* within the CPU */
    USP_END_TRACE_LOST,       /* perf's buffer was full, or was only looked at now and then */
    USP_END_TRACE_DAMAGED,
    USP_END_TRACE_FILTERED,
    USP_END_TRACE_NO_BINARY,
    USP_END_TRACE_GENERATED_CODE,
    USP_END_TRACE_NO_MAPPING,
    USP_END_TRACE_UNKNOWN_INSTRUCTION,
    USP_END_TRACE_STARTED_LATE,
    USP_END_TRACE_SWITCHED_STACKS,

    USP_STACK_END_LIMIT,
};

/* Static text, such as "frame pointers ran out". */
const char *usp_stack_end_name(usp_stack_end end);

#endif
