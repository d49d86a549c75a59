/* Windows x64: finds the row of the function table around an address. */
#include "module/binary_pe.h"
#include "unwind/query_binary.h"
#include "unwind/windows_x64_rule.h"

usp_status usp_windows_x64_find(const usp_rule_query *query, usp_table_entry *entry,
                                usp_error *err) {
    uint64_t address = usp_query_address(query);
    const usp_binary *binary = usp_query_binary(query, USP_CPU_X86_64, &usp_format_pe);
    usp_pe_function function;
    if (!binary || !usp_pe_function_around(usp_binary_pe_functions(binary), address, &function))
        return usp_fail(err, USP_E_MISSING, "no function table covers the address");
    return usp_windows_x64_translate(usp_binary_pe(binary), function, address, entry, err);
}
