/* Runs an FDE's call frame instructions to get the row for one address, as a rule.
 * Columns that the CPU's table lacks, such as vector registers, are read and dropped. */
#include "format/dwarf/cfi.h"
#include "format/dwarf/cfi_codes.h"
#include "format/dwarf/expression.h"

#define MAX_REMEMBERED_STATES 8

/* An FDE's instructions are run again for each address, so their size is bounded. */
#define LONGEST_PROGRAM_MIB 1
enum { LONGEST_PROGRAM = LONGEST_PROGRAM_MIB << 20 };

typedef struct row {
    usp_rule rule;
    /* The last register and offset given for the CFA. Hand-written assembly goes back to them after
     * a stretch in which an expression gave the CFA. */
    uint8_t cfa_register;
    int32_t cfa_offset;
} row;

typedef struct program {
    const usp_cfi_section *section;
    const usp_fde *fde;
    const usp_arch *arch;
    uint64_t location, target;
    int32_t largest_frame; /* that any row so far has had */
    bool has_epilogue;
    bool starts_with_frame; /* as the cold part of a function does */
    row current, initial;
    size_t remembered_count;
    row remembered[MAX_REMEMBERED_STATES];
} program;

static uint64_t first_location(const program *p) {
    return p->fde->start & ~(uint64_t)p->arch->thumb_bit;
}

static int32_t scale(usp_cursor *c, int64_t value, int64_t factor) {
    int32_t product = 0;
    if (__builtin_mul_overflow(value, factor, &product))
        usp_cursor_fail(c, "an offset is too large");
    return product;
}

static int32_t read_unsigned_offset(usp_cursor *c, int64_t factor) {
    return scale(c, (int64_t)usp_cursor_uleb128(c), factor);
}

static int32_t read_signed_offset(usp_cursor *c, int64_t factor) {
    return scale(c, usp_cursor_sleb128(c), factor);
}

static uint8_t read_base_register(const program *p, usp_cursor *c) {
    uint64_t number = usp_cursor_uleb128(c);
    return number < p->arch->register_count ? (uint8_t)number : USP_NO_REGISTER;
}

static usp_location read_expression(const program *p, usp_cursor *c, usp_location_kind kind) {
    uint64_t size = usp_cursor_uleb128(c);
    size_t offset = c->pos;
    usp_bytes code = usp_cursor_bytes(c, size);
    if (size > UINT16_MAX || offset > INT32_MAX)
        usp_cursor_fail(c, "an expression is too large");
    usp_location location = {
        .kind = (uint8_t)kind, .expression_size = (uint16_t)size, .offset = (int32_t)offset};
    usp_expression_simplify(code, p->arch, &location);
    return location;
}

static void set_column(program *p, uint64_t column, usp_location location) {
    if (column < p->arch->register_count)
        usp_rule_set(&p->current.rule, (unsigned)column, location);
}

static void keep_column(program *p, uint64_t column) {
    if (column < p->arch->register_count)
        usp_rule_keep(&p->current.rule, (unsigned)column);
}

static void restore_column(program *p, uint64_t column) {
    keep_column(p, column);
    if (column < p->arch->register_count && usp_rule_describes(&p->initial.rule, (unsigned)column))
        set_column(p, column, p->initial.rule.registers[column]);
}

static void define_cfa(program *p, uint8_t base, int32_t offset) {
    p->has_epilogue |= base == p->initial.cfa_register && offset == p->initial.cfa_offset;
    p->starts_with_frame |= p->location == first_location(p);
    p->current.cfa_register = base;
    p->current.cfa_offset = offset;
    p->current.rule.cfa = usp_location_value(base, offset);
    int32_t frame = base == p->arch->sp ? offset : INT32_MAX;
    if (frame > p->largest_frame)
        p->largest_frame = frame;
}

/* The instructions that start with a column. */
static void describe_column(program *p, usp_cursor *c, uint8_t opcode) {
    int64_t factor = p->fde->data_alignment;
    uint64_t column = usp_cursor_uleb128(c);
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
        set_column(p, column, usp_location_saved(USP_BASE_CFA, read_unsigned_offset(c, factor)));
        break;
    case CFA_OFFSET_EXTENDED_SF:
        set_column(p, column, usp_location_saved(USP_BASE_CFA, read_signed_offset(c, factor)));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set_column(p, column,
                   usp_location_saved(USP_BASE_CFA, scale(c, read_unsigned_offset(c, factor), -1)));
        break;
    case CFA_VAL_OFFSET:
        set_column(p, column, usp_location_value(USP_BASE_CFA, read_unsigned_offset(c, factor)));
        break;
    case CFA_VAL_OFFSET_SF:
        set_column(p, column, usp_location_value(USP_BASE_CFA, read_signed_offset(c, factor)));
        break;
    case CFA_REGISTER:
        set_column(p, column, usp_location_value(read_base_register(p, c), 0));
        break;
    case CFA_EXPRESSION:
        set_column(p, column, read_expression(p, c, USP_LOCATION_SAVED_EXPRESSION));
        break;
    case CFA_VAL_EXPRESSION:
        set_column(p, column, read_expression(p, c, USP_LOCATION_VALUE_EXPRESSION));
        break;
    case CFA_UNDEFINED:
        set_column(p, column, usp_location_undefined());
        break;
    case CFA_SAME_VALUE:
        keep_column(p, column);
        break;
    case CFA_RESTORE_EXTENDED:
        restore_column(p, column);
        break;
    default:
        usp_cursor_fail(c, "unknown call frame instruction");
    }
}

static void advance(program *p, uint64_t delta) {
    p->location += delta * p->fde->code_alignment;
}

static void execute_extended(program *p, usp_cursor *c, uint8_t opcode) {
    int64_t factor = p->fde->data_alignment;
    uint8_t base = p->current.cfa_register;
    switch (opcode) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: /* the walker strips every return address, signed or not */
    case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_GNU_ARGS_SIZE: /* matters only to landing pads */
        usp_cursor_uleb128(c);
        break;
    case CFA_SET_LOC:
        p->location = usp_cfi_read_address(p->section, p->fde, c);
        break;
    case CFA_ADVANCE_LOC1:
        advance(p, usp_cursor_u8(c));
        break;
    case CFA_ADVANCE_LOC2:
        advance(p, usp_cursor_u16(c));
        break;
    case CFA_ADVANCE_LOC4:
        advance(p, usp_cursor_u32(c));
        break;
    case CFA_REMEMBER_STATE:
        p->has_epilogue = true;
        if (p->remembered_count == MAX_REMEMBERED_STATES)
            usp_cursor_fail(c, "more than " USP_DIGITS_OF(
                                   MAX_REMEMBERED_STATES) " states are remembered at once");
        else
            p->remembered[p->remembered_count++] = p->current;
        break;
    case CFA_RESTORE_STATE:
        if (p->remembered_count == 0)
            usp_cursor_fail(c, "a state is restored that was never remembered");
        else
            p->current = p->remembered[--p->remembered_count];
        break;
    case CFA_DEF_CFA:
        base = read_base_register(p, c);
        define_cfa(p, base, read_unsigned_offset(c, 1));
        break;
    case CFA_DEF_CFA_SF:
        base = read_base_register(p, c);
        define_cfa(p, base, read_signed_offset(c, factor));
        break;
    case CFA_DEF_CFA_REGISTER:
        define_cfa(p, read_base_register(p, c), p->current.cfa_offset);
        break;
    case CFA_DEF_CFA_OFFSET:
        define_cfa(p, base, read_unsigned_offset(c, 1));
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(p, base, read_signed_offset(c, factor));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        p->current.rule.cfa = read_expression(p, c, USP_LOCATION_VALUE_EXPRESSION);
        p->largest_frame = INT32_MAX;
        break;
    default:
        describe_column(p, c, opcode);
    }
}

static usp_status run(program *p, usp_cursor *instructions, usp_error *err) {
    usp_cursor c = *instructions;
    while (usp_cursor_remaining(&c) && p->location <= p->target) {
        uint8_t opcode = usp_cursor_u8(&c);
        uint8_t operand = opcode & CFA_OPERAND;
        switch (opcode - operand) {
        case CFA_ADVANCE_LOC:
            advance(p, operand);
            break;
        case CFA_OFFSET: {
            int32_t offset = read_unsigned_offset(&c, p->fde->data_alignment);
            set_column(p, operand, usp_location_saved(USP_BASE_CFA, offset));
            break;
        }
        case CFA_RESTORE:
            restore_column(p, operand);
            break;
        default:
            execute_extended(p, &c, opcode);
        }
    }
    *instructions = c;
    return usp_cursor_check(&c, err);
}

/* An entry whose rows never return to the first describes no epilogue. Goes on from the target
 * only as far as it must. */
static bool leaves_out_epilogues(program *p, usp_cursor rest) {
    if (p->starts_with_frame)
        return false;
    while (!p->has_epilogue && usp_cursor_remaining(&rest)) {
        p->target = p->location;
        if (run(p, &rest, NULL) != USP_OK)
            return false;
    }
    bool has_rows = p->location != first_location(p);
    return !p->has_epilogue && has_rows && p->current.rule.cfa.kind == USP_LOCATION_VALUE;
}

/* In an epilogue, compilers go on describing a register's slot after they have popped it. A sample
 * holds nothing below sp, and the register has its value back. A slot that the frame never covered
 * is in the red zone, and still counts. */
static void forget_popped_slots(const program *p, usp_rule *rule) {
    if (!usp_location_is(rule->cfa, USP_LOCATION_VALUE, p->arch->sp))
        return;
    for (uint64_t left = rule->described & ~usp_bit(p->arch->pc); left; left &= left - 1) {
        unsigned number = usp_lowest_bit(left);
        usp_location slot = rule->registers[number];
        int64_t depth = -(int64_t)slot.offset;
        if (usp_location_is(slot, USP_LOCATION_SAVED, USP_BASE_CFA) && depth > rule->cfa.offset &&
            depth <= p->largest_frame)
            usp_rule_keep(rule, number);
    }
}

usp_status usp_cfi_make_rule(const usp_cfi_section *section, const usp_fde *fde,
                             const usp_arch *arch, uint64_t address, usp_rule *rule,
                             bool *is_for_calls_only, uint64_t *row_end, usp_error *err) {
    if (usp_cursor_remaining(&fde->initial_instructions) +
            usp_cursor_remaining(&fde->instructions) >
        LONGEST_PROGRAM)
        return usp_fail_at(
            err, USP_E_LIMIT, fde->instructions.name, fde->instructions.pos,
            "an FDE has more than " USP_DIGITS_OF(LONGEST_PROGRAM_MIB) " MiB of instructions");
    program p; /* too large to clear for each rule */
    p.section = section;
    p.fde = fde;
    p.arch = arch;
    p.location = first_location(&p);
    p.target = address;
    p.largest_frame = 0;
    p.remembered_count = 0;
    p.current = (row){.cfa_register = USP_NO_REGISTER};
    p.initial.rule.described = 0;
    p.initial.cfa_register = USP_BASE_CFA;
    p.initial.cfa_offset = 0;
    p.has_epilogue = false;
    p.starts_with_frame = false;
    usp_cursor instructions = fde->initial_instructions;
    USP_TRY(run(&p, &instructions, err));
    p.initial = p.current;
    p.starts_with_frame = false;
    instructions = fde->instructions;
    USP_TRY(run(&p, &instructions, err));

    *rule = p.current.rule;
    rule->expressions = section->bytes.data;
    rule->flags = fde->is_signal_frame ? USP_RULE_SIGNAL_FRAME : 0;
    forget_popped_slots(&p, rule);
    bool has_own_pc = usp_rule_describes(rule, arch->pc) &&
                      (fde->is_signal_frame || fde->return_column == arch->pc);
    if (!has_own_pc) {
        if (fde->return_column >= arch->register_count || fde->return_column == arch->pc)
            return usp_fail_at(err, USP_E_MALFORMED, fde->instructions.name, fde->instructions.pos,
                               "an FDE gives no return address");
        usp_rule_return_through(rule, arch, (unsigned)fde->return_column);
    }
    if (rule->cfa.kind == USP_LOCATION_UNDEFINED && !usp_rule_is_root(rule, arch))
        return usp_fail_at(err, USP_E_MALFORMED, fde->instructions.name, fde->instructions.pos,
                           "an FDE gives no frame address");
    if (row_end)
        *row_end = p.location > address ? usp_min(p.location, fde->end) : fde->end;
    if (is_for_calls_only)
        *is_for_calls_only = leaves_out_epilogues(&p, instructions);
    return USP_OK;
}
