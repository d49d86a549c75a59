#include "module/cache_folder.h"

#include "base/arena.h"
#include "base/sorted.h"
#include "base/vector.h"
#include "os/custody.h"
#include "os/folder.h"
#include "os/host.h"

/* A folder that root made in a user's home would lock that user out of it. */
static bool may_create(const char *folder) {
    char above[USP_PATH_SIZE];
    usp_format(above, sizeof above, "%s", folder);
    for (char *slash; (slash = strrchr(above, '/')) && slash != above;) {
        *slash = '\0';
        if (usp_path_kind(above) != USP_FILE_ABSENT)
            return usp_folder_is_own_or_common(above);
    }
    return true;
}

static bool create(const char *folder) {
    char inside[USP_PATH_SIZE];
    return may_create(folder) && usp_format(inside, sizeof inside, "%s/", folder) &&
           usp_folder_create_above(inside, USP_FOLDER_PRIVATE, NULL) == USP_OK &&
           usp_folder_is_private(folder);
}

bool usp_cache_folder_prepare(const char *folder, uint64_t size) {
    return (usp_folder_is_private(folder) || create(folder)) && usp_host_may_write(folder) &&
           size <= usp_folder_room(folder) / 2;
}

typedef struct listed_file {
    uint64_t last_use_ns;
    uint64_t size;
    const char *path;
} listed_file;

typedef struct listing {
    const char *folder;
    usp_arena paths;
    USP_VECTOR(listed_file) files;
    uint64_t total_size;
} listing;

/* An entry's seal is written anew within an hour of any use, so the seal's date is the last use. */
static int64_t last_use_of_entry(const char *path, int64_t modified_ns) {
    char seal[USP_PATH_SIZE];
    usp_file_stamp stamp;
    int stem_length = (int)(strlen(path) - strlen(USP_CACHE_ENTRY_SUFFIX));
    bool has_seal =
        usp_format(seal, sizeof seal, "%.*s" USP_CACHE_SEAL_SUFFIX, stem_length, path) &&
        usp_path_stamp(seal, &stamp);
    return has_seal ? stamp.modified_ns : modified_ns;
}

/* The temporary files of killed runs count too. */
static bool list_file(void *context, const char *name) {
    listing *l = context;
    bool is_entry = usp_ends_with(name, USP_CACHE_ENTRY_SUFFIX);
    bool is_temporary = usp_starts_with(name, ".unspool-") && usp_ends_with(name, ".tmp");
    char path[USP_PATH_SIZE];
    usp_file_stamp stamp;
    if (!(is_entry || is_temporary || usp_ends_with(name, USP_CACHE_SEAL_SUFFIX)) ||
        !usp_format(path, sizeof path, "%s/%s", l->folder, name) || !usp_path_stamp(path, &stamp))
        return true;
    listed_file file = {
        (uint64_t)(is_entry ? last_use_of_entry(path, stamp.modified_ns) : stamp.modified_ns),
        usp_cache_size_on_disk(stamp.size), usp_arena_copy(&l->paths, path, strlen(path))};
    l->total_size += file.size;
    return file.path && usp_vector_push(l->paths.allocator, &l->files, file);
}

void usp_cache_folder_trim(const char *folder, uint64_t size_limit,
                           const usp_allocator *allocator) {
    listing l = {folder, .paths.allocator = allocator};
    usp_folder_list(folder, list_file, &l);
    if (l.total_size > size_limit && usp_vector_sort(allocator, &l.files)) {
        for (size_t i = 0; i < l.files.count && l.total_size > size_limit; i++) {
            usp_host_remove(l.files.items[i].path);
            l.total_size -= l.files.items[i].size;
        }
    }
    usp_vector_deinit(allocator, &l.files);
    usp_arena_deinit(&l.paths);
}
