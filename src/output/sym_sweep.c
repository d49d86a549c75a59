/* Each instruction gets the rule that the unwinder would use there, so what it learns from the code
 * itself, such as epilogues and functions without tables, is written too. Decoding is linear, and
 * starts afresh wherever a table or a symbol says that a function starts. */
#include "output/sym_sweep.h"

#include "base/sorted.h"
#include "machine/instruction.h"
#include "module/code_mode.h"
#include "module/module_symbols.h"
#include "output/sym_rule.h"
#include "unwind/find_rule.h"
#include "unwind/rule_sweep.h"

enum {
    MAX_ROWS = 256, /* readers replay a record from its start */
    DATA_STEP = 4,
    SHORTEST_FILL = 16,
    LONGEST_RUN_OF_NOPS = 64, /* that is taken for part of a function */
    ARM_WORD_SIZE = 4,
    ARM_CONDITION_SHIFT = 28,
};

/* Executable segments of ELF and Mach-O files may hold constants too. */
static const char *const code_sections[] = {".text",    ".init",    ".fini",  ".plt",
                                            ".plt.sec", ".plt.got", ".stubs", ".stub_helper"};

typedef struct placed_row {
    uint64_t start;
    usp_sym_row row;
} placed_row;

typedef struct usp_sym_sweep {
    const usp_sym_subject *subject;
    const usp_arch *arch;
    const usp_symbol_table *symbols;
    usp_section sections[USP_COUNT_OF(code_sections)];
    usp_rule_sweep rules;

    usp_printer *out;
    usp_sym_stretch *stretch;
    usp_allowance analysis_allowance;
    usp_memory code;       /* by offsets into the module */
    uint64_t padding_size; /* of the run of padding that the sweep is in */
    size_t symbols_passed;

    /* The record that is not yet written, and room for one more row. */
    size_t row_count;
    uint64_t end;
    uint64_t rule_number; /* of a rule that gives the last row at any address, or 0 */
    placed_row rows[MAX_ROWS + 1];
} sweep;

/* A rule as usp_rule_sweep_find gives it. */
typedef struct numbered_rule {
    const usp_found_rule *found;
    uint64_t number;
} numbered_rule;

static const usp_found_rule no_rule = {0};

static void finish_record(sweep *s) {
    if (s->row_count == 0)
        return;
    const placed_row *first = &s->rows[0];
    usp_put(s->out, first->row.needs_win ? "STACK WIN 4 " : "STACK CFI INIT ");
    usp_put_hex(s->out, first->start, 1);
    usp_put_char(s->out, ' ');
    usp_put_hex(s->out, s->end - first->start, 1);
    if (first->row.needs_win)
        usp_sym_row_put_win(s->out, s->arch, &first->row);
    else
        usp_sym_row_put_cfi(s->out, s->arch, &first->row, NULL);
    for (size_t i = 1; i < s->row_count; i++) {
        usp_put(s->out, "STACK CFI ");
        usp_put_hex(s->out, s->rows[i].start, 1);
        usp_sym_row_put_cfi(s->out, s->arch, &s->rows[i].row, &s->rows[i - 1].row);
    }
    s->stretch->record_count++;
    s->row_count = 0;
    s->rule_number = 0;
}

static void add_row(sweep *s, numbered_rule rule, uint64_t start) {
    placed_row *added = &s->rows[s->row_count];
    added->start = start;
    if (!rule.found->source || !usp_sym_row_init(&added->row, s->arch, &rule.found->rule, start)) {
        finish_record(s);
        return;
    }
    if (s->row_count == 0) {
        s->row_count = 1;
    } else if (!usp_sym_rows_are_equal(&added[-1].row, &added->row)) {
        if (added[-1].row.needs_win || added->row.needs_win || s->row_count == MAX_ROWS) {
            finish_record(s);
            s->rows[0] = *added;
        }
        s->row_count++;
    }
    s->rule_number = added->row.depends_on_pc ? 0 : rule.number;
}

static void add_rule(sweep *s, numbered_rule rule, uint64_t start, uint64_t end) {
    if (rule.number == 0 || rule.number != s->rule_number)
        add_row(s, rule, start);
    s->end = end;
}

/* Zeros, or erased flash. Analysis would search it in vain for a function, at each instruction. */
static bool is_fill(const sweep *s, uint64_t at) {
    usp_bytes code = {s->code.window, s->code.window_size};
    usp_bytes run = usp_bytes_clip(code, at - s->code.window_address, SHORTEST_FILL);
    return run.size == SHORTEST_FILL && (run.data[0] == 0 || run.data[0] == UINT8_MAX) &&
           memcmp(run.data, run.data + 1, SHORTEST_FILL - 1) == 0;
}

/* Whether an instruction that no table describes lies between functions. A function may start with
 * a few nops, and a lone int3 may be a trap that it jumps to. */
static bool is_between_functions(sweep *s, uint64_t at, const usp_instruction *instruction) {
    bool is_trap = instruction->flow == USP_FLOW_STOP && instruction->size == 1;
    s->padding_size = is_trap || instruction->is_padding ? s->padding_size + instruction->size : 0;
    uint32_t byte = usp_code_peek(&s->code, at, 1);
    bool repeats =
        byte == usp_code_peek(&s->code, at - 1, 1) || byte == usp_code_peek(&s->code, at + 1, 1);
    return is_fill(s, at) || (is_trap && repeats) || s->padding_size > LONGEST_RUN_OF_NOPS;
}

/* Readers look a return address up within its call, so a call gets the rule for that. */
static bool find_rule(sweep *s, uint64_t start, uint64_t end, bool is_call, bool is_thumb,
                      numbered_rule *rule) {
    rule->found =
        usp_rule_sweep_find(&s->rules, is_call ? end : start, !is_call, is_thumb, &rule->number);
    return rule->found != NULL;
}

/* `rule` receives the return address's rule. Windows x86 calls helpers that build or remove their
 * caller's frame; the call's last byte then has that rule, and its other bytes the rule from before
 * the call. */
static bool add_call(sweep *s, uint64_t start, uint64_t end, bool is_thumb, numbered_rule *rule) {
    if (!find_rule(s, start, end, true, is_thumb, rule))
        return false;
    if (s->subject->is_windows && s->arch == &usp_arch_x86 && end - start > 1) {
        const usp_found_rule *after = rule->found;
        usp_rule_query query = {s->subject->module,    s->arch, start, true, false,
                                &s->analysis_allowance};
        usp_found_rule before;
        if (!usp_find_rule(&query, &before))
            return false;
        if (before.source && (!after->source || before.rule.cfa.base != after->rule.cfa.base ||
                              before.rule.cfa.offset != after->rule.cfa.offset)) {
            add_rule(s, (numbered_rule){&before, 0}, start, end - 1);
            start = end - 1;
        }
    }
    add_rule(s, *rule, start, end);
    return true;
}

static bool is_unconditional_arm(const sweep *s, uint64_t at) {
    return usp_code_peek(&s->code, at, ARM_WORD_SIZE) >> ARM_CONDITION_SHIFT == USP_ALWAYS;
}

static bool is_thumb_at(const sweep *s, uint64_t at) {
    return s->arch->thumb_bit && usp_module_code_mode(s->subject->module, at) == USP_ARM_MODE_THUMB;
}

/* Constants between functions decode as Thumb code that seems to fall through. */
static bool has_run_into_arm(const sweep *s, uint64_t at) {
    return is_unconditional_arm(s, at) && !is_thumb_at(s, at);
}

static uint64_t smallest_instruction(const sweep *s, bool is_thumb) {
    if (s->arch->link == USP_NO_REGISTER)
        return 1;
    return is_thumb ? 2 : ARM_WORD_SIZE;
}

static bool falls_through(const usp_instruction *instruction) {
    return instruction->condition != USP_ALWAYS || instruction->flow == USP_FLOW_NEXT ||
           instruction->flow == USP_FLOW_CALL || instruction->flow == USP_FLOW_SYSTEM_CALL;
}

/* The registers whose values the rule relies on. */
static uint64_t registers_in_use(const usp_arch *arch, const usp_rule *rule) {
    uint64_t preserved = arch->convention.preserved | arch->windows_convention.preserved;
    uint64_t used = (preserved & ~rule->described) | usp_bit(arch->sp) | usp_bit(arch->fp);
    if (rule->cfa.base < USP_RULE_REGISTERS)
        used |= usp_bit(rule->cfa.base);
    for (uint64_t left = rule->described; left; left &= left - 1) {
        unsigned base = rule->registers[usp_lowest_bit(left)].base;
        used |= base < USP_RULE_REGISTERS ? usp_bit(base) : 0;
    }
    return used;
}

/* Whether the next instruction needs a rule of its own. Tables are quick to ask; analysis is not.
 */
static bool may_change_rule(const usp_arch *arch, const usp_instruction *instruction,
                            const usp_found_rule *found) {
    bool is_branch = instruction->flow == USP_FLOW_JUMP && instruction->is_direct;
    if ((instruction->flow != USP_FLOW_NEXT && !is_branch) || !found->source ||
        found->method == USP_METHOD_TABLE)
        return true;
    uint64_t written = instruction->clobbered;
    for (size_t i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].kind != USP_EFFECT_STORE)
            written |= usp_bit(instruction->effects[i].reg);
    return written & registers_in_use(arch, &found->rule);
}

/* Sweeps up to the first instruction that does not fall through, and the traps that pad it. */
static bool sweep_block(sweep *s, uint64_t *at, uint64_t limit, bool has_entry) {
    bool is_thumb = is_thumb_at(s, *at);
    bool is_stale = true;
    bool has_left = false;
    numbered_rule rule = {&no_rule, 0};
    usp_instruction instruction;
    instruction.it_state = 0;
    for (uint64_t first = *at; *at < limit;) {
        if (is_thumb && *at != first && has_run_into_arm(s, *at))
            break;
        if (!usp_decode(s->arch, &s->code, *at + is_thumb, instruction.it_state, &instruction))
            instruction = (usp_instruction){.flow = USP_FLOW_STOP,
                                            .condition = USP_ALWAYS,
                                            .size = (uint8_t)smallest_instruction(s, is_thumb)};
        if (has_left && !(instruction.is_padding && instruction.flow == USP_FLOW_STOP))
            break;
        uint64_t end = usp_min(*at + instruction.size, limit);
        /* A trap that code runs into needs a rule, even if padding follows it. */
        bool is_run_into = *at != first && instruction.flow == USP_FLOW_STOP;
        bool needs_no_rule = has_entry ? is_fill(s, *at)
                                       : is_between_functions(s, *at, &instruction) && !is_run_into;
        if (instruction.flow == USP_FLOW_CALL) {
            if (!add_call(s, *at, end, is_thumb, &rule))
                return false;
        } else if (is_stale && !has_left) {
            if (needs_no_rule)
                rule = (numbered_rule){&no_rule, 0};
            else if (!find_rule(s, *at, end, false, is_thumb, &rule))
                return false;
            add_rule(s, rule, *at, end);
        }
        s->end = *at = end;
        is_stale = may_change_rule(s->arch, &instruction, rule.found);
        has_left |= !falls_through(&instruction);
    }
    return true;
}

/* A debug file has tables and no code, so any address may be a call. */
static bool sweep_tables(sweep *s, uint64_t *at, uint64_t limit) {
    uint64_t end = usp_min(*at + smallest_instruction(s, s->arch->thumb_bit), limit);
    numbered_rule rule;
    if (!find_rule(s, *at, end, true, false, &rule))
        return false;
    add_rule(s, rule, *at, end);
    *at = end;
    return true;
}

/* The end of the section of code that `at` is in, or `at` if there is none. */
static uint64_t end_of_code_section(const sweep *s, uint64_t at) {
    if (s->subject->is_windows || s->sections[0].bytes.size == 0)
        return UINT64_MAX;
    for (size_t i = 0; i < USP_COUNT_OF(s->sections); i++) {
        uint64_t within = s->subject->file->link_base + at - s->sections[i].address;
        if (within < s->sections[i].bytes.size)
            return at + (s->sections[i].bytes.size - within);
    }
    return at;
}

static bool may_be_code(const sweep *s, uint64_t at) {
    usp_function_symbol symbol;
    return s->subject->has_code &&
           (end_of_code_section(s, at) != at || usp_symbol_table_find(s->symbols, at, &symbol));
}

/* A kernel has megabytes of int3 between its functions, and each would be a block without a rule.
 * Returns the last of a run that starts at `at`, which has no entry. */
static uint64_t step_over_traps(sweep *s, uint64_t at, uint64_t boundary) {
    enum { INT3 = 0xcc };
    const uint8_t *code = s->code.window + (at - s->code.window_address);
    if (s->arch->link != USP_NO_REGISTER || code[0] != INT3)
        return at;
    uint64_t end = usp_min(usp_min(boundary, s->rules.end), end_of_code_section(s, at));
    uint64_t count = 0;
    while (at + count + 1 < end && code[count + 1] == INT3)
        count++;
    if (count)
        finish_record(s);
    s->padding_size += count;
    return at + count;
}

static uint64_t next_symbol_start(sweep *s, uint64_t at) {
    const usp_function_symbol *symbols = s->symbols->symbols.items;
    size_t count = s->symbols->symbols.count;
    if (s->symbols_passed == 0 || symbols[s->symbols_passed - 1].start > at)
        s->symbols_passed = usp_vector_count_up_to(&s->symbols->symbols, at);
    while (s->symbols_passed < count && symbols[s->symbols_passed].start <= at)
        s->symbols_passed++;
    return s->symbols_passed < count ? symbols[s->symbols_passed].start : UINT64_MAX;
}

/* The next place to look at, where `at` has no entry and is not code. Skips all but the last of the
 * steps that would find the same. */
static uint64_t step_over_data(const sweep *s, uint64_t at, uint64_t boundary) {
    uint64_t change = usp_min(boundary, s->rules.end);
    for (size_t i = 0; i < USP_COUNT_OF(s->sections); i++) {
        uint64_t start = s->sections[i].address - s->subject->file->link_base;
        if (start > at)
            change = usp_min(change, start);
    }
    uint64_t last_step = (change - 1) / DATA_STEP * DATA_STEP;
    return usp_min(usp_max(at + DATA_STEP - at % DATA_STEP, last_step), boundary);
}

/* Outside the tables, decoding may run into an entry out of step. Goes back to its start. */
static void start_entry(sweep *s, const usp_table_entry *entry, uint64_t block_start,
                        uint64_t *at) {
    bool can_go_back = entry->start > block_start && entry->start < *at &&
                       (s->row_count == 0 || s->rows[0].start < entry->start);
    if (can_go_back) {
        while (s->row_count && s->rows[s->row_count - 1].start >= entry->start)
            s->row_count--;
        s->end = *at = entry->start;
    }
    finish_record(s);
}

static bool sweep_range(sweep *s, uint64_t at, uint64_t limit) {
    usp_sym_stretch *stretch = s->stretch;
    for (uint64_t block_start = at; at < limit;) {
        if (stretch->is_tentative && usp_allowance_is_spent(&s->analysis_allowance))
            break;
        bool has_entry = at < stretch->entry_end;
        const usp_table_entry *entry = has_entry ? NULL : usp_rule_sweep_entry(&s->rules, at);
        has_entry |= entry != NULL;
        if (entry && entry->end > at) {
            start_entry(s, entry, block_start, &at);
            stretch->entry_end = entry->end;
        }
        block_start = at;
        uint64_t next_symbol = next_symbol_start(s, at);
        uint64_t boundary = usp_min(
            usp_min(at < stretch->entry_end ? stretch->entry_end : limit, limit), next_symbol);
        if (!has_entry && !may_be_code(s, at)) {
            finish_record(s);
            at = step_over_data(s, at, boundary);
        } else if (s->subject->has_code) {
            block_start = at = has_entry ? at : step_over_traps(s, at, boundary);
            if (!sweep_block(s, &at, boundary, has_entry))
                return false;
        } else if (!sweep_tables(s, &at, boundary)) {
            return false;
        }
        if (at == next_symbol) {
            finish_record(s);
            s->padding_size = 0;
        }
    }
    finish_record(s);
    return true;
}

usp_sym_sweep *usp_sym_sweep_create(const usp_sym_subject *subject, const usp_arch *arch) {
    const usp_symbol_table *symbols = usp_module_symbol_table(subject->module);
    sweep *s = symbols ? usp_alloc(subject->file->allocator, 1, sizeof *s) : NULL;
    if (!s)
        return NULL;
    s->subject = subject;
    s->arch = arch;
    s->symbols = symbols;
    for (size_t i = 0; i < USP_COUNT_OF(code_sections); i++)
        usp_binary_section(subject->file, code_sections[i], &s->sections[i], NULL);
    usp_rule_sweep_init(&s->rules, subject->module, arch, &s->analysis_allowance);
    return s;
}

void usp_sym_sweep_destroy(usp_sym_sweep *s) {
    if (s)
        usp_free(s->subject->file->allocator, s);
}

uint64_t usp_sym_sweep_find_break(usp_sym_sweep *s, uint64_t at, uint64_t limit) {
    s->symbols_passed = 0;
    while ((at = next_symbol_start(s, at)) < limit) {
        const usp_table_entry *entry = usp_rule_sweep_entry(&s->rules, at);
        if (!entry || entry->start >= at)
            return at;
    }
    return limit;
}

bool usp_sym_sweep_run(usp_sym_sweep *s, usp_sym_stretch *stretch, usp_printer *out) {
    const usp_segment *segment = stretch->segment;
    s->out = out;
    s->stretch = stretch;
    s->code = (usp_memory){.window_address = segment->address - s->subject->file->link_base,
                           .window = segment->bytes.data,
                           .window_size = segment->bytes.size};
    s->analysis_allowance = (usp_allowance){.total = stretch->analysis_limit};
    s->padding_size = stretch->padding_size;
    s->symbols_passed = 0;
    stretch->record_count = 0;
    bool has_memory = sweep_range(s, stretch->start, stretch->end);
    stretch->padding_size = s->padding_size;
    stretch->analysis_spent = s->analysis_allowance.spent;
    return has_memory;
}
