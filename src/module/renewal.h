/* A module never changes its mind about its files, since indexes and caches rest on them. When what
 * it found is out of date, the module is stale, and a fresh module takes its place. */
#ifndef USP_MODULE_RENEWAL_H
#define USP_MODULE_RENEWAL_H

#include "module/module.h"

/* Gives a reference to a module of the same build that is not stale: `module` itself if possible.
 * The result has no binary, and a problem that says why, if that build's file is gone. */
usp_status usp_module_renew(usp_module *module, usp_module **fresh, usp_error *err);

#endif
