#include "output/sym_rule.h"

#include "base/cursor.h"
#include "base/text.h"
#include "format/dwarf/expression.h"

#include <inttypes.h>

enum {
    MAX_TERMS = 8,
    NAME_SIZE = 1 + USP_DIGITS_ROOM,
    LITERAL_COUNT = 32,
};

static const char undefined[] = ".undef";

/* Returns the end of the copy, which has no terminator. For words too short to be worth a call. */
static char *copy_word(char *to, const char *word) {
    while (*word)
        *to++ = *word++;
    return to;
}

/* Breakpad has only numbers for aarch64's fp and lr, and puts a dollar before x86's registers. */
static char *spell_register(char *to, const usp_arch *arch, unsigned number) {
    if (arch == &usp_arch_aarch64 && (number == arch->fp || number == arch->link))
        return usp_spell_decimal(copy_word(to, "x"), number);
    if (arch->link == USP_NO_REGISTER)
        *to++ = '$';
    return copy_word(to, arch->register_names[number]);
}

static const char *register_name(const usp_arch *arch, unsigned number, char name[NAME_SIZE]) {
    *spell_register(name, arch, number) = '\0';
    return name;
}

typedef struct term {
    enum { TERM_TEXT, TERM_NUMBER, TERM_PC } kind;
    int64_t number; /* of TERM_PC, only the part within a page is known */
    char text[USP_SYM_TERM_SIZE];
} term;

typedef struct translator {
    const usp_arch *arch;
    usp_sym_row *row;
    uint64_t pc;
    size_t depth;
    term terms[MAX_TERMS];
} translator;

/* In STACK WIN, .raSearch is sp with the locals and the callee's parameters added. */
static bool spell_sum(const translator *t, unsigned base, int64_t offset, const char *ending,
                      char text[USP_SYM_TERM_SIZE]) {
    char *to = text;
    if (base == t->arch->sp && t->row->needs_win) {
        to = copy_word(to, ".raSearch");
        offset = (int64_t)((uint64_t)offset - t->row->locals_size);
    } else if (base < t->arch->register_count) {
        to = spell_register(to, t->arch, base);
    } else if (base == USP_BASE_CFA) {
        to = copy_word(to, t->row->needs_win ? "$T0" : ".cfa");
    } else {
        return false;
    }
    if (offset)
        to = copy_word(usp_spell_signed(copy_word(to, " "), offset), " +");
    *copy_word(to, ending) = '\0';
    return true;
}

static bool push_number(translator *t, int64_t number) {
    if (t->depth == MAX_TERMS)
        return false;
    term *top = &t->terms[t->depth++];
    top->kind = TERM_NUMBER;
    top->number = number;
    return usp_format(top->text, sizeof top->text, "%" PRId64, number);
}

static bool push_register(translator *t, unsigned number, int64_t offset) {
    if (!push_number(t, (int64_t)(t->pc + (uint64_t)offset)))
        return false;
    term *top = &t->terms[t->depth - 1];
    top->kind = number == t->arch->pc ? TERM_PC : TERM_TEXT;
    return spell_sum(t, number, offset, "", top->text);
}

static bool append(term *to, const char *operand, const char *operation) {
    size_t used = strlen(to->text);
    to->kind = TERM_TEXT;
    return usp_format(to->text + used, sizeof to->text - used, "%s%s %s", operand[0] ? " " : "",
                      operand, operation);
}

/* Computes AND, GE and SHL of constants, which Breakpad's language lacks. They occur in PLTs, whose
 * rule depends on the pc's low bits. */
static bool fold(uint8_t operation, const term *a, const term *b, int64_t *result) {
    uint64_t left = (uint64_t)a->number;
    uint64_t right = (uint64_t)b->number;
    if (a->kind == TERM_TEXT || b->kind != TERM_NUMBER ||
        (a->kind == TERM_PC && (operation != USP_DW_OP_AND || right >= USP_SMALLEST_PAGE)))
        return false;
    *result = operation == USP_DW_OP_AND  ? (int64_t)(left & right)
              : operation == USP_DW_OP_GE ? a->number >= b->number
                                          : (int64_t)(left << right % 64);
    return operation == USP_DW_OP_AND || operation == USP_DW_OP_GE || operation == USP_DW_OP_SHL;
}

static bool combine(translator *t, uint8_t operation) {
    if (t->depth < 2)
        return false;
    term *a = &t->terms[t->depth - 2];
    const term *b = &t->terms[--t->depth];
    int64_t folded = 0;
    if (fold(operation, a, b, &folded)) {
        t->depth--;
        return push_number(t, folded);
    }
    uint64_t alignment = 0 - (uint64_t)b->number;
    char text[USP_SYM_TERM_SIZE];
    switch (operation) {
    case USP_DW_OP_PLUS:
        return append(a, b->text, "+");
    case USP_DW_OP_MINUS:
        return append(a, b->text, "-");
    case USP_DW_OP_MUL:
        return append(a, b->text, "*");
    case USP_DW_OP_AND:
        return b->kind == TERM_NUMBER && alignment && (alignment & (alignment - 1)) == 0 &&
               usp_format(text, sizeof text, "%" PRIu64, alignment) && append(a, text, "@");
    default:
        return false;
    }
}

static bool translate_operation(translator *t, usp_cursor *c) {
    uint8_t operation = usp_cursor_u8(c);
    if (operation >= USP_DW_OP_LIT0 && operation < USP_DW_OP_LIT0 + LITERAL_COUNT)
        return push_number(t, operation - USP_DW_OP_LIT0);
    if (operation >= USP_DW_OP_BREG0 && operation < USP_DW_OP_BREG0 + LITERAL_COUNT)
        return push_register(t, operation - (unsigned)USP_DW_OP_BREG0, usp_cursor_sleb128(c));
    if (operation >= USP_DW_OP_CONST1U && operation <= USP_DW_OP_CONST8S) {
        size_t width = (size_t)1 << (operation - USP_DW_OP_CONST1U) / 2;
        uint64_t value = usp_cursor_uint(c, width);
        uint64_t sign = operation & 1 ? usp_bit((unsigned)(8 * width - 1) % 64) : 0;
        return push_number(t, (int64_t)((value ^ sign) - sign));
    }
    switch (operation) {
    case USP_DW_OP_CONSTU:
        return push_number(t, (int64_t)usp_cursor_uleb128(c));
    case USP_DW_OP_CONSTS:
        return push_number(t, usp_cursor_sleb128(c));
    case USP_DW_OP_BREGX: {
        unsigned number = (unsigned)usp_min(usp_cursor_uleb128(c), USP_NO_REGISTER);
        return push_register(t, number, usp_cursor_sleb128(c));
    }
    case USP_DW_OP_PLUS_UCONST:
        return push_number(t, (int64_t)usp_cursor_uleb128(c)) && combine(t, USP_DW_OP_PLUS);
    case USP_DW_OP_DEREF:
        return t->depth && append(&t->terms[t->depth - 1], "", "^");
    case USP_DW_OP_DROP:
        return t->depth && t->depth--;
    default:
        return combine(t, operation);
    }
}

/* A register's expression starts with the CFA on the stack. */
static bool spell(translator *t, const usp_rule *rule, usp_location location, bool is_cfa,
                  char text[USP_SYM_TERM_SIZE]) {
    bool is_saved =
        location.kind == USP_LOCATION_SAVED || location.kind == USP_LOCATION_SAVED_EXPRESSION;
    const char *ending = is_saved ? " ^" : "";
    if (location.kind == USP_LOCATION_UNDEFINED)
        return false;
    if (location.kind == USP_LOCATION_VALUE || location.kind == USP_LOCATION_SAVED)
        return spell_sum(t, location.base, location.offset, ending, text);

    t->depth = 0;
    t->row->depends_on_pc = true;
    usp_bytes code = {rule->expressions + location.offset, location.expression_size};
    usp_cursor c = usp_cursor_over("DWARF expression", code);
    bool is_valid = is_cfa || push_register(t, USP_BASE_CFA, 0);
    while (is_valid && usp_cursor_remaining(&c))
        is_valid = translate_operation(t, &c);
    return is_valid && !c.failure && t->depth &&
           usp_format(text, USP_SYM_TERM_SIZE, "%s%s", t->terms[t->depth - 1].text, ending);
}

/* Breakpad's own reader drops a whole row for one undefined register, so only those that would
 * lead a walk astray are declared lost. */
static bool must_declare_lost(const usp_arch *arch, const usp_sym_row *row, unsigned number) {
    return !row->needs_win && (number == arch->pc || number == arch->fp);
}

bool usp_sym_row_init(usp_sym_row *row, const usp_arch *arch, const usp_rule *rule, uint64_t pc) {
    row->needs_win = rule->flags & USP_RULE_AFTER_PARAMETERS;
    row->parameter_size = row->needs_win ? rule->parameter_size : 0;
    bool has_locals = row->needs_win && usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->sp) &&
                      rule->cfa.offset > arch->word_size;
    row->locals_size = has_locals ? (uint32_t)(rule->cfa.offset - arch->word_size) : 0;
    row->depends_on_pc = false;
    row->columns = 0;
    translator t;
    t.arch = arch;
    t.row = row;
    t.pc = pc;
    bool is_root = usp_rule_is_root(rule, arch);
    usp_location cfa = is_root ? usp_location_value(arch->sp, 0) : rule->cfa;
    /* The language cannot say that a stack pointer is only a lower bound. With no record, readers
     * follow the frame pointer. */
    if ((rule->flags & USP_RULE_SP_UNCERTAIN) || !spell(&t, rule, cfa, true, row->cfa))
        return false;
    uint64_t registers = usp_bit(arch->register_count) - 1;
    for (uint64_t left = rule->described & registers; left; left &= left - 1) {
        unsigned number = usp_lowest_bit(left);
        if (!spell(&t, rule, rule->registers[number], false, row->registers[number])) {
            if (number == arch->sp || (number == arch->pc && !is_root))
                return false;
            if (!must_declare_lost(arch, row, number))
                continue;
            memcpy(row->registers[number], undefined, sizeof undefined);
        }
        row->columns |= usp_bit(number);
    }
    return row->columns >> arch->pc & 1;
}

/* "" for a register that keeps its value. */
static const char *column(const usp_sym_row *row, unsigned number) {
    return row->columns >> number & 1 ? row->registers[number] : "";
}

bool usp_sym_rows_are_equal(const usp_sym_row *a, const usp_sym_row *b) {
    if (a->columns != b->columns || a->needs_win != b->needs_win ||
        a->locals_size != b->locals_size || a->parameter_size != b->parameter_size ||
        strcmp(a->cfa, b->cfa) != 0)
        return false;
    for (uint64_t left = a->columns; left; left &= left - 1)
        if (strcmp(a->registers[usp_lowest_bit(left)], b->registers[usp_lowest_bit(left)]) != 0)
            return false;
    return true;
}

static void put_column(usp_printer *out, const char *name, const char *text) {
    char *to = usp_printer_room(out, NAME_SIZE + USP_SYM_TERM_SIZE + sizeof " : ");
    if (to)
        usp_printer_advance(out,
                            copy_word(copy_word(copy_word(copy_word(to, " "), name), ": "), text));
}

void usp_sym_row_put_cfi(usp_printer *out, const usp_arch *arch, const usp_sym_row *row,
                         const usp_sym_row *before) {
    if (!before || strcmp(row->cfa, before->cfa) != 0)
        put_column(out, ".cfa", row->cfa);
    if (!before || strcmp(row->registers[arch->pc], before->registers[arch->pc]) != 0)
        put_column(out, ".ra", row->registers[arch->pc]);
    uint64_t columns = row->columns | (before ? before->columns : 0);
    for (uint64_t left = columns & ~usp_bit(arch->pc); left; left &= left - 1) {
        unsigned number = usp_lowest_bit(left);
        const char *text = column(row, number);
        if (before && strcmp(text, column(before, number)) == 0)
            continue;
        char name[NAME_SIZE];
        register_name(arch, number, name);
        put_column(out, name, text[0] ? text : number == arch->sp ? ".cfa" : name);
    }
    usp_put_char(out, '\n');
}

/* A program's assignments take effect at once, so the registers that others are based on go last.
 */
void usp_sym_row_put_win(usp_printer *out, const usp_arch *arch, const usp_sym_row *row) {
    static const uint8_t order[] = {USP_X86_EIP, USP_X86_ESI, USP_X86_EDI, USP_X86_EBX,
                                    USP_X86_EBP};
    usp_put_format(out, " 0 0 %" PRIx32 " 0 %" PRIx32 " 0 1 $T0 %s =", row->parameter_size,
                   row->locals_size, row->cfa);
    char name[NAME_SIZE];
    for (size_t i = 0; i < USP_COUNT_OF(order); i++)
        if (column(row, order[i])[0])
            usp_put_format(out, " %s %s =", register_name(arch, order[i], name),
                           row->registers[order[i]]);
    const char *sp = column(row, arch->sp);
    usp_put_format(out, " $esp %s =\n", sp[0] ? sp : "$T0");
}
