/* Writes a Breakpad symbol file. It knows no input format: it sweeps the module's code, and writes
 * down what the symbolizer and the unwinder say of each address.
 * Specification: Breakpad's docs/symbol_files.md. */
#ifndef USP_OUTPUT_SYM_H
#define USP_OUTPUT_SYM_H

#include "base/text.h"
#include "module/module.h"

#include <stdio.h>

typedef struct usp_sym_subject {
    usp_module *module;
    const usp_binary *file; /* the binary, or else the debug file */
    bool has_code;
    bool is_windows;
    uint64_t part_size; /* about how much code a thread takes at a time; it changes no record */
    char debug_id[USP_IDENTITY_TEXT_SIZE];
    char name[USP_PATH_SIZE];      /* for the MODULE record */
    char store_key[USP_PATH_SIZE]; /* where a store keeps the file: NAME/ID/FILE */
} usp_sym_subject;

typedef struct usp_sym_counts {
    size_t functions, lines, stack_records;
    bool is_code_too_large;     /* for its file, so the stack rules stop early */
    bool is_analysis_cut_short; /* so later code has only the rules of its tables */
} usp_sym_counts;

/* Borrows the module. */
usp_status usp_sym_subject_init(usp_sym_subject *subject, usp_module *module, usp_error *err);

usp_status usp_write_sym(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts,
                         usp_error *err);

/* The two halves of usp_write_sym. Each is false when memory runs out. */
bool usp_write_sym_names(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts);
bool usp_write_sym_stack(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts);

/* Whether the segment is executable, and overlaps no earlier one that is. */
bool usp_sym_sweeps_segment(const usp_binary *file, size_t index);

#endif
