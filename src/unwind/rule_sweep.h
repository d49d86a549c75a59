/* Finds the rules of a module's instructions in order of address. This is a fast path: it equals
 * usp_find_rule and usp_find_table_entry, but asks DWARF CFI once for each row and once for each
 * gap between FDEs. One sweep serves one thread. */
#ifndef USP_UNWIND_RULE_SWEEP_H
#define USP_UNWIND_RULE_SWEEP_H

#include "unwind/table.h"

typedef struct usp_rule_sweep {
    usp_rule_query query; /* the pc, `is_exact` and `is_thumb` are set for each look-up */
    bool remembers;       /* false if another table or a runtime has a say */
    uint64_t fde_asked_at, next_fde;

    /* What the tables say from `start` up to `end`. */
    uint64_t start, end;
    bool has_entry;
    bool is_conclusive[2]; /* without a look at the code, by whether the pc is exact */
    usp_table_entry entry;
    usp_found_rule of_entry;
    uint64_t entry_number;

    usp_found_rule found; /* an answer that did not come from `entry` alone */
} usp_rule_sweep;

void usp_rule_sweep_init(usp_rule_sweep *sweep, usp_module *module, const usp_arch *arch,
                         usp_allowance *analysis_allowance);

/* NULL if no table has an entry at `offset`; the same then holds up to the sweep's `end`. */
const usp_table_entry *usp_rule_sweep_entry(usp_rule_sweep *sweep, uint64_t offset);

/* The rule is valid until the next call; NULL when memory runs out. Two answers with the same
 * nonzero `*number` are the same rule. */
const usp_found_rule *usp_rule_sweep_find(usp_rule_sweep *sweep, uint64_t pc, bool is_exact,
                                          bool is_thumb, uint64_t *number);

#endif
