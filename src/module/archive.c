#include "module/archive.h"

#include "base/allowance.h"
#include "format/elf/elf.h"
#include "format/zip.h"
#include "module/context.h"

/* The first of these that is set decides. */
typedef struct wanted_member {
    const char *name;
    uint64_t file_offset;
    const usp_identity *identity;
} wanted_member;

static bool has_identity(usp_bytes bytes, const usp_identity *wanted) {
    usp_elf elf;
    usp_identity identity = {0};
    if (usp_elf_recognise(bytes) && usp_elf_init(&elf, bytes, NULL) == USP_OK)
        usp_identity_set_build_id(&identity, usp_elf_build_id(&elf));
    return usp_identity_compare(&identity, wanted) == USP_MATCH_SAME;
}

static uint64_t offset_of(const usp_zip *zip, usp_bytes bytes) {
    return (uint64_t)(bytes.data - zip->bytes.data);
}

static bool is_wanted(const usp_zip *zip, const usp_zip_member *member, wanted_member wanted,
                      usp_allowance *allowance) {
    if (wanted.name)
        return member->name.size == strlen(wanted.name) && member->name.size > 0 &&
               usp_bytes_start_with(member->name, wanted.name, member->name.size);
    if (member->is_compressed || (wanted.file_offset && member->header_offset > wanted.file_offset))
        return false;
    usp_bytes bytes = usp_zip_member_bytes(zip, member);
    if (wanted.file_offset)
        return usp_elf_recognise(bytes) && wanted.file_offset - offset_of(zip, bytes) < bytes.size;
    usp_allowance_spend(allowance, bytes.size);
    return wanted.identity && has_identity(bytes, wanted.identity);
}

static usp_status find_member(usp_bytes file, wanted_member wanted, usp_bytes *name,
                              usp_bytes *bytes, usp_error *err) {
    usp_zip zip;
    USP_TRY(usp_zip_init(&zip, file, err));
    usp_zip_member member;
    usp_allowance allowance = usp_allowance_for(file.size);
    while (usp_zip_next(&zip, &member)) {
        if (usp_allowance_is_spent(&allowance))
            return usp_fail(err, USP_E_LIMIT, "its members overlap more than 16 times");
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

static bool join(char path[USP_PATH_SIZE], const char *archive_path, usp_bytes name) {
    return usp_format(path, USP_PATH_SIZE, "%s!/%.*s", archive_path, (int)name.size,
                      name.size ? (const char *)name.data : "");
}

usp_status usp_archive_open_member(usp_mapped_file *file, const char *archive_path,
                                   const char *name, const usp_image_choice *choice,
                                   usp_binary **binary, usp_error *err) {
    wanted_member wanted = {.name = name, .identity = choice ? choice->identity : NULL};
    usp_bytes found_name = {0};
    usp_bytes bytes = {0};
    usp_status status = find_member(file->bytes, wanted, &found_name, &bytes, err);
    char path[USP_PATH_SIZE];
    if (status == USP_OK && !join(path, archive_path, found_name))
        status = usp_fail(err, USP_E_LIMIT, "the library's path is too long");
    if (status == USP_OK)
        return usp_binary_open_part(file, bytes, path, choice, binary, err);
    usp_error_add_subject(err, "%s%s%s", archive_path, name ? "!/" : "", name ? name : "");
    return status;
}

bool usp_may_be_archive(const char *path) {
    return usp_ends_with(path, ".apk") || usp_ends_with(path, ".zip") ||
           usp_ends_with(path, ".jar");
}

typedef struct library_search {
    usp_context *context;
    const usp_module_spec *spec;
    const char *recorded_archive;
    usp_archived_library *library;
    bool is_found;
} library_search;

static bool offer_archive(void *state, const char *path) {
    library_search *search = state;
    usp_mapped_file *file = NULL;
    if (usp_mapped_file_open(&search->context->files, path, &file, NULL) != USP_OK)
        return false;
    const usp_module_spec *spec = search->spec;
    wanted_member wanted = {.file_offset = spec->file_offset, .identity = &spec->identity};
    usp_bytes name = {0};
    usp_bytes bytes = {0};
    /* Many archives are called base.apk, so an identity outweighs an offset that fits. */
    search->is_found = find_member(file->bytes, wanted, &name, &bytes, NULL) == USP_OK &&
                       (!spec->identity.has_guid || has_identity(bytes, &spec->identity)) &&
                       join(search->library->recorded_path, search->recorded_archive, name) &&
                       join(search->library->found_path, path, name);
    if (search->is_found)
        search->library->offset = (uint64_t)(bytes.data - file->bytes.data);
    usp_mapped_file_release(file);
    return search->is_found;
}

/* Breakpad records a library in an archive as ARCHIVE/NAME. */
static bool find_archive_path(const char *path, char archive[USP_PATH_SIZE]) {
    const char *slash = strrchr(path, '/');
    size_t size = usp_may_be_archive(path) || !slash ? strlen(path) : (size_t)(slash - path);
    return usp_format(archive, USP_PATH_SIZE, "%.*s", (int)size, path) &&
           usp_may_be_archive(archive);
}

bool usp_archive_find_library(usp_context *context, const usp_module_spec *spec,
                              usp_archived_library *library) {
    char archive[USP_PATH_SIZE];
    if (!find_archive_path(spec->path, archive))
        return false;
    library_search search = {context, spec, archive, library, false};
    for (size_t i = 0; i < spec->hint_count; i++)
        if (offer_archive(&search, spec->hints[i]))
            return true;
    /* The identity is the library's, so no store or server has the archive under it. */
    usp_file_request request = {.role = USP_ROLE_CODE, .path = archive};
    context->locator.propose(context->locator.state, &request, offer_archive, &search);
    return search.is_found;
}
