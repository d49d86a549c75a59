#include "module/archived_library.h"

#include "module/archive.h"
#include "module/context.h"

typedef struct library_search {
    usp_context *context;
    const usp_reach *reach;
    const usp_identity *identity;
    uint64_t file_offset;
    const char *recorded_archive;
    usp_archived_library *library;
    bool is_found;
} library_search;

static bool offer_archive(void *state, const char *path) {
    library_search *search = state;
    usp_mapped_file *file = NULL;
    if (usp_mapped_file_open_within(&search->context->files, search->reach, path, &file, NULL) !=
        USP_OK)
        return false;
    usp_wanted_member wanted = {.file_offset = search->file_offset, .identity = search->identity};
    usp_bytes name = {0};
    usp_bytes bytes = {0};
    /* Many archives are called base.apk, so an identity outweighs an offset that fits. */
    search->is_found =
        usp_archive_find_member(file->bytes, wanted, &name, &bytes, NULL) == USP_OK &&
        (!search->identity->has_guid || usp_archive_member_has_identity(bytes, search->identity)) &&
        usp_archive_member_path(search->library->recorded_path, search->recorded_archive, name) &&
        usp_archive_member_path(search->library->found_path, path, name);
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

bool usp_archive_find_library(usp_context *context, const usp_file_request *request,
                              uint64_t file_offset, usp_archived_library *library) {
    char archive[USP_PATH_SIZE];
    if (!find_archive_path(request->path, archive))
        return false;
    library_search search = {context, request->reach, &request->identity, file_offset, archive,
                             library, false};
    for (size_t i = 0; i < request->hint_count; i++)
        if (offer_archive(&search, request->hints[i]))
            return true;
    /* The identity is the library's, so no store or server has the archive under it. */
    usp_file_request for_archive = {
        .role = USP_ROLE_CODE, .path = archive, .reach = request->reach};
    context->locator.propose(context->locator.state, &for_archive, offer_archive, &search);
    return search.is_found;
}
