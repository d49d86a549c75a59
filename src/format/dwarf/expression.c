#include "format/dwarf/expression.h"

#include "base/cursor.h"

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1000,     /* branches can loop */
    NUMBERED_OPCODES = 32 /* in each of the lit, reg and breg families */
};

typedef struct machine {
    const usp_expression_inputs *inputs;
    usp_cursor code;
    usp_evaluation outcome; /* sticky, as a cursor's failure is */
    size_t depth;
    uint64_t stack[MAX_DEPTH];
} machine;

static uint64_t stop(machine *m, usp_evaluation outcome) {
    if (m->outcome == USP_EVALUATED)
        m->outcome = outcome;
    return 0;
}

static void push(machine *m, uint64_t value) {
    if (m->depth == MAX_DEPTH)
        stop(m, USP_EVALUATION_INVALID);
    else
        m->stack[m->depth++] = value & usp_arch_word_mask(m->inputs->arch);
}

static uint64_t peek(machine *m, size_t from_top) {
    return from_top < m->depth ? m->stack[m->depth - 1 - from_top]
                               : stop(m, USP_EVALUATION_INVALID);
}

static uint64_t pop(machine *m) {
    return m->depth ? m->stack[--m->depth] : stop(m, USP_EVALUATION_INVALID);
}

static int64_t as_signed(const machine *m, uint64_t value) {
    return usp_sign_extend(value, m->inputs->arch->word_size * 8U);
}

static uint64_t register_value(machine *m, uint64_t number) {
    const usp_registers *registers = m->inputs->registers;
    if (number >= m->inputs->arch->register_count ||
        !usp_registers_has(registers, (unsigned)number))
        return stop(m, USP_EVALUATION_LACKS_REGISTER);
    return registers->values[number];
}

static void push_register_plus_offset(machine *m, uint64_t number) {
    push(m, register_value(m, number) + (uint64_t)usp_cursor_sleb128(&m->code));
}

static void load(machine *m, size_t size) {
    uint64_t address = pop(m);
    uint64_t value = 0;
    if (size == 0 || size > m->inputs->arch->word_size)
        stop(m, USP_EVALUATION_INVALID);
    else if (m->outcome == USP_EVALUATED &&
             !usp_memory_read_uint(m->inputs->memory, address, size, &value))
        stop(m, USP_EVALUATION_LACKS_MEMORY);
    push(m, value);
}

static void branch(machine *m, bool is_taken) {
    int64_t distance = usp_cursor_int(&m->code, 2);
    if (is_taken)
        usp_cursor_seek(&m->code, m->code.pos + (uint64_t)distance);
}

/* Moves the top of the stack beneath the `count` entries under it. */
static void sink(machine *m, size_t count) {
    if (count >= m->depth) {
        stop(m, USP_EVALUATION_INVALID);
        return;
    }
    uint64_t top = m->stack[m->depth - 1];
    uint64_t *lowest = &m->stack[m->depth - 1 - count];
    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

static uint64_t divide(machine *m, int64_t dividend, int64_t divisor) {
    if (divisor == 0)
        return stop(m, USP_EVALUATION_INVALID);
    return divisor == -1 ? 0 - (uint64_t)dividend : (uint64_t)(dividend / divisor);
}

static uint64_t combine(machine *m, uint8_t opcode) {
    uint64_t right = pop(m);
    uint64_t left = pop(m);
    switch (opcode) {
    case USP_DW_OP_AND:
        return left & right;
    case USP_DW_OP_OR:
        return left | right;
    case USP_DW_OP_XOR:
        return left ^ right;
    case USP_DW_OP_PLUS:
        return left + right;
    case USP_DW_OP_MINUS:
        return left - right;
    case USP_DW_OP_MUL:
        return left * right;
    case USP_DW_OP_DIV:
        return divide(m, as_signed(m, left), as_signed(m, right));
    case USP_DW_OP_MOD:
        return right ? left % right : stop(m, USP_EVALUATION_INVALID);
    case USP_DW_OP_SHL:
        return right < 64 ? left << right : 0;
    case USP_DW_OP_SHR:
        return right < 64 ? left >> right : 0;
    case USP_DW_OP_SHRA:
        return (uint64_t)(as_signed(m, left) >> usp_min(right, 63));
    case USP_DW_OP_EQ:
        return left == right;
    case USP_DW_OP_NE:
        return left != right;
    case USP_DW_OP_GE:
        return as_signed(m, left) >= as_signed(m, right);
    case USP_DW_OP_GT:
        return as_signed(m, left) > as_signed(m, right);
    case USP_DW_OP_LE:
        return as_signed(m, left) <= as_signed(m, right);
    case USP_DW_OP_LT:
        return as_signed(m, left) < as_signed(m, right);
    default:
        return stop(m, USP_EVALUATION_INVALID);
    }
}

static bool is_in_family(uint8_t opcode, unsigned first) {
    return opcode >= first && opcode < first + NUMBERED_OPCODES;
}

/* Executes an opcode that holds a number or a size in itself. False for any other opcode. */
static bool execute_numbered(machine *m, uint8_t opcode) {
    if (is_in_family(opcode, USP_DW_OP_LIT0)) {
        push(m, opcode - (unsigned)USP_DW_OP_LIT0);
    } else if (is_in_family(opcode, USP_DW_OP_REG0)) {
        push(m, register_value(m, opcode - (unsigned)USP_DW_OP_REG0));
    } else if (is_in_family(opcode, USP_DW_OP_BREG0)) {
        push_register_plus_offset(m, opcode - (unsigned)USP_DW_OP_BREG0);
    } else if (opcode >= USP_DW_OP_CONST1U && opcode <= USP_DW_OP_CONST8S) {
        size_t size = (size_t)1 << (opcode - USP_DW_OP_CONST1U) / 2;
        bool is_signed = opcode & 1;
        push(m, is_signed ? (uint64_t)usp_cursor_int(&m->code, size)
                          : usp_cursor_uint(&m->code, size));
    } else {
        return false;
    }
    return true;
}

static void execute(machine *m, uint8_t opcode) {
    usp_cursor *code = &m->code;
    size_t word_size = m->inputs->arch->word_size;
    switch (opcode) {
    case USP_DW_OP_NOP:
        break;
    case USP_DW_OP_ADDR:
        push(m, usp_cursor_uint(code, word_size) + m->inputs->bias);
        break;
    case USP_DW_OP_CONSTU:
        push(m, usp_cursor_uleb128(code));
        break;
    case USP_DW_OP_CONSTS:
        push(m, (uint64_t)usp_cursor_sleb128(code));
        break;
    case USP_DW_OP_REGX:
        push(m, register_value(m, usp_cursor_uleb128(code)));
        break;
    case USP_DW_OP_BREGX:
        push_register_plus_offset(m, usp_cursor_uleb128(code));
        break;
    case USP_DW_OP_DEREF:
        load(m, word_size);
        break;
    case USP_DW_OP_DEREF_SIZE:
        load(m, usp_cursor_u8(code));
        break;
    case USP_DW_OP_DUP:
        push(m, peek(m, 0));
        break;
    case USP_DW_OP_OVER:
        push(m, peek(m, 1));
        break;
    case USP_DW_OP_PICK:
        push(m, peek(m, usp_cursor_u8(code)));
        break;
    case USP_DW_OP_DROP:
        pop(m);
        break;
    case USP_DW_OP_SWAP:
        sink(m, 1);
        break;
    case USP_DW_OP_ROT:
        sink(m, 2);
        break;
    case USP_DW_OP_ABS:
        if (as_signed(m, peek(m, 0)) < 0)
            push(m, 0 - pop(m));
        break;
    case USP_DW_OP_NEG:
        push(m, 0 - pop(m));
        break;
    case USP_DW_OP_NOT:
        push(m, ~pop(m));
        break;
    case USP_DW_OP_PLUS_UCONST:
        push(m, pop(m) + usp_cursor_uleb128(code));
        break;
    case USP_DW_OP_SKIP:
        branch(m, true);
        break;
    case USP_DW_OP_BRA:
        branch(m, pop(m) != 0);
        break;
    default:
        if (!execute_numbered(m, opcode))
            push(m, combine(m, opcode));
    }
}

usp_evaluation usp_expression_evaluate(usp_bytes code, const usp_expression_inputs *inputs,
                                       uint64_t *result) {
    machine m = {.inputs = inputs, .code = usp_cursor_over("expression", code)};
    if (inputs->cfa)
        push(&m, *inputs->cfa);
    for (int steps = 0; usp_cursor_remaining(&m.code) && m.outcome == USP_EVALUATED; steps++) {
        if (steps == MAX_STEPS)
            return USP_EVALUATION_INVALID;
        execute(&m, usp_cursor_u8(&m.code));
    }
    *result = pop(&m);
    return m.code.failure ? USP_EVALUATION_INVALID : m.outcome;
}

void usp_expression_simplify(usp_bytes code, const usp_arch *arch, usp_location *location) {
    usp_cursor c = usp_cursor_over("expression", code);
    uint8_t opcode = usp_cursor_u8(&c);
    unsigned base = opcode - (unsigned)USP_DW_OP_BREG0;
    if (!is_in_family(opcode, USP_DW_OP_BREG0) || base >= arch->register_count)
        return;
    int64_t offset = usp_cursor_sleb128(&c);
    bool loads = location->kind == USP_LOCATION_SAVED_EXPRESSION;
    if (!loads && usp_cursor_remaining(&c)) {
        if (usp_cursor_u8(&c) != USP_DW_OP_DEREF)
            return;
        loads = true;
    }
    if (c.failure || usp_cursor_remaining(&c) || offset != (int32_t)offset)
        return;
    *location = loads ? usp_location_saved(base, (int32_t)offset)
                      : usp_location_value(base, (int32_t)offset);
}
