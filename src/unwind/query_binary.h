/* For unwind formats that belong to one CPU and one kind of file. */
#ifndef USP_UNWIND_QUERY_BINARY_H
#define USP_UNWIND_QUERY_BINARY_H

#include "unwind/table.h"

/* The module's binary, or NULL unless it has that CPU and format. This must be cheap, since every
 * unwind format is asked about every address. */
static inline const usp_binary *usp_query_binary(const usp_rule_query *query, usp_cpu cpu,
                                                 const usp_binary_format *format) {
    const usp_binary *binary =
        query->arch->cpu == cpu ? usp_module_file(query->module, USP_ROLE_CODE) : NULL;
    return binary && binary->format == format && binary->cpu == cpu ? binary : NULL;
}

#endif
