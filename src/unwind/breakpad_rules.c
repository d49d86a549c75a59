/* The STACK records of a Breakpad symbol file as rules. STACK CFI INIT gives an expression for
 * each register, and the STACK CFI records after it replace some of them from an address on.
 * Specification: Breakpad's docs/symbol_files.md. */
#include "base/sorted.h"
#include "base/text.h"
#include "module/binary_breakpad.h"
#include "unwind/postfix.h"
#include "unwind/x86_frames.h"

/* A function's records are read again for each of its addresses, so their size is limited. */
#define LONGEST_RECORDS_MIB 4
enum { LONGEST_RECORDS = LONGEST_RECORDS_MIB << 20 };

/* The text of the expressions that are in force; empty where there is none. */
typedef struct cfi_row {
    usp_bytes cfa, return_address;
    usp_bytes registers[USP_RULE_REGISTERS];
} cfi_row;

/* NULL for a register that no rule tracks. */
static usp_bytes *column_of(cfi_row *row, const usp_arch *arch, usp_bytes name) {
    if (usp_text_is(name, ".cfa"))
        return &row->cfa;
    if (usp_text_is(name, ".ra"))
        return &row->return_address;
    unsigned number = usp_postfix_register(arch, name);
    return number == USP_NO_REGISTER ? NULL : &row->registers[number];
}

/* `rules` is a series of "name: expression". */
static void update_row(cfi_row *row, const usp_arch *arch, usp_bytes rules) {
    usp_bytes *column = NULL;
    for (usp_bytes word; (word = usp_take_word(&rules)).size;) {
        const uint8_t *end = word.data + word.size;
        if (end[-1] == ':') {
            column = column_of(row, arch, usp_bytes_clip(word, 0, word.size - 1));
            if (column)
                *column = (usp_bytes){end - 1, 1}; /* malformed, unless an expression follows */
        } else if (column) {
            const uint8_t *start = usp_text_is(*column, ":") ? word.data : column->data;
            *column = (usp_bytes){start, (size_t)(end - start)};
        }
    }
}

static usp_status fail_too_long(usp_error *err) {
    return usp_fail(
        err, USP_E_LIMIT,
        "a function has more than " USP_DIGITS_OF(LONGEST_RECORDS_MIB) " MiB of STACK CFI records");
}

static usp_status read_row(const usp_sym_index *index, const usp_sym_place *place,
                           const usp_rule_query *query, cfi_row *row, usp_error *err) {
    usp_bytes text;
    usp_bytes line = usp_sym_fields(index, place, &text);
    if (line.size > LONGEST_RECORDS)
        return fail_too_long(err);
    bool is_clipped = line.size + text.size > LONGEST_RECORDS;
    text = usp_bytes_clip(text, 0, LONGEST_RECORDS - line.size);
    uint64_t start = 0;
    uint64_t end = 0;
    usp_sym_take_range(&line, &start, &end);
    update_row(row, query->arch, line);
    while (usp_take_line(&text, &line)) {
        usp_sym_kind kind = usp_sym_take_kind(&line);
        if (kind != USP_SYM_CFI && kind != USP_SYM_OTHER)
            return USP_OK;
        uint64_t address = 0;
        if (kind == USP_SYM_CFI && usp_sym_take_hex(&line, &address) && address >= start &&
            address <= usp_query_address(query))
            update_row(row, query->arch, line);
    }
    return is_clipped ? fail_too_long(err) : USP_OK;
}

/* Writers leave out a return address that is still in its register, or that a root lacks. */
static bool evaluate_return_address(usp_postfix *machine, const cfi_row *row, usp_term *pc) {
    const usp_arch *arch = machine->arch;
    usp_bytes text = row->return_address.size ? row->return_address : row->registers[arch->pc];
    if (text.size == 0 && arch->link != USP_NO_REGISTER) {
        text = row->registers[arch->link];
        *pc = usp_term_relative(arch->link, 0);
        if (text.size == 0)
            return true;
    }
    *pc = (usp_term){.kind = USP_TERM_UNKNOWN};
    if (text.size == 0 || usp_text_is(text, ".undef"))
        return true;
    return usp_postfix_evaluate(machine, text, pc) && pc->kind != USP_TERM_UNKNOWN;
}

static usp_status translate_row(const usp_rule_query *query, const cfi_row *row, usp_rule *rule,
                                usp_error *err) {
    const usp_arch *arch = query->arch;
    usp_postfix machine;
    usp_postfix_init(&machine, arch);
    if (!usp_postfix_evaluate(&machine, row->cfa, &machine.cfa) ||
        !evaluate_return_address(&machine, row, &machine.registers[arch->pc]))
        return usp_fail(err, USP_E_MALFORMED, "a STACK CFI record is malformed");

    /* Every expression is in terms of the callee's values, so no register counts as assigned until
     * all have been evaluated. */
    uint64_t assigned = usp_bit(arch->pc);
    for (unsigned number = 0; number < arch->register_count; number++) {
        if (number == arch->pc || row->registers[number].size == 0)
            continue;
        if (!usp_postfix_evaluate(&machine, row->registers[number], &machine.registers[number]))
            machine.registers[number].kind = USP_TERM_UNKNOWN;
        assigned |= usp_bit(number);
    }
    machine.assigned = assigned;
    return usp_postfix_to_rule(&machine, query->module, rule, err);
}

static usp_status find_cfi(const usp_rule_query *query, const usp_sym_index *index, usp_os os,
                           usp_table_entry *entry, usp_error *err) {
    uint64_t address = usp_query_address(query);
    size_t count = usp_vector_count_up_to(&index->cfi, address);
    const usp_sym_place *place = count ? &index->cfi.items[count - 1] : NULL;
    if (!place || address >= place->end)
        return usp_fail(err, USP_E_MISSING, "no STACK record covers the address");
    cfi_row row = {0};
    USP_TRY(read_row(index, place, query, &row, err));
    USP_TRY(translate_row(query, &row, &entry->rule, err));
    /* The records say no more than the tables that they were made from. */
    entry->coverage = os == USP_OS_LINUX ? USP_COVERS_ALL_BUT_EPILOGUES : USP_COVERS_BODY;
    entry->start = place->key;
    entry->end = place->end;
    entry->may_span_functions = os == USP_OS_MACOS;
    return USP_OK;
}

static bool find_win(const usp_sym_index *index, const usp_sym_places *places, uint64_t address,
                     usp_x86_frame *frame, usp_x86_frame_match *match) {
    return usp_x86_frame_find(places->items, places->count, sizeof *places->items, address,
                              match) &&
           usp_sym_parse_win(usp_sym_fields(index, &places->items[match->index], NULL), frame);
}

static usp_status find_x86(const usp_rule_query *query, const usp_sym_index *index, usp_os os,
                           usp_table_entry *entry, usp_error *err) {
    uint64_t address = usp_query_address(query);
    usp_x86_frame frame;
    usp_x86_frame_match match;
    if (find_win(index, &index->programs, address, &frame, &match) ||
        find_win(index, &index->fpo, address, &frame, &match))
        return usp_x86_frame_translate(query, &frame, match.function, entry, err);
    USP_TRY(find_cfi(query, index, os, entry, err));
    entry->rule.parameter_size = usp_sym_find_function(index, address).function.parameter_size;
    return USP_OK;
}

usp_status usp_breakpad_rules_find(const usp_rule_query *query, usp_table_entry *entry,
                                   usp_error *err) {
    const usp_binary *file = usp_module_file(query->module, USP_ROLE_BREAKPAD);
    if (!file || (file->cpu && file->cpu != query->arch->cpu))
        return usp_fail(err, USP_E_MISSING, "no such table");
    const usp_sym_index *index = usp_binary_breakpad_index(file);
    if (!index)
        return usp_fail_memory(err);
    usp_os os = usp_binary_breakpad_os(file);
    return query->arch == &usp_arch_x86 ? find_x86(query, index, os, entry, err)
                                        : find_cfi(query, index, os, entry, err);
}
