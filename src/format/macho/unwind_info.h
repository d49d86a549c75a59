/* Looks up an address in __unwind_info, Apple's two-level table of compact unwind encodings.
 * Borrows the section's bytes and allocates nothing.
 * Specification: Apple's <mach-o/compact_unwind_encoding.h>.
 * An entry runs to the next one, and linkers fold neighbours that have the same encoding. */
#ifndef USP_FORMAT_MACHO_UNWIND_INFO_H
#define USP_FORMAT_MACHO_UNWIND_INFO_H

#include "base/cursor.h"

typedef struct usp_compact_entry {
    uint32_t start, end; /* offsets from the image's start */
    uint32_t encoding;
} usp_compact_entry;

/* USP_E_MISSING if the table does not reach the offset. */
usp_status usp_unwind_info_find(usp_bytes section, uint64_t offset, usp_compact_entry *entry,
                                usp_error *err);

#endif
