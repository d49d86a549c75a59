/* Compares the fast paths of sweeps with the plain look-ups, for a test program and the fuzzers.
 * Each call returns the first offset at which the two differ, or USP_NO_OFFSET. */
#ifndef USP_TESTS_SUPPORT_SWEEPS_H
#define USP_TESTS_SUPPORT_SWEEPS_H

#include "base/map.h"
#include "format/dwarf/line_machine.h"
#include "symbol/source.h"
#include "symbol/trail.h"
#include "unwind/find_rule.h"
#include "unwind/rule_sweep.h"

static inline bool is_same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool is_same_answer(const usp_symbol_query *a, const usp_symbol_query *b) {
    if (a->symbols.count != b->symbols.count ||
        (a->wants_extent && a->valid_until != b->valid_until))
        return false;
    for (size_t i = 0; i < a->symbols.count; i++) {
        const usp_symbol *x = &a->symbols.items[i];
        const usp_symbol *y = &b->symbols.items[i];
        if (!is_same_text(x->function, y->function) || !is_same_text(x->file, y->file) ||
            !is_same_text(x->compile_unit, y->compile_unit) || x->line != y->line ||
            x->column != y->column || x->function_offset != y->function_offset ||
            x->flags != y->flags)
            return false;
    }
    return true;
}

/* With `wants_extent` it goes from each answer to the next, and else by small steps, some back. */
static inline uint64_t compare_trail(usp_module *module, uint64_t start, uint64_t end,
                                     size_t max_steps, bool wants_extent) {
    usp_symbol_query plain = usp_symbol_query_with_flags(0, NULL);
    plain.module = module;
    plain.wants_extent = wants_extent;
    plain.wants_linker_names = true;
    usp_symbol_query fast = plain;
    usp_symbol_trail *trail = usp_symbol_trail_create(NULL);
    uint64_t difference = USP_NO_OFFSET;
    uint64_t at = start;
    for (size_t step = 0; step < max_steps && at < end && difference == USP_NO_OFFSET; step++) {
        plain.offset = fast.offset = at;
        if (!usp_symbol_query_run(&plain) || !usp_symbol_trail_run(trail, &fast) ||
            !is_same_answer(&plain, &fast))
            difference = at;
        at = wants_extent ? plain.valid_until : at + usp_hash_u64(step) % 24 - usp_min(at, 3);
    }
    usp_symbol_trail_destroy(trail, NULL);
    usp_symbol_query_deinit(&plain);
    usp_symbol_query_deinit(&fast);
    return difference;
}

static inline bool is_same_found_rule(const usp_found_rule *a, const usp_found_rule *b) {
    if (!a->source || !b->source)
        return a->source == b->source;
    bool is_same = a->method == b->method && a->rule.described == b->rule.described &&
                   a->rule.flags == b->rule.flags && a->rule.expressions == b->rule.expressions &&
                   memcmp(&a->rule.cfa, &b->rule.cfa, sizeof a->rule.cfa) == 0;
    for (unsigned i = 0; is_same && i < USP_RULE_REGISTERS; i++)
        is_same = !usp_rule_describes(&a->rule, i) ||
                  memcmp(&a->rule.registers[i], &b->rule.registers[i], sizeof a->rule.cfa) == 0;
    return is_same;
}

/* Takes each offset both as exact and as a return address, and analyses no instructions. */
static inline uint64_t compare_rule_sweep(usp_module *module, const usp_arch *arch, uint64_t start,
                                          uint64_t end) {
    usp_allowance no_analysis = {0};
    usp_rule_sweep sweep;
    usp_rule_sweep_init(&sweep, module, arch, &no_analysis);
    for (uint64_t at = start; sweep.remembers && at < end; at++) {
        usp_rule_query query = {module, arch, at, true, false, &no_analysis};
        usp_table_entry entry;
        const char *source = NULL;
        bool has_entry = usp_find_table_entry(&query, &entry, &source, NULL) == USP_OK;
        const usp_table_entry *swept = usp_rule_sweep_entry(&sweep, at);
        if (has_entry != (swept != NULL) ||
            (swept && (swept->start != entry.start || swept->end != entry.end)))
            return at;
        for (unsigned after = 0; after <= 1; after++) {
            query.pc = at + after;
            query.is_exact = !after;
            usp_found_rule plain;
            uint64_t number = 0;
            const usp_found_rule *fast =
                usp_rule_sweep_find(&sweep, query.pc, query.is_exact, false, &number);
            if (!usp_find_rule(&query, &plain) || !fast || !is_same_found_rule(&plain, fast))
                return at;
        }
    }
    return USP_NO_OFFSET;
}

static inline bool do_machines_agree(const usp_dwarf_line_header *header) {
    usp_line_machine plain = {.header = header, .program = header->program};
    usp_line_machine fast = plain;
    while (usp_cursor_remaining(&plain.program))
        if (usp_line_machine_run(&plain) != usp_line_machine_next_row(&fast) ||
            plain.program.pos != fast.program.pos || plain.address != fast.address ||
            plain.operation != fast.operation || plain.origin != fast.origin ||
            memcmp(&plain.position, &fast.position, sizeof fast.position) != 0)
            return false;
    return true;
}

/* The offset is that of a table in .debug_line. */
static inline uint64_t compare_line_machines(const usp_binary *binary) {
    usp_section section = {0};
    if (binary)
        usp_binary_section(binary, ".debug_line", &section, NULL);
    usp_dwarf_sections sections = {.bytes[USP_DEBUG_LINE] = section.bytes};
    usp_dwarf_unit unit = {.sections = &sections, .encoding.address_size = 8};
    for (usp_cursor tables = usp_dwarf_cursor(&sections, USP_DEBUG_LINE, 0);
         usp_cursor_remaining(&tables);) {
        unit.lines_offset = tables.pos;
        usp_dwarf_take_unit(&tables, &unit.encoding.offset_size);
        usp_dwarf_line_header header = {0};
        bool agree = usp_dwarf_line_header_read(&header, &unit, NULL) && do_machines_agree(&header);
        usp_dwarf_line_header_deinit(&header, NULL);
        if (!agree)
            return unit.lines_offset;
    }
    return USP_NO_OFFSET;
}

#endif
