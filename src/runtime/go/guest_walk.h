/* Walks the goroutine that a WebAssembly guest is running. */
#ifndef USP_RUNTIME_GO_GUEST_WALK_H
#define USP_RUNTIME_GO_GUEST_WALK_H

#include "format/wasm/go_table.h"
#include "runtime/language_stack.h"

#include <unspool/guest.h>

/* The frames are at Go's own pcs. The stack's memo keeps the pc of each innermost instruction. */
usp_end usp_go_walk_guest(const usp_wasm *wasm, const usp_go_wasm_table *table,
                          const usp_guest_state *state, usp_language_stack *stack);

#endif
