/* The pipeline from a processor trace to a named call tree of instructions and calls. Not
 * thread-safe. */
#ifndef USP_PROFILE_TRACER_H
#define USP_PROFILE_TRACER_H

#include "profile/profiler.h"
#include "source/pt/gap.h"
#include "source/pt/recording.h"

/* The profile's columns. A function's calls are in the stack that ends with it. */
enum {
    USP_TRACE_INSTRUCTIONS,
    USP_TRACE_CALLS,
    USP_TRACE_COLUMNS,
};

/* Why a stack lacks its outer frames: a usp_pt_gap came before it, or one of these. */
enum {
    USP_TRACE_STARTED_LATE = USP_PT_GAP_COUNT,
    USP_TRACE_SWITCHED_STACKS,
    USP_TRACE_TOO_DEEP,
    USP_TRACE_REASON_COUNT,
};

const char *usp_trace_reason_name(unsigned reason);

typedef struct usp_traced_profile {
    usp_profile profile;
    uint64_t instruction_count, call_count;
    uint64_t instructions_by_reason[USP_TRACE_REASON_COUNT]; /* USP_PT_NO_GAP for the complete */
    uint64_t gaps[USP_PT_GAP_COUNT];
    uint64_t lost_records;
} usp_traced_profile;

/* Plays back a recording that has been read. Deinitialise the result's profile even after a
 * failure; it borrows from the recording's session. */
usp_status usp_trace_profile(usp_pt_recording *recording, const usp_profiler_options *options,
                             usp_traced_profile *result, usp_error *err);

#endif
