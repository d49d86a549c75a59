#include "os/file_list.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <stdlib.h>

typedef USP_VECTOR(const char *) paths;

typedef struct reader {
    usp_file_list *list;
    paths folders; /* all that were met, in the order in which they are read */
    paths entries; /* of the folder that is being read */
    const char *folder;
    bool is_out_of_memory;
} reader;

static bool add_file(usp_file_list *list, usp_listed_file file) {
    return usp_vector_push(list->memory.allocator, &list->files, file);
}

static bool add_unreadable_folder(usp_file_list *list, const char *path, int system_error) {
    usp_error *problem = usp_arena_alloc(&list->memory, 1, sizeof *problem);
    if (!problem)
        return false;
    usp_fail_system(problem, system_error, "the folder cannot be read");
    usp_error_add_subject(problem, "%s", path);
    return add_file(list, (usp_listed_file){.path = path, .problem = problem});
}

static const char *separator_after(const char *folder) {
    return usp_ends_with(folder, "/") ? "" : "/";
}

static bool note_entry(void *context, const char *name) {
    reader *r = context;
    size_t size = strlen(r->folder) + strlen(name) + sizeof "/";
    char *path = usp_arena_alloc(&r->list->memory, size, 1);
    if (path)
        usp_format(path, size, "%s%s%s", r->folder, separator_after(r->folder), name);
    r->is_out_of_memory = !path || !usp_vector_push(r->list->memory.allocator, &r->entries, path);
    return !r->is_out_of_memory;
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static bool is_link(const char *folder, const char *entry) {
    char real_folder[USP_PATH_SIZE];
    char real_entry[USP_PATH_SIZE];
    char unless_linked[USP_PATH_SIZE];
    return !usp_path_resolve(folder, real_folder, sizeof real_folder) ||
           !usp_path_resolve(entry, real_entry, sizeof real_entry) ||
           !usp_format(unless_linked, sizeof unless_linked, "%s%s%s", real_folder,
                       separator_after(real_folder),
                       entry + strlen(folder) + strlen(separator_after(folder))) ||
           strcmp(real_entry, unless_linked) != 0;
}

static bool read_folder(reader *r) {
    r->entries.count = 0;
    if (!usp_folder_list(r->folder, note_entry, r))
        return add_unreadable_folder(r->list, r->folder, errno);
    if (r->entries.count > 1)
        qsort((void *)r->entries.items, r->entries.count, sizeof *r->entries.items, compare_paths);
    bool has_memory = !r->is_out_of_memory;
    for (size_t i = 0; i < r->entries.count && has_memory; i++) {
        const char *path = r->entries.items[i];
        usp_file_kind kind = usp_path_kind(path);
        if (kind == USP_FILE_REGULAR)
            has_memory = add_file(r->list, (usp_listed_file){.path = path});
        else if (kind == USP_FILE_FOLDER && !is_link(r->folder, path))
            has_memory = usp_vector_push(r->list->memory.allocator, &r->folders, path);
    }
    return has_memory;
}

bool usp_file_list_add(usp_file_list *list, const char *path) {
    const usp_allocator *allocator = list->memory.allocator;
    const char *kept = usp_arena_copy(&list->memory, path, strlen(path));
    if (!kept)
        return false;
    if (usp_path_kind(path) != USP_FILE_FOLDER)
        return add_file(list, (usp_listed_file){.path = kept, .was_named = true});
    reader r = {.list = list};
    bool has_memory = usp_vector_push(allocator, &r.folders, kept);
    for (size_t i = 0; i < r.folders.count && has_memory; i++) {
        r.folder = r.folders.items[i];
        has_memory = read_folder(&r);
    }
    usp_vector_deinit(allocator, &r.folders);
    usp_vector_deinit(allocator, &r.entries);
    return has_memory;
}

void usp_file_list_deinit(usp_file_list *list) {
    usp_vector_deinit(list->memory.allocator, &list->files);
    usp_arena_deinit(&list->memory);
}
