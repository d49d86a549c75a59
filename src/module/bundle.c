#include "module/bundle.h"

#include "module/context.h"

typedef struct bundle_search {
    usp_context *context;
    char folder[USP_PATH_SIZE];
    char *file; /* the best so far, or "" */
    unsigned rank;
} bundle_search;

/* A bundle may also hold what the Finder, an archiver or a person has left in it. A file that
 * cannot be opened is chosen only if none can, so that the error is about that file. */
static unsigned rank_in_bundle(usp_context *context, const char *path) {
    enum { HIDDEN, UNREADABLE, WITHOUT_DWARF, WITH_DWARF };
    usp_binary *binary = NULL;
    if (usp_binary_open(&context->files, path, NULL, &binary, NULL) != USP_OK)
        return usp_base_name(path)[0] == '.' ? HIDDEN : UNREADABLE;
    bool has_dwarf = usp_binary_has_role(binary, USP_ROLE_DWARF);
    usp_binary_destroy(binary);
    return has_dwarf ? WITH_DWARF : WITHOUT_DWARF;
}

/* Among equals the first name wins, since a copy's name is the original's and more. */
static bool consider_bundle_entry(void *state, const char *name) {
    bundle_search *search = state;
    char path[USP_PATH_SIZE];
    if (!usp_format(path, sizeof path, "%s/%s", search->folder, name))
        return true;
    unsigned rank = rank_in_bundle(search->context, path);
    if (rank > search->rank || (rank == search->rank && strcmp(path, search->file) < 0)) {
        search->rank = rank;
        usp_format(search->file, USP_PATH_SIZE, "%s", path);
    }
    return true;
}

bool usp_bundle_find_file(usp_context *context, const char *path, char file[USP_PATH_SIZE]) {
    bundle_search search = {.context = context, .file = file};
    file[0] = '\0';
    if (usp_format(search.folder, sizeof search.folder, "%s/Contents/Resources/DWARF", path))
        usp_folder_list(search.folder, consider_bundle_entry, &search);
    return file[0] != '\0';
}
