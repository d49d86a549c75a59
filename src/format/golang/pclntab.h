/* Go's pclntab: the table from which its runtime takes names, lines, inlined calls and frame sizes.
 * Stripping leaves it. This reader knows no file format, borrows the bytes and allocates nothing.
 * Specification: "Go 1.2 Runtime Symbol Information", and src/runtime/symtab.go for later versions.
 * From 1.18 on, addresses count from a start of text that the table need not hold. */
#ifndef USP_FORMAT_GOLANG_PCLNTAB_H
#define USP_FORMAT_GOLANG_PCLNTAB_H

#include "base/cursor.h"

/* Each is named after the first release that wrote it. */
typedef enum usp_go_version {
    USP_GO_1_2,
    USP_GO_1_16,
    USP_GO_1_18,
    USP_GO_1_20,
} usp_go_version;

typedef struct usp_go_table {
    usp_go_version version;
    bool big_endian;
    uint8_t word_size, pc_step;
    size_t function_count;
    uint64_t text_start;   /* as the header has it; the caller may know better */
    uint64_t names_offset; /* from the table's start */
    usp_bytes names, unit_files, files, pc_values, entries, functions;
} usp_go_table;

/* Whether `bytes` start as a table does. */
bool usp_go_table_recognise(usp_bytes bytes);
/* `bytes` may go on past the table's end. */
usp_status usp_go_table_init(usp_go_table *table, usp_bytes bytes, usp_error *err);

/* The start of a function, or with `function_count` the end of the last. */
uint64_t usp_go_entry_at(const usp_go_table *table, size_t index);
/* How many of the addresses that usp_go_entry_at gives are at or below `pc`. */
size_t usp_go_count_entries_up_to(const usp_go_table *table, uint64_t pc);

/* What a function records for each of its instructions. */
typedef enum usp_go_column {
    USP_GO_FRAME_SIZE, /* how far sp is below its value on entry */
    USP_GO_FILE,
    USP_GO_LINE,
    USP_GO_INLINED_CALL, /* an index into the inline tree */
    USP_GO_COLUMN_COUNT,
} usp_go_column;

typedef struct usp_go_function {
    uint64_t start, end; /* the end includes padding */
    const char *name;
    uint32_t columns[USP_GO_COLUMN_COUNT]; /* 0 where it has none */
    uint32_t unit;
    bool writes_sp; /* in ways that its frame sizes do not show; known from 1.17 on */
    bool has_inline_tree;
    uint64_t inline_tree; /* an address; from 1.18 on, an offset from the module's function data */
} usp_go_function;

/* False if the record is damaged. */
bool usp_go_function_at(const usp_go_table *table, size_t index, usp_go_function *function);

/* A column's value at `pc`; negative where there is none. Lowers `*until`, if given, to where the
 * value may next change. */
int32_t usp_go_value_at(const usp_go_table *table, const usp_go_function *function,
                        usp_go_column column, uint64_t pc, uint64_t *until);

/* Takes a value of USP_GO_FILE. NULL if there is no such file. */
const char *usp_go_file_name(const usp_go_table *table, const usp_go_function *function,
                             int32_t file);

typedef struct usp_go_inlined_call {
    const char *name;
    uint64_t caller_pc; /* an instruction that has the call site's file, line and caller */
} usp_go_inlined_call;

/* Takes a value of USP_GO_INLINED_CALL, and the bytes at the function's `inline_tree`. */
bool usp_go_inlined_call_at(const usp_go_table *table, const usp_go_function *function,
                            usp_bytes tree, int32_t index, usp_go_inlined_call *call);

/* From 1.18 on, the runtime's `moduledata` has what the table lacks. These are indexes of its
 * words. */
enum {
    USP_GO_MODULE_TABLE = 0,
    USP_GO_MODULE_NAMES = 1,
    USP_GO_MODULE_ENTRY_COUNT = 17, /* and again in the next */
    USP_GO_MODULE_TEXT = 22,
};

static inline size_t usp_go_module_function_data_word(const usp_go_table *table) {
    return table->version == USP_GO_1_18 ? 38 : 40;
}

/* The offset of the first place in `data`, from `from` on, that has the lengths that this table's
 * moduledata must have; SIZE_MAX if none. Its pointers are left for the caller to check, since
 * only the file's format says how they are stored. */
size_t usp_go_find_module_data(const usp_go_table *table, usp_bytes data, size_t from);

#endif
