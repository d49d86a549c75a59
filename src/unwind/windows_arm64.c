/* This format is not read yet. */
#include "unwind/table.h"

usp_status usp_windows_arm64_find(const usp_rule_query *query, usp_table_entry *entry,
                                  usp_error *err) {
    (void)query, (void)entry;
    return usp_fail(err, USP_E_MISSING, "no such table");
}
