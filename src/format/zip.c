#include "format/zip.h"

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    CENTRAL_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    LOCAL_NAME_SIZE_AT = 26,
    END_DIRECTORY_SIZE_AT = 12,
    END_SIZE = 22, /* without its comment */
    METHOD_STORED = 0,
};

bool usp_zip_recognise(usp_bytes file) {
    return file.size >= END_SIZE && usp_load_le32(file.data) == LOCAL_SIGNATURE;
}

usp_status usp_zip_init(usp_zip *zip, usp_bytes file, usp_error *err) {
    for (size_t comment = 0; comment <= UINT16_MAX && END_SIZE + comment <= file.size; comment++) {
        size_t end = file.size - END_SIZE - comment;
        if (usp_load_le32(file.data + end) != END_SIGNATURE)
            continue;
        usp_cursor c = usp_cursor_at("ZIP directory", file, end + END_DIRECTORY_SIZE_AT);
        uint32_t size = usp_cursor_u32(&c);
        uint32_t offset = usp_cursor_u32(&c);
        if (usp_cursor_u16(&c) != comment)
            continue;
        if (offset == UINT32_MAX)
            return usp_fail(err, USP_E_UNSUPPORTED, "is a ZIP64 archive, which is not supported");
        usp_cursor_seek(&c, offset);
        *zip = (usp_zip){file, usp_cursor_split(&c, size)};
        return usp_cursor_check(&c, err);
    }
    return usp_fail(err, USP_E_MALFORMED, "is not a whole ZIP archive");
}

bool usp_zip_next(usp_zip *zip, usp_zip_member *member) {
    usp_cursor *c = &zip->directory;
    if (usp_cursor_remaining(c) == 0)
        return false;
    if (usp_cursor_u32(c) != CENTRAL_SIGNATURE)
        usp_cursor_fail(c, "an entry's signature is absent");
    usp_cursor_skip(c, 6); /* versions and flags */
    member->is_compressed = usp_cursor_u16(c) != METHOD_STORED;
    usp_cursor_skip(c, 8); /* time and checksum */
    member->stored_size = usp_cursor_u32(c);
    usp_cursor_skip(c, 4); /* the size when expanded */
    uint16_t name_size = usp_cursor_u16(c);
    uint32_t rest_size = usp_cursor_u16(c); /* extra fields, and then a comment */
    rest_size += usp_cursor_u16(c);
    usp_cursor_skip(c, 8); /* disk and attributes */
    member->header_offset = usp_cursor_u32(c);
    member->name = usp_cursor_bytes(c, name_size);
    usp_cursor_skip(c, rest_size);
    return !c->failure;
}

/* zipalign pads the extra field of the member's own header, so the directory's cannot stand in. */
usp_bytes usp_zip_member_bytes(const usp_zip *zip, const usp_zip_member *member) {
    usp_cursor c = usp_cursor_at("ZIP member", zip->bytes, member->header_offset);
    if (usp_cursor_u32(&c) != LOCAL_SIGNATURE)
        return (usp_bytes){0};
    usp_cursor_seek(&c, (uint64_t)member->header_offset + LOCAL_NAME_SIZE_AT);
    uint32_t rest_size = usp_cursor_u16(&c); /* its name, and then extra fields */
    rest_size += usp_cursor_u16(&c);
    usp_cursor_skip(&c, rest_size);
    return usp_cursor_bytes(&c, member->stored_size);
}
