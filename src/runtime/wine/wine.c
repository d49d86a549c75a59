/* Wine runs Windows programs in a Linux process. Its ntdll has a Windows side, ntdll.dll, and a
 * Unix side, ntdll.so, and each thread has a stack for each side. */
#include "runtime/ntdll.h"
#include "runtime/runtime.h"
#include "runtime/wine/loader.h"
#include "runtime/wine/rules.h"

/* Windows' own ntdll.dll passes too, but its tables are not of the shapes that are corrected. */
static bool recognise(usp_module *module) {
    return usp_module_is_ntdll(module) || strcmp(usp_module_name(module), "ntdll.so") == 0;
}

static bool amend_rule(const usp_runtime *runtime, const usp_rule_query *query,
                       usp_found_rule *found) {
    (void)runtime;
    if (usp_module_is_ntdll(query->module))
        return usp_wine_amend_windows_rule(query, found);
    usp_wine_amend_unix_rule(query, found);
    return true;
}

const usp_runtime_kind usp_runtime_wine = {
    .recognise = recognise,
    .amend_rule = amend_rule,
    .serves_system_calls = true,
    .loader = &usp_wine_loader,
};
