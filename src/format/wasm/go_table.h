/* Go's pclntab in a WebAssembly module, where it lies unmarked among the data. */
#ifndef USP_FORMAT_WASM_GO_TABLE_H
#define USP_FORMAT_WASM_GO_TABLE_H

#include "format/golang/pclntab.h"
#include "format/wasm/go_code.h"
#include "format/wasm/image.h"

/* A zeroed table is one with no functions. */
typedef struct usp_go_wasm_table {
    usp_wasm_image image;
    usp_go_table pclntab;   /* has no functions if it was not found */
    unsigned entry_shift;   /* turns the table's entries into pcs */
    uint64_t function_data; /* the address that inline trees count from */
} usp_go_wasm_table;

bool usp_wasm_is_from_go(const usp_wasm *wasm);
/* As in "go1.21.13". Empty if the module does not say. */
usp_bytes usp_go_wasm_version(const usp_wasm *wasm);

/* Reads nothing of a module that is not Go's. False when memory runs out. */
bool usp_go_wasm_table_init(usp_go_wasm_table *table, const usp_wasm *wasm);
void usp_go_wasm_table_deinit(usp_go_wasm_table *table, const usp_allocator *allocator);

/* Finds the function that holds one of Go's pcs. */
bool usp_go_wasm_function(const usp_go_wasm_table *table, uint64_t pc, usp_go_function *function);
/* Empty if the function has no inlined calls. */
usp_bytes usp_go_wasm_inline_tree(const usp_go_wasm_table *table, const usp_go_function *function);

#endif
