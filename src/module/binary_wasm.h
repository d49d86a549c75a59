/* WebAssembly modules as binaries. Their addresses and offsets are DWARF's, which count from the
 * code section; the section's place in the file acts as the load address. */
#ifndef USP_MODULE_BINARY_WASM_H
#define USP_MODULE_BINARY_WASM_H

#include "format/wasm/wasm.h"
#include "module/module.h"

/* NULL if `binary` is NULL, or of another format. */
const usp_wasm *usp_binary_wasm(const usp_binary *binary);

static inline const usp_wasm *usp_module_wasm(usp_module *module) {
    return usp_binary_wasm(usp_module_file(module, USP_ROLE_CODE));
}

#endif
