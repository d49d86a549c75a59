/* The shape of the functions that Go compiles to WebAssembly. Each takes a "step" at which to
 * resume, and dispatches on it with a br_table over nested blocks, whose ends divide the code into
 * parts. A jump sets local 0 and goes back to the table. Go's pc is (0x1000 + the function's number
 * among those defined) << 16 | step. Source: Go's cmd/internal/obj/wasm. */
#ifndef USP_FORMAT_WASM_GO_CODE_H
#define USP_FORMAT_WASM_GO_CODE_H

#include "format/wasm/code.h"
#include "format/wasm/wasm.h"

enum {
    USP_GO_WASM_FIRST_FUNCTION = 0x1000,
    USP_GO_WASM_STEP_BITS = 16,
    USP_GO_WASM_SP_GLOBAL = 0,
    USP_GO_WASM_G_GLOBAL = 2,
    USP_GO_WASM_WORD_SIZE = 8,
};

/* Follows one function's instructions. Start it zeroed. */
typedef struct usp_go_parts {
    uint32_t depth;
    uint32_t part;       /* that the latest instruction is in */
    uint32_t part_depth; /* of that part's own code; 0 before the table */
    uint32_t step_count; /* that lead to this part or an earlier one */
    usp_cursor table;    /* at the next step's entry */
} usp_go_parts;

/* `c` is what the instruction was decoded from. */
void usp_go_parts_advance(usp_go_parts *parts, const usp_cursor *c,
                          const usp_wasm_instruction *instruction);

static inline uint64_t usp_go_wasm_entry(const usp_wasm *wasm, uint32_t function) {
    return (uint64_t)(USP_GO_WASM_FIRST_FUNCTION + function - wasm->imported_functions)
           << USP_GO_WASM_STEP_BITS;
}

/* Go's pc for an address: exact at a call, and elsewhere the last of its part. 0 if none. */
uint64_t usp_go_wasm_pc_at(const usp_wasm *wasm, uint64_t address);

#endif
