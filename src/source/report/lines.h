/* The lines of a crash report as people paste or save it, in UTF-8 or UTF-16, without colour
 * escapes, non-breaking spaces and blanks at their ends.
 *
 * A log's prefix stays on each line, since there is no end to the kinds of prefix. Readers search a
 * line for the words that they know, and so learn from their frames how long the prefix is. */
#ifndef USP_SOURCE_REPORT_LINES_H
#define USP_SOURCE_REPORT_LINES_H

#include "base/bytes.h"

typedef struct usp_lines {
    usp_bytes rest;
    bool is_utf16, is_big_endian;
    uint8_t line_end;
    char *buffer; /* borrowed; a line that does not fit it is cut */
    size_t buffer_size;
} usp_lines;

/* A binary file has no lines. */
usp_lines usp_lines_of(usp_bytes file, char *buffer, size_t buffer_size);

/* The line is valid until the next call. False when none is left. */
bool usp_lines_next(usp_lines *lines, usp_bytes *line);

typedef bool usp_line_test(void *state, usp_bytes line);

/* Whether `test` accepts some line of the file. To keep the search of a huge log cheap, it sees
 * only the lines that hold one of the `keys`, which end with NULL. A key has no blanks, and is
 * fastest if its first character is rare. */
bool usp_has_line(usp_bytes file, const char *const *keys, usp_line_test *test, void *state);

#endif
