/* A dSYM bundle is a folder, in which one file has the debug data. */
#ifndef USP_MODULE_BUNDLE_H
#define USP_MODULE_BUNDLE_H

#include "base/text.h"

#include <unspool/module.h>

/* False unless `path` is a bundle that holds any file. */
bool usp_bundle_find_file(usp_context *context, const char *path, char file[USP_PATH_SIZE]);

#endif
