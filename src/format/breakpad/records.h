/* The records of a Breakpad symbol file, one to a line. Specification: Breakpad's
 * docs/symbol_files.md. Each parser takes what follows the record's keyword, is false if that is
 * malformed, and borrows from it: no text here is terminated. */
#ifndef USP_FORMAT_BREAKPAD_RECORDS_H
#define USP_FORMAT_BREAKPAD_RECORDS_H

#include "base/text.h"
#include "format/x86_frame.h"

typedef enum usp_sym_kind {
    USP_SYM_OTHER, /* a line record, a blank line, or a kind that we do not know */
    USP_SYM_MODULE,
    USP_SYM_CODE_ID,
    USP_SYM_FILE,
    USP_SYM_ORIGIN,
    USP_SYM_FUNC,
    USP_SYM_PUBLIC,
    USP_SYM_INLINE,
    USP_SYM_CFI_INIT,
    USP_SYM_CFI,
    USP_SYM_WIN,
} usp_sym_kind;

/* Takes the keyword off `line`, if it has one that we know. */
usp_sym_kind usp_sym_take_kind(usp_bytes *line);

/* Each takes one number off `fields`. */
bool usp_sym_take_hex(usp_bytes *fields, uint64_t *value);
bool usp_sym_take_decimal(usp_bytes *fields, uint32_t *value);
/* Two numbers, an address and a size, whose sum does not wrap. */
bool usp_sym_take_range(usp_bytes *fields, uint64_t *start, uint64_t *end);

/* FUNC, or PUBLIC, which has no end. */
typedef struct usp_sym_function {
    uint64_t start, end;
    uint32_t parameter_size;
    bool is_folded;
    usp_bytes name; /* may be empty */
} usp_sym_function;

bool usp_sym_parse_function(usp_sym_kind kind, usp_bytes fields, usp_sym_function *function);

typedef struct usp_sym_line {
    uint64_t start, end;
    uint32_t line, file;
} usp_sym_line;

bool usp_sym_parse_line(usp_bytes fields, usp_sym_line *line);

/* The older layout has no call file, and puts a file in each INLINE_ORIGIN instead. */
typedef struct usp_sym_inline {
    uint32_t depth, call_line, call_file, origin;
    bool has_call_file;
    usp_bytes ranges; /* for usp_sym_take_range */
} usp_sym_inline;

bool usp_sym_parse_inline(usp_bytes fields, usp_sym_inline *call);

bool usp_sym_parse_win(usp_bytes fields, usp_x86_frame *frame);

#endif
