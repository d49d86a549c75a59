/* Windows starts a thread in ntdll without a call. The tables do not say so, and what lies in the
 * place of a return address there is junk. */
#include "runtime/ntdll.h"

#include "module/module_symbols.h"
#include "runtime/runtime.h"

bool usp_module_is_ntdll(usp_module *module) {
    return strcmp(usp_module_name(module), "ntdll.dll") == 0;
}

bool usp_ntdll_find_function(const usp_rule_query *query, const char **name) {
    const usp_symbol_table *table = usp_module_symbol_table(query->module);
    usp_function_symbol function;
    bool is_found = table && usp_symbol_table_find(table, usp_query_address(query), &function);
    *name = is_found && function.name ? function.name : "";
    return table != NULL;
}

bool usp_ntdll_is_function(const char *symbol, const char *name) {
    symbol += symbol[0] == '_';
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 && (!symbol[length] || symbol[length] == '@');
}

void usp_ntdll_mark_thread_start(const usp_rule_query *query, usp_found_rule *found) {
    usp_rule_init_root(&found->rule, query->arch);
    found->source = "start of a thread";
}

static bool amend_rule(const usp_runtime *runtime, const usp_rule_query *query,
                       usp_found_rule *found) {
    (void)runtime;
    const char *function = NULL;
    if (!usp_ntdll_find_function(query, &function))
        return false;
    if (usp_ntdll_is_function(function, "LdrInitializeThunk") ||
        usp_ntdll_is_function(function, "RtlUserThreadStart"))
        usp_ntdll_mark_thread_start(query, found);
    return true;
}

const usp_runtime_kind usp_runtime_ntdll = {.recognise = usp_module_is_ntdll,
                                            .amend_rule = amend_rule};
