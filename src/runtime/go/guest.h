/* Go, compiled to WebAssembly. */
#ifndef USP_RUNTIME_GO_GUEST_H
#define USP_RUNTIME_GO_GUEST_H

#include "format/wasm/go_table.h"
#include "runtime/runtime.h"

/* For the rewriter, which adapts to the shape of Go's code. NULL if `runtime` is NULL, or is not
 * that of a Go guest. */
const usp_go_wasm_table *usp_go_guest_table(const usp_runtime *runtime);

#endif
