/* What the program and its environment have asked of the crash handler. */
#ifndef USP_CRASH_SETTINGS_H
#define USP_CRASH_SETTINGS_H

#include "base/text.h"

#include <unspool/self.h>

typedef struct usp_crash_settings {
    uint32_t flags;
    uint64_t max_dumps, max_dump_bytes;
    char dump_folder[USP_PATH_SIZE]; /* absolute; "" if no dump is wanted */
} usp_crash_settings;

/* Gives a variable of the environment in UTF-8, or NULL. The text lasts until the next call. */
typedef char *usp_variable_fn(const char *name);

/* Makes new settings from `options`, which may be NULL, and from the environment where the options
 * leave a choice open. A relative folder counts from the current one. */
usp_status usp_crash_configure(const usp_crash_options *options, usp_variable_fn *variable,
                               usp_error *err);

/* Async-signal-safe. */
const usp_crash_settings *usp_crash_current_settings(void);

#endif
