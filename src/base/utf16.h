/* Text in UTF-16, as Windows writes it. */
#ifndef USP_BASE_UTF16_H
#define USP_BASE_UTF16_H

#include "base/cursor.h"

/* Converts to UTF-8 up to the cursor's end, a zero or the end of `text`, which is then terminated.
 * Half of a pair of surrogates becomes U+FFFD. Returns the length. */
size_t usp_utf16_decode(usp_cursor *c, char *text, size_t size);

#endif
