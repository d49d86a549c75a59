/* ARM EHABI: turns the .ARM.exidx entry that covers an address into a rule, for ARM and Thumb
 * alike. The opcodes describe only the body of a function. Entries carry no length, so we end the
 * last one where its segment ends. */
#include "format/elf/exidx.h"
#include "unwind/query_binary.h"
#include "unwind/undo.h"

enum {
    WORD_SIZE = 4
};

static bool init_table(void *table, usp_module *module) {
    usp_section section;
    if (usp_binary_section(usp_module_file(module, USP_ROLE_CODE), ".ARM.exidx", &section, NULL) ==
        USP_OK)
        *(usp_exidx *)table = (usp_exidx){section.bytes, (uint32_t)section.address};
    return true;
}

static void undo_pop(usp_undo *undo, uint64_t mask) {
    usp_stack_place saved_sp = undo->sp;
    int64_t size = 0;
    for (uint64_t left = mask; left; left &= left - 1, size += WORD_SIZE) {
        if (usp_lowest_bit(left) == USP_ARM_SP)
            saved_sp.offset += size;
        else
            usp_undo_load(undo, usp_lowest_bit(left), size);
    }
    if (mask & usp_bit(USP_ARM_SP))
        usp_undo_load_sp(undo, saved_sp);
    else
        usp_undo_release(undo, size);
}

static usp_status run_opcodes(usp_bytes bytes, usp_table_entry *entry, usp_error *err) {
    usp_undo undo = usp_undo_start(&entry->rule, &usp_arch_arm);
    usp_cursor opcodes = usp_cursor_over("EHABI opcodes", bytes);
    usp_ehabi_step step;
    while (usp_ehabi_next_step(&opcodes, &step)) {
        switch (step.action) {
        case USP_EHABI_RELEASE:
            usp_undo_release(&undo, step.value);
            break;
        case USP_EHABI_POP:
            undo_pop(&undo, (uint64_t)step.value);
            break;
        case USP_EHABI_SET_SP:
            usp_undo_set_sp(&undo, (unsigned)step.value, 0);
            break;
        case USP_EHABI_REFUSE:
            entry->cannot_unwind = true;
            return USP_OK;
        }
    }
    USP_TRY(usp_cursor_check(&opcodes, err));
    /* Only the return from a signal handler restores every register. */
    if (undo.sp_is_loaded && entry->rule.described == (UINT16_MAX & ~usp_bit(USP_ARM_SP)))
        entry->rule.flags |= USP_RULE_SIGNAL_FRAME;
    entry->coverage = USP_COVERS_BODY;
    return usp_undo_finish(&undo, err);
}

/* An entry in .ARM.extab is never shared with the functions that follow, as an inline one may be.
 */
static bool ends_before(usp_module *module, uint64_t start, uint64_t address) {
    const usp_symbol_table *symbols = usp_module_symbol_table(module);
    usp_function_symbol function;
    return symbols && usp_symbol_table_find(symbols, start, &function) && !function.size_is_limit &&
           address - function.start >= function.size;
}

usp_status usp_ehabi_find(const usp_rule_query *query, usp_table_entry *entry, usp_error *err) {
    static const usp_index_type type = {sizeof(usp_exidx), init_table, NULL};
    const usp_binary *binary = usp_query_binary(query, USP_CPU_ARM, &usp_format_elf);
    if (!binary)
        return usp_fail(err, USP_E_MISSING, "no such table");
    const usp_exidx *table = usp_module_index(query->module, &type);
    if (!table)
        return usp_fail_memory(err);

    uint64_t offset = usp_query_address(query);
    const usp_segment *segment = usp_binary_segment_at(binary, binary->link_base + offset);
    usp_exidx_entry found;
    if (!segment || !usp_exidx_find(table, binary->link_base + offset, &found) ||
        found.start < segment->address ||
        (found.kind == USP_EXIDX_IN_EXTAB &&
         ends_before(query->module, found.start - binary->link_base, offset)))
        return usp_fail(err, USP_E_MISSING, "no EHABI entry covers the address");
    entry->start = found.start - binary->link_base;
    entry->end = usp_min(found.next_start, segment->address + segment->size) - binary->link_base;
    entry->may_span_functions = true;
    entry->coverage = USP_COVERS_NOTHING;
    entry->cannot_unwind = found.kind == USP_EXIDX_CANNOT_UNWIND;
    if (entry->cannot_unwind)
        return USP_OK;

    uint8_t opcodes[USP_EHABI_MAX_OPCODES];
    size_t size = 0;
    usp_bytes words = usp_binary_bytes_at(binary, found.words_address);
    if (found.kind == USP_EXIDX_INLINE)
        words = usp_bytes_clip(words, 0, WORD_SIZE);
    USP_TRY(usp_ehabi_read_opcodes(words, opcodes, &size, err));
    return run_opcodes((usp_bytes){opcodes, size}, entry, err);
}
