/* Decompresses a stream that arrives in pieces, in a fixed amount of memory. The stream may be
 * several files of one kind, one after the other. */
#ifndef USP_BASE_EXPANDER_H
#define USP_BASE_EXPANDER_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/error.h"

/* Each kind is read through a library that is optional at build time. Without the library, the
 * calls that need it fail with USP_E_UNSUPPORTED and name it. */
typedef enum usp_compression {
    USP_COMPRESSION_NONE,
    USP_COMPRESSION_ZLIB, /* only in sections, so no expander reads it */
    USP_COMPRESSION_ZSTD,
    USP_COMPRESSION_XZ,
    USP_COMPRESSION_GZIP,
    USP_COMPRESSION_LZ4,
} usp_compression;

/* Tells a compressed file by its first six bytes. */
usp_compression usp_compression_of_file(usp_bytes head);

typedef struct usp_expander usp_expander;

usp_status usp_expander_create(const usp_allocator *allocator, usp_compression compression,
                               usp_expander **expander, usp_error *err);
void usp_expander_destroy(usp_expander *expander);

/* Decompresses into `output`, and takes the bytes that it uses off `input`. If `output` is filled,
 * more may be waiting even with no input left. `*produced` is set after a failure too. */
usp_status usp_expander_read(usp_expander *expander, usp_bytes *input, void *output,
                             size_t capacity, size_t *produced, usp_error *err);

/* Whether the stream may end after what has been read. */
bool usp_expander_is_whole(const usp_expander *expander);

#endif
