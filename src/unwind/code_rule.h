/* Weighs a table's entry against the instructions that it describes, and relies on the
 * instructions alone where there is no entry. Knows no module, takes no locks and allocates
 * nothing. */
#ifndef USP_UNWIND_CODE_RULE_H
#define USP_UNWIND_CODE_RULE_H

#include "unwind/analysis/analyse.h"
#include "unwind/table.h"

/* The code around a query's pc, in whatever addresses the request uses. */
typedef struct usp_code_view {
    usp_analysis_request request;
    uint64_t entry_point; /* 0 if it is not known */
    bool is_executable;
    bool has_entry_for_every_frame; /* so code without an entry is a leaf */
} usp_code_view;

/* In the calls below, `entry` is NULL if no table covers the pc. */

/* `base` leads from the entry's addresses to the request's. */
void usp_request_set_entry(usp_analysis_request *request, const usp_table_entry *entry,
                           uint64_t base);

bool usp_needs_analysis(const usp_rule_query *query, const usp_table_entry *entry);
/* Whether usp_consult_code would read any code. */
bool usp_needs_code(const usp_rule_query *query, const usp_table_entry *entry);

/* `found` holds what the tables gave, and is changed where the code knows better. */
void usp_consult_code(const usp_rule_query *query, const usp_table_entry *entry,
                      const usp_code_view *code, usp_found_rule *found);

#endif
