/* Whether what a module has found out about its files still holds. */
#ifndef USP_MODULE_STALENESS_H
#define USP_MODULE_STALENESS_H

#include "module/module.h"

/* Whether a search for one of the module's files has failed, and is worth making again. */
bool usp_module_has_expired_search(usp_module *module);
/* Fails, and names the file, if one of the module's files, such as its debug file or a split unit,
 * was written to after it was opened. */
usp_status usp_module_check_unchanged(usp_module *module, usp_error *err);

#endif
