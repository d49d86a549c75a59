/* Which language runtime a WebAssembly module holds, and where that keeps its tables. */
#ifndef USP_MODULE_WASM_RUNTIME_H
#define USP_MODULE_WASM_RUNTIME_H

#include "format/golang/pclntab.h"
#include "format/wasm/go_code.h"
#include "module/binary_wasm.h"

#include <unspool/symbol.h>

enum {
    USP_WASM_VERSION_SIZE = 64,
    USP_WASM_MAX_GO_INLINES = 64,
};

typedef enum usp_wasm_language {
    USP_WASM_PLAIN, /* C, C++, Rust and all else whose calls are the engine's */
    USP_WASM_GO,
    USP_WASM_PYTHON,
} usp_wasm_language;

typedef struct usp_wasm_runtime {
    usp_wasm_language language;
    bool is_known;                       /* its version is one whose stacks can be walked */
    char version[USP_WASM_VERSION_SIZE]; /* such as "Go 1.21.13"; "" for a plain module */
    unsigned minor_version;

    uint8_t *image; /* memory as it starts, from address 0; only for Go and Python */
    size_t image_size;

    usp_go_table go_table;   /* has no functions if it was not found */
    unsigned go_entry_shift; /* from the table's entries to pcs */
    uint64_t go_function_data;

    uint32_t python_runtime; /* the address of _PyRuntime, from __memory_base */
} usp_wasm_runtime;

/* False when memory runs out; deinitialise it even then. */
bool usp_wasm_runtime_init(usp_wasm_runtime *runtime, const usp_wasm *wasm);
void usp_wasm_runtime_deinit(usp_wasm_runtime *runtime, const usp_allocator *allocator);

/* Found on first use. That of a module of another format is plain. NULL when memory runs out. */
const usp_wasm_runtime *usp_module_wasm_runtime(usp_module *module);

/* The language whose stacks are walked: plain, unless the version is known. */
static inline usp_wasm_language usp_wasm_walked_language(const usp_wasm_runtime *runtime) {
    return runtime->is_known ? runtime->language : USP_WASM_PLAIN;
}

static inline usp_bytes usp_wasm_image_at(const usp_wasm_runtime *runtime, uint64_t address) {
    return usp_bytes_clip((usp_bytes){runtime->image, runtime->image_size}, address, UINT64_MAX);
}

/* These take Go's pcs. */

bool usp_wasm_go_function(const usp_wasm_runtime *runtime, uint64_t pc, usp_go_function *function);
/* The inlined calls, innermost first, then the function. Returns how many. */
size_t usp_wasm_go_calls(const usp_wasm_runtime *runtime, uint64_t pc,
                         usp_symbol calls[USP_WASM_MAX_GO_INLINES]);

#endif
