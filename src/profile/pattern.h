/* A user's regular expression, in Perl's syntax without back references. Its searches together take
 * time in proportion to the text that they are given, or else fail. Not thread-safe. */
#ifndef USP_PROFILE_PATTERN_H
#define USP_PROFILE_PATTERN_H

#include "base/error.h"

#include <stdbool.h>

typedef struct usp_pattern usp_pattern;

/* `expression` is borrowed. A wrong one gives USP_E_ARG, with the cause and its place as the
 * error's subject. */
usp_status usp_pattern_create(const usp_allocator *allocator, const char *expression,
                              usp_pattern **pattern, usp_error *err);
void usp_pattern_destroy(usp_pattern *pattern);

/* Says whether any part of `text` matches. */
usp_status usp_pattern_search(usp_pattern *pattern, const char *text, bool *matches,
                              usp_error *err);

#endif
