#include "module/archive.h"

#include "base/allowance.h"
#include "format/elf/elf.h"
#include "format/zip.h"

bool usp_archive_member_has_identity(usp_bytes bytes, const usp_identity *wanted) {
    usp_elf elf;
    usp_identity identity = {0};
    if (usp_elf_recognise(bytes) && usp_elf_init(&elf, bytes, NULL) == USP_OK)
        usp_identity_set_build_id(&identity, usp_elf_build_id(&elf));
    return usp_identity_compare(&identity, wanted) == USP_MATCH_SAME;
}

static uint64_t offset_of(const usp_zip *zip, usp_bytes bytes) {
    return (uint64_t)(bytes.data - zip->bytes.data);
}

static bool is_wanted(const usp_zip *zip, const usp_zip_member *member, usp_wanted_member wanted,
                      usp_allowance *allowance) {
    if (wanted.name)
        return member->name.size > 0 && usp_text_is(member->name, wanted.name);
    if (member->is_compressed || (wanted.file_offset && member->header_offset > wanted.file_offset))
        return false;
    usp_bytes bytes = usp_zip_member_bytes(zip, member);
    if (wanted.file_offset)
        return usp_elf_recognise(bytes) && wanted.file_offset - offset_of(zip, bytes) < bytes.size;
    usp_allowance_spend(allowance, bytes.size);
    return wanted.identity && usp_archive_member_has_identity(bytes, wanted.identity);
}

usp_status usp_archive_find_member(usp_bytes file, usp_wanted_member wanted, usp_bytes *name,
                                   usp_bytes *bytes, usp_error *err) {
    usp_zip zip;
    USP_TRY(usp_zip_init(&zip, file, err));
    usp_zip_member member;
    usp_allowance allowance = usp_allowance_for(file.size);
    while (usp_zip_next(&zip, &member)) {
        if (usp_allowance_is_spent(&allowance))
            return usp_fail(
                err, USP_E_LIMIT,
                "its members overlap more than " USP_DIGITS_OF(USP_ALLOWED_PASSES) " times");
        if (!is_wanted(&zip, &member, wanted, &allowance))
            continue;
        if (member.is_compressed)
            return usp_fail(err, USP_E_UNSUPPORTED, "the library is compressed; unzip it first");
        *name = member.name;
        *bytes = usp_zip_member_bytes(&zip, &member);
        return USP_OK;
    }
    USP_TRY(usp_cursor_check(&zip.directory, err));
    return usp_fail(err, USP_E_MISSING,
                    wanted.name ? "the archive has no such member"
                                : "is an archive; name a library in it as ARCHIVE!/MEMBER");
}

bool usp_archive_member_path(char path[USP_PATH_SIZE], const char *archive_path, usp_bytes name) {
    return usp_format(path, USP_PATH_SIZE, "%s!/%.*s", archive_path, (int)name.size,
                      name.size ? (const char *)name.data : "");
}

bool usp_may_be_archive(const char *path) {
    return usp_ends_with(path, ".apk") || usp_ends_with(path, ".zip") ||
           usp_ends_with(path, ".jar");
}
