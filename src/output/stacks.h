/* Writes a snapshot's named stacks. */
#ifndef USP_OUTPUT_STACKS_H
#define USP_OUTPUT_STACKS_H

#include "snapshot/stacks.h"

#include <stdio.h>

/* For people: the crash, the crashed thread first, then the modules whose symbols are wanting. */
void usp_write_stacks_text(FILE *out, const usp_stacks *stacks, bool is_coloured);
/* Only the crash and the crashed thread. */
void usp_write_crash_text(FILE *out, const usp_stacks *stacks, bool is_coloured);
/* The frames of one thread, and how they end. */
void usp_write_stack_text(FILE *out, const usp_stacks *stacks, const usp_named_stack *stack,
                          bool is_coloured);

/* One line, in rust-minidump's schema. */
void usp_write_stacks_json(FILE *out, const usp_stacks *stacks);

typedef struct usp_json_style {
    bool is_pretty;
    /* As minidump-stackwalk does, call a file that is cut short "OK", name a main module where
     * there is none, and give the URLs of downloads, which differ between a first run and the next.
     */
    bool is_stand_in;
    bool has_no_symbol_places; /* so minidump-stackwalk would call no module's symbols missing */
} usp_json_style;

void usp_write_styled_stacks_json(FILE *out, const usp_stacks *stacks, const usp_json_style *style);

/* The line that stands for an input that could not be used. */
void usp_write_stacks_failure_json(FILE *out, const char *path, const usp_error *err);

#endif
