#include "module/code_mode.h"

#include "base/sorted.h"
#include "module/module_symbols.h"

/* The segment that holds `offset`, addressed by offsets into the module. */
static usp_memory code_around(usp_module *module, uint64_t offset) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    const usp_segment *segment =
        binary ? usp_binary_segment_at(binary, binary->link_base + offset) : NULL;
    if (!segment)
        return (usp_memory){0};
    return (usp_memory){.window_address = segment->address - binary->link_base,
                        .window = segment->bytes.data,
                        .window_size = segment->bytes.size};
}

static usp_arm_mode mode_by_symbols(const usp_symbol_table *table, uint64_t offset) {
    size_t count = usp_vector_count_up_to(&table->mode_changes, offset);
    const usp_mode_change *change = count ? &table->mode_changes.items[count - 1] : NULL;
    usp_function_symbol function;
    /* Only a function's symbol has a Thumb bit; a label's has none. */
    bool has_function =
        usp_symbol_table_find(table, offset, &function) && function.rank != USP_RANK_LABEL;
    /* An object that was stripped before linking has left no mapping symbols of its own. */
    if (has_function && (!change || change->start < function.start))
        return function.is_thumb ? USP_ARM_MODE_THUMB : USP_ARM_MODE_ARM;
    return change ? change->mode : USP_ARM_MODE_UNKNOWN;
}

usp_arm_mode usp_module_code_mode(usp_module *module, uint64_t offset) {
    usp_memory code = code_around(module, offset);
    usp_arm_mode mode = usp_arm_mode_proved(&code, offset);
    const usp_symbol_table *table = usp_module_symbol_table(module);
    if (mode == USP_ARM_MODE_UNKNOWN && table)
        mode = mode_by_symbols(table, offset);
    return mode == USP_ARM_MODE_UNKNOWN ? usp_arm_mode_guessed(&code, offset) : mode;
}
