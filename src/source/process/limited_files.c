#include "source/process/limited_files.h"

#include "module/context.h"

enum {
    /* Each module maps a few files, and the kernel allows a process 65,530 mappings. */
    MAX_MODULES = 16384,
    PROGRAM_PATH_SIZE = 32,
};

void usp_limited_files_init(usp_limited_files *files, usp_context *context) {
    usp_file_stamp root = {0};
    usp_path_stamp(USP_OUR_ROOT, &root);
    *files = (usp_limited_files){.context = context,
                                 .anybodys = {.is_limited = true,
                                              .user = USP_ANYBODY,
                                              .root = USP_OUR_ROOT,
                                              .root_device = root.device,
                                              .root_inode = root.inode},
                                 .recent.allocator = context->allocator};
}

void usp_limited_files_forget(usp_limited_files *files) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&files->recent, &position));)
        usp_module_release(value->pointer);
    usp_map_deinit(&files->recent);
}

static bool find_stamp(const usp_reach *reach, const char *path, usp_file_stamp *stamp) {
    usp_file file;
    if (usp_reach_open(reach, path, &file, NULL) != USP_OK)
        return false;
    usp_file_describe(file, stamp);
    usp_file_close(file);
    return true;
}

/* The system's libraries are there for everybody, and so are their debug files. One module for each
 * user and service would hold the same indexes many times over. */
static bool is_systems_file(const usp_limited_files *files, const usp_reach *reach,
                            const char *path, const char *handle) {
    char in_our_root[USP_PATH_SIZE];
    usp_file_stamp ours;
    usp_file_stamp mapped;
    return (usp_starts_with(path, "/usr/") || usp_starts_with(path, "/lib")) &&
           usp_format(in_our_root, sizeof in_our_root, USP_OUR_ROOT "%s", path) &&
           find_stamp(&files->anybodys, in_our_root, &ours) &&
           (usp_reach_is_in_our_root(reach) ||
            (usp_path_stamp(handle, &mapped) && mapped.device == ours.device &&
             mapped.inode == ours.inode));
}

static usp_status declare(const usp_limited_files *files, const usp_reach *reach, uint32_t pid,
                          usp_module_spec spec, const char *handle, usp_module **module,
                          usp_error *err) {
    spec.reach = is_systems_file(files, reach, spec.path, handle) ? files->anybodys : *reach;
    spec.own_root = spec.reach.root;
    char in_root[USP_PATH_SIZE];
    char program[PROGRAM_PATH_SIZE];
    usp_format(in_root, sizeof in_root, "%s%s", spec.own_root, spec.path);
    usp_format(program, sizeof program, "/proc/%u/exe", pid);
    /* The path in the root is best, since debug files may lie beside it. */
    const char *const candidates[] = {in_root, handle, program};
    const char *hints[USP_COUNT_OF(candidates)];
    for (size_t i = 0; i < USP_COUNT_OF(candidates); i++) {
        usp_file_stamp stamp;
        if (spec.identity.build_id_size ||
            (find_stamp(&spec.reach, candidates[i], &stamp) && stamp.inode == spec.origin.inode))
            hints[spec.hint_count++] = candidates[i];
    }
    spec.hints = hints;
    return usp_module_declare(files->context, &spec, module, err);
}

static uint64_t key_of(const usp_reach *reach, const usp_module_spec *spec) {
    const uint64_t parts[] = {usp_hash_bytes(spec->path, strlen(spec->path)),
                              usp_hash_bytes(spec->identity.build_id, spec->identity.build_id_size),
                              reach->user, reach->root_device, reach->root_inode};
    return usp_hash_bytes(parts, sizeof parts);
}

/* A process could make two keys collide, so a module that is found by its key is compared in
 * full. */
static bool serves(const usp_module *module, const usp_reach *reach, const usp_module_spec *spec) {
    const usp_module_spec *known = usp_module_spec_of(module);
    bool is_systems = known->reach.user == USP_ANYBODY && usp_reach_is_in_our_root(&known->reach);
    return strcmp(known->path, spec->path) == 0 &&
           usp_identity_compare(&known->identity, &spec->identity) == USP_MATCH_SAME &&
           (is_systems ||
            (known->reach.user == reach->user && known->reach.root_inode == reach->root_inode &&
             known->reach.root_device == reach->root_device));
}

usp_status usp_limited_files_declare(usp_limited_files *files, const usp_reach *reach, uint32_t pid,
                                     usp_module_spec spec, const char *handle, usp_module **module,
                                     usp_error *err) {
    uint64_t key = key_of(reach, &spec);
    const usp_map_value *known = usp_map_find(&files->recent, key);
    *module =
        known && serves(known->pointer, reach, &spec) ? usp_module_retain(known->pointer) : NULL;
    if (*module || usp_module_registry_count(&files->context->registry) >= MAX_MODULES)
        return USP_OK;
    USP_TRY(declare(files, reach, pid, spec, handle, module, err));
    bool is_lasting = spec.identity.build_id_size && usp_module_file(*module, USP_ROLE_CODE);
    usp_map_value *added = is_lasting && !known ? usp_map_insert(&files->recent, key) : NULL;
    if (added)
        added->pointer = usp_module_retain(*module);
    return USP_OK;
}
