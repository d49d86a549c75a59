/* A PE image's functions: names from its COFF symbols and exports, bounds from its function table.
 */
#include "base/text.h"
#include "format/pe/symbols.h"
#include "module/binary_pe.h"

static bool add_start(usp_symbol_table *table, const usp_pe_section *section, uint32_t rva,
                      const char *name, usp_symbol_rank rank) {
    return usp_symbol_table_add(table,
                                (usp_function_symbol){.start = rva,
                                                      .name = name,
                                                      .size = section->size - (rva - section->rva),
                                                      .rank = (uint8_t)rank,
                                                      .size_is_limit = true});
}

/* x86 spells a C function _name, _name@8 or @name@8, by its calling convention. */
static usp_bytes without_x86_decoration(usp_bytes name, bool has_prefix) {
    if (name.size < 2 || name.data[0] == '?')
        return name;
    size_t end = name.size;
    while (end > 1 && name.data[end - 1] >= '0' && name.data[end - 1] <= '9')
        end--;
    bool has_suffix = end > 2 && end < name.size && name.data[end - 1] == '@';
    if (has_suffix)
        name.size = end - 1;
    if ((has_prefix || has_suffix) && (name.data[0] == '_' || name.data[0] == '@'))
        return usp_bytes_clip(name, 1, UINT64_MAX);
    return name;
}

/* Borrows a name that the file terminates, and copies any other. A byte always follows it. */
static const char *as_string(usp_symbol_table *table, usp_bytes name) {
    return name.data[name.size] == '\0' ? (const char *)name.data
                                        : usp_arena_copy(&table->names, name.data, name.size);
}

/* Assembly has functions with no type. Sections and compilers' labels have symbols too. */
static bool is_function(const usp_coff_symbol *symbol) {
    if (symbol->name.size == 0)
        return false;
    return symbol->is_function || (symbol->name.data[0] != '.' && symbol->name.data[0] != '$' &&
                                   (symbol->storage_class == USP_COFF_EXTERNAL ||
                                    symbol->storage_class == USP_COFF_STATIC));
}

static usp_symbol_rank rank_of(const usp_coff_symbol *symbol) {
    if (!symbol->is_function)
        return USP_RANK_LABEL;
    return symbol->storage_class == USP_COFF_EXTERNAL ? USP_RANK_GLOBAL : USP_RANK_LOCAL;
}

static bool add_coff_symbols(const usp_pe *pe, usp_symbol_table *table) {
    usp_coff_symbol symbol;
    for (size_t position = 0; usp_coff_next_symbol(pe, &position, &symbol);) {
        if (symbol.section == 0 || symbol.section > pe->section_count || !is_function(&symbol))
            continue;
        usp_pe_section section = usp_pe_section_at(pe, symbol.section - 1U);
        if (!section.is_executable || symbol.value >= section.size)
            continue;
        const char *name =
            as_string(table, pe->cpu == USP_CPU_X86 ? without_x86_decoration(symbol.name, true)
                                                    : symbol.name);
        if (!name ||
            !add_start(table, &section, section.rva + symbol.value, name, rank_of(&symbol)))
            return false;
    }
    return true;
}

static bool add_export(const usp_pe *pe, usp_symbol_table *table, uint32_t rva, const char *name) {
    usp_pe_section section;
    if (!usp_pe_section_around(pe, rva, &section) || !section.is_executable)
        return true;
    if (name && pe->cpu == USP_CPU_X86 &&
        !(name = as_string(table, without_x86_decoration(usp_bytes_of_string(name), false))))
        return false;
    return add_start(table, &section, rva, name, USP_RANK_GLOBAL);
}

static bool add_exports(const usp_pe *pe, usp_symbol_table *table) {
    usp_pe_exports exports = usp_pe_find_exports(pe);
    /* One that has only an ordinal still ends the one before it. */
    for (size_t i = 0; i < exports.address_count; i++)
        if (!add_export(pe, table, usp_pe_export_address(&exports, i), NULL))
            return false;
    for (size_t i = 0; i < exports.name_count; i++) {
        size_t index = 0;
        const char *name = usp_pe_export_name(&exports, i, &index);
        if (name && name[0] && !add_export(pe, table, usp_pe_export_address(&exports, index), name))
            return false;
    }
    return true;
}

static bool add_bounds(const usp_pe_functions *functions, usp_symbol_table *table) {
    for (size_t i = 0; i < functions->count; i++) {
        usp_pe_function function = usp_pe_function_at(functions, i);
        usp_function_symbol bounds = {function.start, .size = function.end - function.start};
        if (function.start < function.end && !usp_symbol_table_add(table, bounds))
            return false;
    }
    return true;
}

bool usp_binary_pe_add_symbols(const usp_binary *binary, usp_symbol_table *table) {
    const usp_pe *pe = usp_binary_pe(binary);
    return add_coff_symbols(pe, table) && add_exports(pe, table) &&
           add_bounds(usp_binary_pe_functions(binary), table);
}
