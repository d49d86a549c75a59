/* HTTP headers that the user supplies. They may hold secrets, so no error quotes one. */
#ifndef USP_NET_HEADERS_H
#define USP_NET_HEADERS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

typedef struct usp_header_line {
    const char *text; /* "Name: value" */
    const struct usp_header_line *next;
} usp_header_line;

/* Start one as `(usp_headers){.memory = arena}`. The lines last as long as that arena. */
typedef struct usp_headers {
    usp_arena *memory;
    const usp_header_line *first;
    usp_header_line *last;
} usp_headers;

/* The next three functions trim the blanks around their text, and give USP_E_MALFORMED if the
 * result would not be one header. */
usp_status usp_headers_add_line(usp_headers *headers, usp_bytes line, usp_error *err);
/* The value is `scheme`, such as "Bearer " or "", and then `value`. */
usp_status usp_headers_add(usp_headers *headers, usp_bytes name, const char *scheme,
                           usp_bytes value, usp_error *err);
/* Takes "name=value,name=value", with the values escaped as in a URL. That is the form of
 * OpenTelemetry's variables. */
usp_status usp_headers_add_pairs(usp_headers *headers, const char *pairs, usp_error *err);

/* Adds a header for each line of `text` that is not blank. `on_bad_line` hears of each line that is
 * no header, by its number from 1. False when memory runs out. */
bool usp_headers_add_lines(usp_headers *headers, usp_bytes text,
                           void (*on_bad_line)(void *state, size_t number), void *state);

/* Reads a file of headers or a token, of at most 64 KiB, without any byte order mark. It may be a
 * pipe, which keeps a secret off the disk. The caller deinitialises `text`, after a failure too. */
usp_status usp_read_secret_file(const usp_allocator *allocator, const char *path, usp_buffer *text,
                                usp_error *err);

#endif
