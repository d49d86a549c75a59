#include "triage/inputs.h"

#include "base/map.h"
#include "base/text.h"
#include "format/minidump/minidump.h"
#include "module/context.h"
#include "os/file.h"

#include <errno.h>
#include <stdlib.h>

typedef struct lister {
    usp_overview *overview;
    usp_triage_inputs *inputs;
    USP_VECTOR(usp_triage_input) folders; /* those that have been read stay in the list */
    usp_map seen_folders;
    const char *folder; /* that is being read */
    bool is_out_of_memory;
} lister;

static void refuse(lister *l, usp_triage_input input, usp_error *problem) {
    usp_error_add_subject(problem, "%s", input.path);
    l->is_out_of_memory |= !usp_overview_refuse(l->overview, input.path, input.was_named, problem);
}

static void add_path(lister *l, const char *path, bool was_named) {
    const usp_allocator *allocator = l->overview->arena.allocator;
    usp_triage_input input = {.path = usp_arena_copy(&l->overview->arena, path, strlen(path)),
                              .was_named = was_named};
    usp_file_kind kind = usp_path_kind(path);
    usp_error problem;
    if (!input.path) {
        l->is_out_of_memory = true;
    } else if (kind == USP_FILE_FOLDER) {
        l->is_out_of_memory |= !usp_vector_push(allocator, &l->folders, input);
    } else if (kind == USP_FILE_STREAM) {
        usp_fail(&problem, USP_E_UNSUPPORTED, "is not a regular file");
        refuse(l, input, &problem);
    } else {
        l->is_out_of_memory |= !usp_vector_push(allocator, l->inputs, input);
    }
}

static bool add_entry(void *context, const char *name) {
    lister *l = context;
    char path[USP_PATH_SIZE];
    const char *slash = usp_ends_with(l->folder, "/") ? "" : "/";
    if (usp_format(path, sizeof path, "%s%s%s", l->folder, slash, name)) {
        add_path(l, path, false);
    } else {
        usp_error problem;
        usp_fail(&problem, USP_E_LIMIT, "its path is too long");
        refuse(l, (usp_triage_input){.path = path}, &problem);
    }
    return !l->is_out_of_memory;
}

static bool is_first_visit(lister *l, const char *folder) {
    usp_file_stamp stamp;
    if (!usp_path_stamp(folder, &stamp))
        return true;
    uint64_t identity[] = {stamp.device, stamp.inode};
    usp_map_value *visits =
        usp_map_insert(&l->seen_folders, usp_hash_bytes(identity, sizeof identity));
    l->is_out_of_memory |= !visits;
    return visits && visits->number++ == 0;
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(((const usp_triage_input *)first)->path,
                  ((const usp_triage_input *)second)->path);
}

/* Subfolders are sorted, so that the same one of several ways to a folder is always taken. */
static void read_folder(lister *l, usp_triage_input folder) {
    size_t first_new = l->folders.count;
    l->folder = folder.path;
    if (!usp_folder_list(folder.path, add_entry, l)) {
        usp_error problem;
        usp_fail_system(&problem, errno, "the folder cannot be read");
        refuse(l, folder, &problem);
    }
    qsort(l->folders.items + first_new, l->folders.count - first_new, sizeof folder, compare_paths);
}

bool usp_list_triage_inputs(const char *const *paths, size_t count, usp_overview *overview,
                            usp_triage_inputs *inputs) {
    const usp_allocator *allocator = overview->arena.allocator;
    lister l = {overview, inputs, .seen_folders.allocator = allocator};
    for (size_t i = 0; i < count && !l.is_out_of_memory; i++)
        add_path(&l, paths[i], true);
    for (size_t i = 0; i < l.folders.count && !l.is_out_of_memory; i++)
        if (is_first_visit(&l, l.folders.items[i].path))
            read_folder(&l, l.folders.items[i]);
    usp_vector_deinit(allocator, &l.folders);
    usp_map_deinit(&l.seen_folders);
    return !l.is_out_of_memory;
}

static uint32_t hash_identity(const usp_minidump_module *module) {
    uint64_t hash =
        module->codeview.size ? usp_hash_bytes(module->codeview.data, module->codeview.size) : 0;
    return (uint32_t)usp_hash_u64(hash + ((uint64_t)module->timestamp << 32 | module->size));
}

static void glance_at_minidump(usp_bytes bytes, usp_triage_input *input) {
    usp_minidump dump;
    if (!usp_minidump_recognise(bytes) || usp_minidump_init(&dump, bytes, NULL) != USP_OK)
        return;
    usp_minidump_list list = usp_minidump_list_of(&dump, USP_MINIDUMP_MODULES);
    for (usp_minidump_module module; usp_minidump_next_module(&list, &module);) {
        module.codeview = usp_bytes_clip(module.codeview, 0, USP_MAX_BUILD_ID_SIZE);
        input->build = input->build ? input->build : hash_identity(&module) | 1;
        input->libraries += hash_identity(&module);
    }
}

void usp_glance_at_input(usp_context *context, usp_triage_input *input) {
    enum { NS_PER_SECOND = 1000000000 };
    usp_mapped_file *file = NULL;
    if (usp_mapped_file_open(&context->files, input->path, &file, NULL) != USP_OK)
        return;
    if (file->stamp.modified_ns > 0)
        input->time =
            (uint32_t)usp_min((uint64_t)file->stamp.modified_ns / NS_PER_SECOND, UINT32_MAX);
    glance_at_minidump(file->bytes, input);
    usp_mapped_file_release(file);
}
