/* Asks the symbolizer about all of one stretch of code, and merges its answers into the records of
 * a symbol file. One gatherer serves one thread, and owns all that it has gathered. */
#ifndef USP_OUTPUT_SYM_GATHERER_H
#define USP_OUTPUT_SYM_GATHERER_H

#include "base/interner.h"
#include "module/module.h"

/* Texts that the records refer to by number. They are as the sources have them, mangled or not. */
typedef enum usp_sym_table {
    USP_SYM_FILES,
    USP_SYM_ORIGINS,
    USP_SYM_TABLE_COUNT,
} usp_sym_table;

typedef struct usp_sym_line {
    uint64_t start, end;
    uint32_t file, line;
} usp_sym_line;

typedef struct usp_sym_inline {
    usp_sym_line call;
    uint32_t depth, origin;
} usp_sym_inline;

/* One contiguous piece of a function. */
typedef struct usp_sym_function {
    uint64_t start, end;
    uint64_t entry;
    const char *name;
    size_t line_count, inline_count; /* they follow those of the function before */
    bool is_folded;
} usp_sym_function;

/* The functions that start in a stretch of code. Its numbers are those of its gatherer's tables. */
typedef struct usp_sym_part {
    /* Gathering moves `start` past a function that begins before it, unless `is_exact`, and `end`
     * past the last function. Nothing reaches beyond `limit`. */
    uint64_t start, end, limit;
    bool is_exact;

    const usp_sym_function *functions;
    const usp_sym_line *lines;
    const usp_sym_inline *inlines;
    size_t function_count, line_count;
    struct {
        const uint32_t *items; /* in the order of first use */
        size_t count;
    } used[USP_SYM_TABLE_COUNT];
} usp_sym_part;

typedef struct usp_sym_gatherer usp_sym_gatherer;

/* Borrows the module. NULL when memory runs out. */
usp_sym_gatherer *usp_sym_gatherer_create(usp_module *module);
void usp_sym_gatherer_destroy(usp_sym_gatherer *gatherer);

/* False when memory runs out. */
bool usp_sym_gather(usp_sym_gatherer *gatherer, usp_sym_part *part);

const usp_interner *usp_sym_gatherer_table(const usp_sym_gatherer *gatherer, usp_sym_table table);

#endif
