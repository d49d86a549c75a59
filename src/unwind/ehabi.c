/* ARM EHABI: finds the .ARM.exidx entry that covers an address. Entries carry no length, so we end
 * the last one where its segment ends. */
#include "module/module_symbols.h"
#include "unwind/ehabi_rule.h"
#include "unwind/query_binary.h"

static bool init_table(void *table, usp_module *module) {
    usp_section section;
    if (usp_binary_section(usp_module_file(module, USP_ROLE_CODE), ".ARM.exidx", &section, NULL) ==
        USP_OK)
        *(usp_exidx *)table = (usp_exidx){section.bytes, (uint32_t)section.address};
    return true;
}

/* Whether the function at `start` ends before `address`, going by its symbol. An entry in
 * .ARM.extab describes one function, while an inline entry may serve those that follow too. */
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
    return usp_ehabi_translate(&found, usp_binary_bytes_at(binary, found.words_address), entry,
                               err);
}
