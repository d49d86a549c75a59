/* Presents a module to the analyser: its bytes, its functions' bounds and its tables. The analyser
 * then works in the file's own addresses, which are those that its jump tables hold. */
#ifndef USP_UNWIND_MODULE_CODE_H
#define USP_UNWIND_MODULE_CODE_H

#include "unwind/analysis/analyse.h"
#include "unwind/table.h"

/* Points into itself, so it cannot be copied. */
typedef struct usp_module_code {
    const usp_rule_query *query;
    const usp_binary *binary;
    usp_memory memory;
    usp_analysis_request request;
} usp_module_code;

/* `entry` is the table's for the query, or NULL. Reads no code yet. */
void usp_module_code_init(usp_module_code *code, const usp_rule_query *query,
                          const usp_binary *binary, const usp_table_entry *entry);

#endif
