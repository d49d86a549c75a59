/* Static libraries in the BSD format that Apple's tools write, and in GNU's as far as names fit
 * their header. Borrows the file's bytes. Specification: ar(5). */
#ifndef USP_FORMAT_MACHO_ARCHIVE_H
#define USP_FORMAT_MACHO_ARCHIVE_H

#include "base/cursor.h"

typedef struct usp_archive_member {
    usp_bytes name, bytes;
    uint64_t modified; /* in seconds */
} usp_archive_member;

/* A cursor at the first member. It has failed if the file is no archive. */
usp_cursor usp_archive_members(usp_bytes file);
/* False after the last, or at a damaged one. */
bool usp_archive_next(usp_cursor *members, usp_archive_member *member);

#endif
