/* WebAssembly modules: their sections, and the lists that the rest of unspool needs from them.
 * Borrows the bytes. Specification: WebAssembly Core 3.0, "Binary Format".
 * Two kinds of offset are in use. Engines count from the start of the file; DWARF counts from the
 * contents of the code section, and so does every "address" here. */
#ifndef USP_FORMAT_WASM_WASM_H
#define USP_FORMAT_WASM_WASM_H

#include "base/vector.h"
#include "format/wasm/values.h"

enum {
    USP_WASM_HEADER_SIZE = 8,
    USP_WASM_PAGE_SIZE = 1 << 16,
    USP_WASM_I32 = 0x7f,
    USP_WASM_I64 = 0x7e,
    USP_WASM_FUNCTION_TYPE = 0x60,
};

#define USP_WASM_NONE UINT32_MAX

typedef enum usp_wasm_section_id {
    USP_WASM_CUSTOM,
    USP_WASM_TYPES,
    USP_WASM_IMPORTS,
    USP_WASM_FUNCTIONS,
    USP_WASM_TABLES,
    USP_WASM_MEMORIES,
    USP_WASM_GLOBALS,
    USP_WASM_EXPORTS,
    USP_WASM_START,
    USP_WASM_ELEMENTS,
    USP_WASM_CODE,
    USP_WASM_DATA,
    USP_WASM_DATA_COUNT,
    USP_WASM_TAGS,
    USP_WASM_SECTION_ID_COUNT,
} usp_wasm_section_id;

/* Of an import or an export. */
typedef enum usp_wasm_kind {
    USP_WASM_FUNCTION,
    USP_WASM_TABLE,
    USP_WASM_MEMORY,
    USP_WASM_GLOBAL,
    USP_WASM_TAG,
} usp_wasm_kind;

typedef struct usp_wasm_section {
    uint8_t id;
    usp_bytes name; /* of a custom one */
    usp_bytes contents;
    usp_bytes whole; /* with its header */
} usp_wasm_section;

typedef struct usp_wasm_type {
    uint32_t parameter_count, result_count;
    bool is_all_i32;
} usp_wasm_type;

typedef struct usp_wasm_function {
    uint64_t address; /* of its body, which starts with its locals; 0 for an import */
    usp_bytes body;
    usp_bytes name; /* its import's; or from the name section, or else its first export */
    uint32_t type;
} usp_wasm_function;

typedef struct usp_wasm_global {
    usp_bytes name;
    usp_bytes initialiser; /* empty for an import */
    uint8_t type;
    bool is_mutable;
    bool is_constant; /* its initial value is `value` */
    uint32_t value;
} usp_wasm_global;

typedef struct usp_wasm_export {
    usp_bytes name;
    uint8_t kind;
    uint32_t index;
} usp_wasm_export;

/* An active segment of the first memory. */
typedef struct usp_wasm_data {
    uint32_t address; /* from __memory_base, in a module that imports it */
    usp_bytes bytes;
} usp_wasm_data;

typedef struct usp_wasm_memory {
    bool is_imported, has_maximum;
    uint64_t pages;
} usp_wasm_memory;

typedef struct usp_wasm {
    const usp_allocator *allocator;
    usp_bytes bytes;
    uint64_t code_offset; /* in the file, of address 0 */
    usp_bytes code;

    USP_VECTOR(usp_wasm_section) sections;
    USP_VECTOR(usp_wasm_type) types;
    USP_VECTOR(usp_wasm_function) functions; /* the imports first */
    USP_VECTOR(usp_wasm_global) globals;
    USP_VECTOR(usp_wasm_export) exports;
    USP_VECTOR(usp_wasm_data) data;
    uint32_t imported_functions;
    uint32_t start; /* or USP_WASM_NONE */
    uint32_t memory_count;
    usp_wasm_memory memory; /* the first */

    const char *rare_feature; /* "threads", "memory64", "GC" and the like, or NULL */
    usp_error damage;         /* the first that was passed over; USP_OK if none */
} usp_wasm;

bool usp_wasm_recognise(usp_bytes bytes);

/* A damaged section costs only itself. Deinitialise `wasm` after a failure too. */
usp_status usp_wasm_init(usp_wasm *wasm, const usp_allocator *allocator, usp_bytes bytes,
                         usp_error *err);
void usp_wasm_deinit(usp_wasm *wasm);

static inline bool usp_wasm_name_is(usp_bytes name, const char *text) {
    return name.data && name.size == strlen(text) && usp_bytes_start_with(name, text, name.size);
}

/* Each is NULL, or USP_WASM_NONE, if there is none. */
const usp_wasm_section *usp_wasm_find_section(const usp_wasm *wasm, usp_wasm_section_id id);
const usp_wasm_section *usp_wasm_find_custom(const usp_wasm *wasm, const char *name);
uint32_t usp_wasm_find_export(const usp_wasm *wasm, usp_wasm_kind kind, const char *name);
uint32_t usp_wasm_find_global(const usp_wasm *wasm, const char *name);
uint32_t usp_wasm_function_at(const usp_wasm *wasm, uint64_t address);
const usp_wasm_type *usp_wasm_type_of(const usp_wasm *wasm, uint32_t function);

/* The version that the producers section gives for a language or tool; empty if none. */
usp_bytes usp_wasm_producer_version(const usp_wasm *wasm, const char *producer);

/* A cursor over a part of the file, with the file's offsets. */
usp_cursor usp_wasm_cursor(const usp_wasm *wasm, usp_bytes part);

#endif
