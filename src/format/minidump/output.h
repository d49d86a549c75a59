/* The file that a minidump is written to: it appends through a buffer, and fills in places that
 * were set aside earlier. Async-signal-safe, if the callback is. Failure is sticky. */
#ifndef USP_FORMAT_MINIDUMP_OUTPUT_H
#define USP_FORMAT_MINIDUMP_OUTPUT_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum { USP_MINIDUMP_BUFFER_SIZE = 16 << 10 };

/* Writes all of `bytes` at `offset`, as pwrite does: what is passed over must read as zeros. */
typedef bool usp_minidump_write_fn(void *context, uint64_t offset, usp_bytes bytes);

/* The format's way to point at a part of the file. All zeros stand for "absent". */
typedef struct usp_minidump_location {
    uint32_t size, offset;
} usp_minidump_location;

typedef struct usp_minidump_output {
    usp_minidump_write_fn *write;
    void *context;
    bool has_failed; /* a write has failed, or the file has outgrown the format's 4 GiB */
    uint32_t size;   /* of the file, with the bytes that are still in the buffer */
    size_t buffered;
    uint8_t buffer[USP_MINIDUMP_BUFFER_SIZE];
} usp_minidump_output;

void usp_minidump_output_flush(usp_minidump_output *out);

/* Pads the file to where a record may start, and returns that offset. */
uint32_t usp_minidump_output_align(usp_minidump_output *out);
void usp_minidump_output_append(usp_minidump_output *out, usp_bytes bytes);
/* Aligns, and appends. */
usp_minidump_location usp_minidump_output_add(usp_minidump_output *out, usp_bytes bytes);

/* Sets a place aside, and returns its offset. */
uint32_t usp_minidump_output_reserve(usp_minidump_output *out, uint64_t size);
void usp_minidump_output_fill(usp_minidump_output *out, uint64_t offset, usp_bytes bytes);

/* Each adds a string with its length and terminator, in the encoding that it names, and returns its
 * offset. `text` is UTF-8, in which a malformed byte becomes U+FFFD. */
uint32_t usp_minidump_output_add_utf16(usp_minidump_output *out, usp_bytes text);
uint32_t usp_minidump_output_add_utf8(usp_minidump_output *out, usp_bytes text);

/* Adds the first readable run of a range of memory, and moves `address` to the start of that. */
usp_minidump_location usp_minidump_output_add_memory(usp_minidump_output *out,
                                                     const usp_memory *memory, uint64_t *address,
                                                     uint64_t size);

#endif
