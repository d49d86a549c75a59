/* Writes what `unspool inspect` shows, for people to read. */
#ifndef USP_OUTPUT_INSPECTION_H
#define USP_OUTPUT_INSPECTION_H

#include "unwind/table.h"

#include <stdio.h>

/* The identity of a module that was opened from a file, the unwind and debug data that it has, and
 * where its debug files were looked for. */
void usp_write_module_report(FILE *out, usp_module *module);

/* The function at the query's address, what the tables say of it, and the rule that a walk would
 * use. Addresses are shown with `base` added. Fails only for want of memory. */
usp_status usp_write_rule_report(FILE *out, const usp_rule_query *query, uint64_t base,
                                 usp_error *err);

#endif
