/* Windows x86 frame records as rules, whether a PDB or a Breakpad file holds them. */
#ifndef USP_UNWIND_X86_FRAMES_H
#define USP_UNWIND_X86_FRAMES_H

#include "format/x86_frame.h"
#include "unwind/table.h"

/* The first member of each item in the sorted arrays that usp_x86_frame_find searches. */
typedef struct usp_x86_frame_range {
    uint64_t start, end;
} usp_x86_frame_range;

typedef struct usp_x86_frame_match {
    size_t index;
    usp_x86_frame_range function; /* the range of the outermost record around it */
} usp_x86_frame_match;

/* Records nest: each starts where the frame changes, and runs on to near its function's end. Finds
 * the one with the latest start that holds `address`. */
bool usp_x86_frame_find(const void *items, size_t count, size_t item_size, uint64_t address,
                        usp_x86_frame_match *match);

usp_status usp_x86_frame_translate(const usp_rule_query *query, const usp_x86_frame *frame,
                                   usp_x86_frame_range function, usp_table_entry *entry,
                                   usp_error *err);

#endif
