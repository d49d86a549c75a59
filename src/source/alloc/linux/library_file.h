/* The library that is preloaded travels inside unspool, and the loader needs it as a file. That
 * file is named after its contents and stays, since the command's descendants may start programs
 * long after unspool has ended, and the loader would complain on their standard error. */
#ifndef USP_SOURCE_ALLOC_LINUX_LIBRARY_FILE_H
#define USP_SOURCE_ALLOC_LINUX_LIBRARY_FILE_H

#include "base/text.h"

/* Writes the file, unless it is there already. */
usp_status usp_place_library(usp_bytes library, char path[USP_PATH_SIZE], usp_error *err);

#endif
