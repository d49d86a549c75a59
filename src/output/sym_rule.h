/* A rule in Breakpad's postfix language. */
#ifndef USP_OUTPUT_SYM_RULE_H
#define USP_OUTPUT_SYM_RULE_H

#include "machine/rule.h"
#include "output/printer.h"

enum { USP_SYM_TERM_SIZE = 96 };

/* The expression of each column that does not keep its value. */
typedef struct usp_sym_row {
    bool needs_win; /* it depends on the callee's parameters, which only STACK WIN can say */
    bool depends_on_pc;
    uint64_t columns;                     /* bit N says that registers[N] applies */
    uint32_t locals_size, parameter_size; /* for STACK WIN */
    char cfa[USP_SYM_TERM_SIZE];
    char registers[USP_RULE_REGISTERS][USP_SYM_TERM_SIZE]; /* the pc's is the return address */
} usp_sym_row;

/* False if the language cannot express the rule at `pc`. */
bool usp_sym_row_init(usp_sym_row *row, const usp_arch *arch, const usp_rule *rule, uint64_t pc);
bool usp_sym_rows_are_equal(const usp_sym_row *a, const usp_sym_row *b);

/* Each prints the end of a record. `before` is NULL for the first row of a STACK CFI INIT. */
void usp_sym_row_put_cfi(usp_printer *out, const usp_arch *arch, const usp_sym_row *row,
                         const usp_sym_row *before);
void usp_sym_row_put_win(usp_printer *out, const usp_arch *arch, const usp_sym_row *row);

#endif
