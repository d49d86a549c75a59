/* Why a stretch of a thread's execution is missing from a trace. */
#ifndef USP_SOURCE_PT_GAP_H
#define USP_SOURCE_PT_GAP_H

typedef enum usp_pt_gap {
    USP_PT_NO_GAP,
    USP_PT_GAP_OVERFLOW, /* within the CPU */
    USP_PT_GAP_LOSS,     /* perf's buffer was full, or was only looked at now and then */
    USP_PT_GAP_DAMAGE,
    USP_PT_GAP_FILTER,
    USP_PT_GAP_NO_BINARY,
    USP_PT_GAP_GENERATED_CODE,
    USP_PT_GAP_NO_MAPPING,
    USP_PT_GAP_UNKNOWN_INSTRUCTION,
    USP_PT_GAP_COUNT,
} usp_pt_gap;

#endif
