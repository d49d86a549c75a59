/* The members of a ZIP archive, such as an Android APK. Borrows the file's bytes and allocates
 * nothing. Specification: PKWARE's APPNOTE. No ZIP64, and no decompression: Android loads a library
 * in place only if it is stored as it is. */
#ifndef USP_FORMAT_ZIP_H
#define USP_FORMAT_ZIP_H

#include "base/cursor.h"

typedef struct usp_zip {
    usp_bytes bytes;
    usp_cursor directory; /* at the next member */
} usp_zip;

typedef struct usp_zip_member {
    usp_bytes name;
    bool is_compressed;
    uint32_t header_offset, stored_size;
} usp_zip_member;

bool usp_zip_recognise(usp_bytes file);
usp_status usp_zip_init(usp_zip *zip, usp_bytes file, usp_error *err);

/* False after the last, or when `zip->directory` fails. */
bool usp_zip_next(usp_zip *zip, usp_zip_member *member);

/* A member's bytes as they are stored; empty if its header is damaged. Touches the member's own
 * page of the file. */
usp_bytes usp_zip_member_bytes(const usp_zip *zip, const usp_zip_member *member);

#endif
