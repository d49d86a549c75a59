/* Reads the size-prefixed structs of the public API, from callers older or newer than we are. */
#ifndef USP_BASE_OPTIONS_H
#define USP_BASE_OPTIONS_H

#include "base/error.h"

/* Fills `ours` from `theirs`, which may be NULL. Fields that an older caller lacks become 0, and a
 * newer caller's extra fields must be 0. */
usp_status usp_options_load(void *ours, size_t our_size, const void *theirs, usp_error *err);

usp_status usp_options_check_flags(uint32_t flags, uint32_t known, usp_error *err);

#endif
