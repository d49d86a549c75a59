/* A PE image's functions: names from its COFF symbols and exports, bounds from its function table.
 */
#include "base/allowance.h"
#include "base/text.h"
#include "format/pe/decoration.h"
#include "format/pe/symbols.h"
#include "format/pe/x64_unwind.h"
#include "machine/instruction.h"
#include "module/binary_pe.h"

enum {
    SHORT_JUMP_SIZE = 2, /* on x86; linkers leave no such jump between functions */
    MAX_DECODING_PASSES = 4,
};

static usp_function_symbol start_in(const usp_pe_section *section, uint32_t rva, const char *name,
                                    usp_symbol_rank rank) {
    return (usp_function_symbol){.start = rva,
                                 .name = name,
                                 .size = section->size - (rva - section->rva),
                                 .rank = (uint8_t)rank,
                                 .size_is_limit = true};
}

/* Borrows a name that the file terminates, and copies any other. The byte after the name can always
 * be read. */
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

/* Adds all of the symbols or none: they have no sizes, so each would also name the code of those
 * that were left out. */
static bool add_coff_symbols(const usp_pe *pe, usp_symbol_table *table) {
    size_t first = table->symbols.count;
    usp_allowance names = usp_allowance_for(pe->bytes.size);
    usp_coff_symbol symbol;
    for (size_t position = 0; usp_coff_next_symbol(pe, &position, &symbol);) {
        usp_allowance_spend(&names, symbol.name.size);
        if (usp_allowance_is_spent(&names)) {
            table->symbols.count = first;
            break;
        }
        if (symbol.section == 0 || symbol.section > pe->section_count || !is_function(&symbol))
            continue;
        usp_pe_section section = usp_pe_section_at(pe, symbol.section - 1U);
        if (!section.is_executable || symbol.value >= section.size)
            continue;
        const char *name = as_string(
            table, pe->cpu == USP_CPU_X86 ? usp_pe_undecorate_x86(symbol.name, true) : symbol.name);
        if (!name || !usp_symbol_table_add(table, start_in(&section, section.rva + symbol.value,
                                                           name, rank_of(&symbol))))
            return false;
    }
    return true;
}

typedef struct export_reader {
    const usp_pe *pe;
    const usp_pe_functions *functions;
    usp_symbol_table *table;
    uint64_t decoding_budget; /* in bytes, so that exports that overlap cost no more than others */
} export_reader;

/* Decodes until an instruction ends the flow and no branch so far has led past it. This errs on
 * the short side: a long jump may be a tail call, so it is not followed. */
static uint32_t measure_code(export_reader *reader, const usp_arch *arch, usp_bytes bytes) {
    usp_memory code = {.window = bytes.data, .window_size = bytes.size};
    uint64_t end = 0;
    uint64_t furthest_target = 0;
    bool falls_through = true;
    usp_instruction next = {0};
    while ((falls_through || end <= furthest_target) && end < reader->decoding_budget &&
           usp_decode(arch, &code, end | arch->thumb_bit, next.it_state, &next)) {
        if (!falls_through && next.flow == USP_FLOW_STOP) /* the padding between functions */
            break;
        end += next.size;
        bool is_conditional = next.condition != USP_ALWAYS;
        if (next.flow == USP_FLOW_JUMP && next.is_direct && next.target < bytes.size &&
            (is_conditional || next.size == SHORT_JUMP_SIZE))
            furthest_target = usp_max(furthest_target, next.target);
        falls_through = is_conditional || next.flow == USP_FLOW_NEXT ||
                        next.flow == USP_FLOW_CALL || next.flow == USP_FLOW_SYSTEM_CALL;
    }
    reader->decoding_budget -= usp_min(end, reader->decoding_budget);
    return (uint32_t)end;
}

/* An export that the function table does not cover is measured by decoding it. Functions that are
 * not exported may follow, and x86 code and leaves show no other sign of them. */
static bool add_named_export(export_reader *reader, uint32_t rva, const char *name) {
    const usp_pe *pe = reader->pe;
    const usp_arch *arch = usp_arch_of(pe->cpu);
    if (arch) /* All code on Windows for arm is Thumb, and its exports say so in the lowest bit. */
        rva &= ~(uint32_t)arch->thumb_bit;
    usp_pe_section section;
    if (!usp_pe_section_around(pe, rva, &section) || !section.is_executable)
        return true;
    if (pe->cpu == USP_CPU_X86 &&
        !(name = as_string(reader->table, usp_pe_undecorate_x86(usp_bytes_of_string(name), false))))
        return false;
    usp_function_symbol symbol = start_in(&section, rva, name, USP_RANK_GLOBAL);
    usp_pe_function function;
    if (arch && !usp_pe_function_around(reader->functions, rva, &function))
        symbol.size = measure_code(reader, arch, usp_pe_bytes_at(pe, rva));
    return usp_symbol_table_add(reader->table, symbol);
}

static bool add_exports(const usp_pe_functions *functions, usp_symbol_table *table) {
    const usp_pe *pe = functions->pe;
    usp_pe_exports exports = usp_pe_find_exports(pe);
    export_reader reader = {pe, functions, table, (uint64_t)pe->bytes.size * MAX_DECODING_PASSES};
    usp_allowance names = usp_allowance_for(pe->bytes.size);
    for (size_t i = 0; i < exports.name_count && !usp_allowance_is_spent(&names); i++) {
        size_t index = 0;
        usp_bytes stored = usp_pe_export_name(&exports, i, &index);
        const char *name = usp_bytes_string(stored, 0);
        usp_allowance_spend(&names, name ? strlen(name) : stored.size);
        if (name && name[0] &&
            !add_named_export(&reader, usp_pe_export_address(&exports, index), name))
            return false;
    }
    return true;
}

/* MSVC splits an x64 function into fragments wherever it saves another register. */
static bool continues(const usp_pe *pe, usp_pe_function function, usp_pe_function next) {
    return pe->cpu == USP_CPU_X86_64 && next.start == function.end &&
           usp_x64_function_start(pe, next) == function.start;
}

static bool add_bounds(const usp_pe_functions *functions, usp_symbol_table *table) {
    for (size_t i = 0; i < functions->count;) {
        usp_pe_function function = usp_pe_function_at(functions, i++);
        while (i < functions->count &&
               continues(functions->pe, function, usp_pe_function_at(functions, i)))
            function.end = usp_pe_function_at(functions, i++).end;
        usp_function_symbol bounds = {function.start, .size = function.end - function.start};
        if (function.start < function.end && !usp_symbol_table_add(table, bounds))
            return false;
    }
    return true;
}

bool usp_binary_pe_add_symbols(const usp_binary *binary, usp_symbol_table *table) {
    const usp_pe_functions *functions = usp_binary_pe_functions(binary);
    return add_coff_symbols(functions->pe, table) && add_exports(functions, table) &&
           add_bounds(functions, table);
}
