#include "format/wasm/go_code.h"

static void take_steps(usp_go_parts *parts) {
    while (usp_cursor_remaining(&parts->table)) {
        usp_cursor next = parts->table;
        if (usp_wasm_take_u32(&next) > parts->part)
            return;
        parts->table = next;
        parts->step_count++;
    }
}

void usp_go_parts_advance(usp_go_parts *parts, const usp_cursor *c,
                          const usp_wasm_instruction *instruction) {
    if (usp_wasm_opens_block(instruction->opcode)) {
        parts->depth++;
    } else if (instruction->opcode == USP_WASM_BR_TABLE && !parts->table.data) {
        parts->table =
            usp_cursor_at(c->name, (usp_bytes){c->data, c->pos}, instruction->position + 1);
        usp_wasm_take_count(&parts->table);
        parts->part_depth = parts->depth - 1; /* the table has a block of its own */
        take_steps(parts);
    } else if (usp_wasm_closes_block(instruction->opcode) && --parts->depth < parts->part_depth) {
        parts->part++;
        parts->part_depth = parts->depth;
        take_steps(parts);
    }
}

/* Before each call, Go stores the pc to return to. */
uint64_t usp_go_wasm_pc_at(const usp_wasm *wasm, uint64_t address) {
    uint32_t function = usp_wasm_function_at(wasm, address);
    if (function == USP_WASM_NONE)
        return 0;
    uint64_t entry = usp_go_wasm_entry(wasm, function);
    usp_cursor c = usp_wasm_cursor(wasm, wasm->functions.items[function].body);
    usp_wasm_take_locals(&c);
    usp_go_parts parts = {0};
    usp_wasm_instruction previous = {0};
    uint64_t return_pc = 0;
    for (usp_wasm_instruction i; c.pos <= wasm->code_offset + address && usp_wasm_decode(&c, &i);
         previous = i) {
        usp_go_parts_advance(&parts, &c, &i);
        if (usp_wasm_is_call(previous.opcode))
            return_pc = 0;
        if (i.opcode == USP_WASM_I64_STORE && previous.opcode == USP_WASM_I64_CONST &&
            (uint64_t)previous.operand - entry - 1 < usp_bit(USP_GO_WASM_STEP_BITS))
            return_pc = (uint64_t)previous.operand;
    }
    if (return_pc)
        return return_pc - 1;
    return entry + (parts.step_count ? (uint16_t)(parts.step_count - 1) : 0);
}
