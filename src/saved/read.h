/* Reads a saved profile, whose format is recognised by its content. */
#ifndef USP_SAVED_READ_H
#define USP_SAVED_READ_H

#include "base/error.h"
#include "profile/profile.h"

/* `bytes` may be compressed with gzip. The profile has at least USP_DETAIL_LINES, and on success
 * the caller deinitialises it. `warning` says what had to be left out; its status is USP_OK if
 * nothing was. Errors and warnings leave the file's name to the caller. */
usp_status usp_read_profile(const usp_allocator *allocator, usp_bytes bytes, usp_profile *profile,
                            usp_error *warning, usp_error *err);

#endif
