/* The postfix language of Windows x86 frame programs, which Breakpad's STACK CFI borrowed.
 * Programs are run on symbols instead of values: each result is a term over the callee's
 * registers. Most terms come out as a register plus an offset, or a load from there, which the
 * walker's fast path takes; the rest become DWARF expressions, kept with the module. */
#ifndef USP_UNWIND_POSTFIX_H
#define USP_UNWIND_POSTFIX_H

#include "machine/rule.h"
#include "module/module.h"

enum {
    USP_TERM_CODE_SIZE = 96,
    USP_POSTFIX_VARIABLES = 32,
};

typedef enum usp_term_kind {
    USP_TERM_UNKNOWN,
    USP_TERM_CONSTANT,   /* number */
    USP_TERM_RELATIVE,   /* base + number */
    USP_TERM_LOADED,     /* the word at base + number */
    USP_TERM_EXPRESSION, /* what code yields */
} usp_term_kind;

typedef struct usp_term {
    uint8_t kind, base, code_size;
    int64_t number;
    uint8_t code[USP_TERM_CODE_SIZE];
} usp_term;

static inline usp_term usp_term_constant(int64_t number) {
    return (usp_term){.kind = USP_TERM_CONSTANT, .number = number};
}

static inline usp_term usp_term_relative(unsigned base, int64_t offset) {
    return (usp_term){.kind = USP_TERM_RELATIVE, .base = (uint8_t)base, .number = offset};
}

/* Start one with usp_postfix_init. Names are borrowed. */
typedef struct usp_postfix {
    const usp_arch *arch;
    usp_term cfa; /* what ".cfa" stands for */
    size_t variable_count;
    struct {
        usp_bytes name;
        usp_term value;
    } variables[USP_POSTFIX_VARIABLES];
    uint64_t assigned; /* bit N says that registers[N] is the caller's value */
    usp_term registers[USP_RULE_REGISTERS];
} usp_postfix;

void usp_postfix_init(usp_postfix *machine, const usp_arch *arch);

/* Takes any spelling: "$rbp", "x29", "fp". USP_NO_REGISTER for those that no rule tracks. */
unsigned usp_postfix_register(const usp_arch *arch, usp_bytes name);

/* The next three functions return false if the text is malformed, or too complex. */

/* Gives a register or variable a value, as "=" does. */
bool usp_postfix_assign(usp_postfix *machine, usp_bytes name, const usp_term *value);
/* A program of assignments: "$T0 $ebp = $eip $T0 4 + ^ =". */
bool usp_postfix_run(usp_postfix *machine, usp_bytes program);
/* One expression: ".cfa -8 + ^". */
bool usp_postfix_evaluate(usp_postfix *machine, usp_bytes expression, usp_term *result);

/* Makes a rule of the machine's CFA and assigned registers. */
usp_status usp_postfix_to_rule(const usp_postfix *machine, usp_module *module, usp_rule *rule,
                               usp_error *err);

#endif
