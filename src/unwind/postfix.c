#include "unwind/postfix.h"

#include "base/interner.h"
#include "base/text.h"
#include "format/dwarf/expression.h"

enum {
    MAX_DEPTH = 16,
    CODEVIEW_EAX = 17, /* the other seven follow, in the order of their DWARF numbers */
};

unsigned usp_postfix_register(const usp_arch *arch, usp_bytes name) {
    bool has_dollar = usp_take_prefix(&name, "$");
    for (unsigned number = 0; number < arch->register_count; number++)
        if (usp_text_is(name, arch->register_names[number]))
            return number;

    uint64_t number = 0;
    if (arch->link == USP_NO_REGISTER) {
        bool is_numbered =
            has_dollar && usp_parse_decimal(name, &number) && number - CODEVIEW_EAX <= USP_X86_EDI;
        return is_numbered ? (unsigned)number - CODEVIEW_EAX : USP_NO_REGISTER;
    }
    if (usp_text_is(name, "fp"))
        return arch->fp;
    if (usp_text_is(name, "lr"))
        return arch->link;
    bool is_numbered = usp_bytes_start_with(name, arch->register_names[0], 1) &&
                       usp_parse_decimal(usp_bytes_clip(name, 1, UINT64_MAX), &number) &&
                       number < arch->register_count;
    return is_numbered ? (unsigned)number : USP_NO_REGISTER;
}

void usp_postfix_init(usp_postfix *machine, const usp_arch *arch) {
    machine->arch = arch;
    machine->cfa.kind = USP_TERM_UNKNOWN;
    machine->variable_count = 0;
    machine->assigned = 0;
}

/* A term whose code outgrows its room becomes unknown. */
static void emit(usp_term *term, uint8_t byte) {
    if (term->code_size == USP_TERM_CODE_SIZE)
        term->kind = USP_TERM_UNKNOWN;
    else
        term->code[term->code_size++] = byte;
}

static void emit_with_number(usp_term *term, unsigned opcode, int64_t number) {
    emit(term, (uint8_t)opcode);
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        emit(term, (uint8_t)(number & 0x7f) | 0x80);
    emit(term, (uint8_t)(number & 0x7f));
}

/* Appends code that pushes the value of `term`. */
static void emit_term(usp_term *target, const usp_term *term) {
    switch (term->kind) {
    case USP_TERM_CONSTANT:
        emit_with_number(target, USP_DW_OP_CONSTS, term->number);
        break;
    case USP_TERM_RELATIVE:
    case USP_TERM_LOADED:
        emit(target, USP_DW_OP_BREGX);
        emit_with_number(target, term->base, term->number);
        if (term->kind == USP_TERM_LOADED)
            emit(target, USP_DW_OP_DEREF);
        break;
    case USP_TERM_EXPRESSION:
        for (size_t i = 0; i < term->code_size; i++)
            emit(target, term->code[i]);
        break;
    default:
        target->kind = USP_TERM_UNKNOWN;
    }
}

static usp_term load(const usp_term *address) {
    usp_term result = {.kind = USP_TERM_EXPRESSION};
    if (address->kind == USP_TERM_RELATIVE) {
        result = *address;
        result.kind = USP_TERM_LOADED;
    } else {
        emit_term(&result, address);
        emit(&result, USP_DW_OP_DEREF);
    }
    return result;
}

/* "@" rounds down to a power of two. "?" is our own, and compares for equality. */
static uint8_t opcode_of(usp_bytes word) {
    switch (word.size == 1 ? word.data[0] : 0) {
    case '+':
        return USP_DW_OP_PLUS;
    case '-':
        return USP_DW_OP_MINUS;
    case '*':
        return USP_DW_OP_MUL;
    case '/':
        return USP_DW_OP_DIV;
    case '%':
        return USP_DW_OP_MOD;
    case '@':
        return USP_DW_OP_AND;
    case '?':
        return USP_DW_OP_EQ;
    default:
        return 0;
    }
}

static usp_term combine(uint8_t opcode, const usp_term *left, const usp_term *right) {
    if (opcode == USP_DW_OP_PLUS && left->kind == USP_TERM_CONSTANT) {
        const usp_term *constant = left;
        left = right;
        right = constant;
    }
    bool is_linear = left->kind == USP_TERM_CONSTANT || left->kind == USP_TERM_RELATIVE;
    bool is_sum = opcode == USP_DW_OP_PLUS || opcode == USP_DW_OP_MINUS;
    if (is_linear && is_sum && right->kind == USP_TERM_CONSTANT) {
        usp_term sum = *left;
        uint64_t addend = (uint64_t)right->number;
        sum.number =
            (int64_t)((uint64_t)left->number + (opcode == USP_DW_OP_PLUS ? addend : 0 - addend));
        return sum;
    }
    usp_term result = {.kind = USP_TERM_EXPRESSION};
    emit_term(&result, left);
    emit_term(&result, right);
    if (opcode == USP_DW_OP_AND)
        emit(&result, USP_DW_OP_NEG);
    emit(&result, opcode);
    return result;
}

static size_t find_variable(const usp_postfix *machine, usp_bytes name) {
    size_t i = 0;
    while (i < machine->variable_count &&
           !(machine->variables[i].name.size == name.size &&
             usp_bytes_start_with(name, machine->variables[i].name.data, name.size)))
        i++;
    return i;
}

bool usp_postfix_assign(usp_postfix *machine, usp_bytes name, const usp_term *value) {
    unsigned number = usp_postfix_register(machine->arch, name);
    if (number != USP_NO_REGISTER) {
        machine->registers[number] = *value;
        machine->assigned |= usp_bit(number);
        return true;
    }
    size_t i = find_variable(machine, name);
    if (name.size == 0 || i == USP_POSTFIX_VARIABLES)
        return false;
    machine->variables[i].name = name;
    machine->variables[i].value = *value;
    machine->variable_count += i == machine->variable_count;
    return true;
}

/* A name that has no value, ".undef" among them, spoils only the results that depend on it. */
static usp_term value_of(const usp_postfix *machine, usp_bytes word) {
    bool is_negative = word.data[0] == '-';
    uint64_t magnitude = 0;
    if (usp_parse_decimal(usp_bytes_clip(word, is_negative, UINT64_MAX), &magnitude))
        return usp_term_constant((int64_t)(is_negative ? 0 - magnitude : magnitude));
    if (usp_text_is(word, ".cfa"))
        return machine->cfa;
    size_t i = find_variable(machine, word);
    if (i < machine->variable_count)
        return machine->variables[i].value;
    unsigned number = usp_postfix_register(machine->arch, word);
    if (number == USP_NO_REGISTER)
        return (usp_term){.kind = USP_TERM_UNKNOWN};
    return machine->assigned >> number & 1 ? machine->registers[number]
                                           : usp_term_relative(number, 0);
}

typedef struct operand_stack {
    size_t depth;
    usp_term values[MAX_DEPTH];
    usp_bytes names[MAX_DEPTH]; /* empty for what was computed */
} operand_stack;

static bool execute(usp_postfix *machine, operand_stack *stack, usp_bytes word) {
    usp_term *values = stack->values;
    uint8_t opcode = opcode_of(word);
    if (opcode || usp_text_is(word, "=")) {
        if (stack->depth < 2)
            return false;
        stack->depth -= 2;
        size_t left = stack->depth;
        if (!opcode)
            return usp_postfix_assign(machine, stack->names[left], &values[left + 1]);
        values[left] = combine(opcode, &values[left], &values[left + 1]);
        stack->names[stack->depth++] = (usp_bytes){0};
    } else if (usp_text_is(word, "^")) {
        if (stack->depth == 0)
            return false;
        values[stack->depth - 1] = load(&values[stack->depth - 1]);
        stack->names[stack->depth - 1] = (usp_bytes){0};
    } else {
        if (stack->depth == MAX_DEPTH)
            return false;
        values[stack->depth] = value_of(machine, word);
        stack->names[stack->depth++] = word;
    }
    return true;
}

static bool execute_all(usp_postfix *machine, operand_stack *stack, usp_bytes text) {
    stack->depth = 0;
    for (usp_bytes word; (word = usp_take_word(&text)).size;) {
        /* Some versions of MSVC leave out the blank after "=". */
        size_t split = word.size > 1 && word.data[0] == '=';
        if ((split && !execute(machine, stack, usp_bytes_clip(word, 0, 1))) ||
            !execute(machine, stack, (usp_bytes){word.data + split, word.size - split}))
            return false;
    }
    return true;
}

bool usp_postfix_run(usp_postfix *machine, usp_bytes program) {
    operand_stack stack;
    return execute_all(machine, &stack, program) && stack.depth == 0;
}

bool usp_postfix_evaluate(usp_postfix *machine, usp_bytes expression, usp_term *result) {
    operand_stack stack;
    if (!execute_all(machine, &stack, expression) || stack.depth != 1)
        return false;
    *result = stack.values[0];
    return true;
}

typedef struct rule_code {
    size_t size;
    uint8_t bytes[(USP_RULE_REGISTERS + 1) * USP_TERM_CODE_SIZE];
} rule_code;

/* `cfa` is NULL while the CFA itself is placed. */
static usp_location location_of(const usp_term *term, const usp_arch *arch, const usp_location *cfa,
                                rule_code *code) {
    if (term->kind == USP_TERM_RELATIVE || term->kind == USP_TERM_LOADED) {
        bool is_near_cfa = cfa && usp_location_is(*cfa, USP_LOCATION_VALUE, term->base);
        uint64_t wrapped = (uint64_t)term->number - (is_near_cfa ? (uint64_t)cfa->offset : 0);
        int64_t offset = usp_sign_extend(wrapped, arch->word_size * 8U);
        unsigned base = is_near_cfa ? USP_BASE_CFA : term->base;
        if (offset == (int32_t)offset)
            return term->kind == USP_TERM_LOADED ? usp_location_saved(base, (int32_t)offset)
                                                 : usp_location_value(base, (int32_t)offset);
    }
    usp_term expression = {.kind = USP_TERM_EXPRESSION};
    emit_term(&expression, term);
    if (expression.kind == USP_TERM_UNKNOWN)
        return usp_location_undefined();
    usp_location location = {.kind = USP_LOCATION_VALUE_EXPRESSION,
                             .expression_size = expression.code_size,
                             .offset = (int32_t)code->size};
    memcpy(code->bytes + code->size, expression.code, expression.code_size);
    code->size += expression.code_size;
    return location;
}

/* The DWARF expressions that a module's rules point to. Equal ones are kept once, so they are
 * few. */
typedef struct expression_store {
    usp_mutex lock;
    usp_interner code;
} expression_store;

static bool init_store(void *index, usp_module *module) {
    expression_store *store = index;
    usp_mutex_init(&store->lock);
    usp_interner_init(&store->code, usp_module_allocator(module));
    return true;
}

static void deinit_store(void *index, const usp_allocator *allocator) {
    (void)allocator;
    expression_store *store = index;
    usp_interner_deinit(&store->code);
    usp_mutex_deinit(&store->lock);
}

static const uint8_t *keep_with_module(usp_module *module, const rule_code *code) {
    static const usp_index_type type = {sizeof(expression_store), init_store, deinit_store};
    expression_store *store = usp_module_index(module, &type);
    if (!store)
        return NULL;
    uint32_t id = 0;
    usp_mutex_lock(&store->lock);
    const uint8_t *kept = usp_interner_add(&store->code, code->bytes, code->size, &id)
                              ? usp_interner_get(&store->code, id)
                              : NULL;
    usp_mutex_unlock(&store->lock);
    return kept;
}

usp_status usp_postfix_to_rule(const usp_postfix *machine, usp_module *module, usp_rule *rule,
                               usp_error *err) {
    const usp_arch *arch = machine->arch;
    rule_code code;
    code.size = 0;
    usp_rule_init(rule, location_of(&machine->cfa, arch, NULL, &code));
    if (rule->cfa.kind == USP_LOCATION_UNDEFINED)
        return usp_fail(err, USP_E_MALFORMED, "a stack rule gives no frame address");
    for (unsigned number = 0; number < USP_RULE_REGISTERS; number++) {
        if (!(machine->assigned >> number & 1))
            continue;
        const usp_term *term = &machine->registers[number];
        bool is_kept = term->kind == USP_TERM_RELATIVE && term->base == number &&
                       term->number == 0 && number != arch->pc && number != arch->sp;
        if (is_kept)
            continue;
        usp_location location = location_of(term, arch, &rule->cfa, &code);
        bool is_cfa =
            usp_location_is(location, USP_LOCATION_VALUE, USP_BASE_CFA) && location.offset == 0;
        if (number != arch->sp || !is_cfa)
            usp_rule_set(rule, number, location);
    }
    if (code.size == 0)
        return USP_OK;
    rule->expressions = keep_with_module(module, &code);
    return rule->expressions ? USP_OK : usp_fail_memory(err);
}
