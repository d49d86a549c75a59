/* The library that `record --alloc` preloads. It is part of the program, which therefore works
 * wherever it is copied. */
#ifndef USP_CLI_LINUX_ALLOC_LIBRARY_H
#define USP_CLI_LINUX_ALLOC_LIBRARY_H

#include "base/bytes.h"

usp_bytes cli_alloc_library(void);

#endif
