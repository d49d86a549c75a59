/* A module never changes its mind about its files, since indexes and caches rest on them. When what
 * it found is out of date, the module is stale, and a fresh module takes its place. */
#ifndef USP_MODULE_RENEWAL_H
#define USP_MODULE_RENEWAL_H

#include "module/module.h"

/* Gives a reference to a module of the same build that is not stale: `module` itself if possible.
 * The result has no binary, and a problem that says why, if that build's file is gone. */
usp_status usp_module_renew(usp_module *module, usp_module **fresh, usp_error *err);

/* Gives a reference to the module's one provisional copy, which shares no failed search and no
 * index with it. */
usp_status usp_module_copy(usp_module *module, usp_module **copy, usp_error *err);
/* Borrowed; NULL if none has been made. */
usp_module *usp_module_existing_copy(usp_module *module);

/* Whether all of the copy's searches have the same outcome for `module`, which is not stale. This
 * makes those searches for `module`. */
bool usp_module_has_same_files(usp_module *copy, usp_module *module);

#endif
