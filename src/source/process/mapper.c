#include "source/process/mapper.h"

#include "module/context.h"
#include "runtime/table.h"
#include "source/process/live.h"
#include "source/process/moved_code.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_MODULES 262144

enum {
    LARGEST_VDSO = 1 << 20,
    LARGEST_GAP = 4 << 20, /* between the segments of a file that is aligned for huge pages */
    ROOT_PATH_SIZE = 32,
};

static const char vdso_name[] = "[vdso]";

void usp_mapper_init(usp_mapper *mapper, usp_context *context) {
    *mapper = (usp_mapper){.context = context};
}

void usp_mapper_deinit(usp_mapper *mapper) {
    usp_limited_files_forget(&mapper->limited_files);
    usp_module_release(mapper->latest);
    for (size_t i = 0; i < USP_COUNT_OF(mapper->vdsos); i++)
        usp_module_release(mapper->vdsos[i]);
}

/* The module is borrowed, and lasts until the next declaration unless an address space takes it. */
static usp_status declare(usp_mapper *mapper, const usp_module_spec *spec, usp_module **module,
                          usp_error *err) {
    USP_TRY(usp_module_declare(mapper->context, spec, module, err));
    usp_module_release(mapper->latest);
    mapper->latest = *module;
    if (usp_module_registry_count(&mapper->context->registry) > MAX_MODULES)
        return usp_fail(
            err, USP_E_LIMIT,
            "more than " USP_DIGITS_OF(MAX_MODULES) " different binaries are mapped at once");
    return USP_OK;
}

static void format_handle(uint32_t live_pid, const usp_process_mapping *mapping,
                          char handle[USP_PATH_SIZE]) {
    usp_format(handle, USP_PATH_SIZE, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, live_pid,
               mapping->start, mapping->start + mapping->size);
}

bool usp_find_mapped_file(const usp_allocator *allocator, uint32_t live_pid, uint64_t address,
                          char handle[USP_PATH_SIZE]) {
    usp_buffer maps = {0};
    usp_process_mapping mapping = {0};
    bool is_found = false;
    if (usp_live_read_file(allocator, live_pid, "maps", &maps, NULL) == USP_OK)
        for (usp_bytes text = usp_buffer_bytes(&maps); !is_found && usp_maps_next(&text, &mapping);)
            is_found = address - mapping.start < mapping.size && mapping.origin.inode;
    usp_vector_deinit(allocator, &maps);
    if (is_found)
        format_handle(live_pid, &mapping, handle);
    return is_found;
}

static usp_status declare_limited(usp_mapper *mapper, uint32_t live_pid,
                                  const usp_module_spec *spec, const usp_process_mapping *mapping,
                                  usp_module **module, usp_error *err) {
    char handle[USP_PATH_SIZE];
    format_handle(live_pid, mapping, handle);
    USP_TRY(usp_limited_files_declare(&mapper->limited_files, mapper->reach, live_pid, *spec,
                                      handle, module, err));
    usp_module_release(mapper->latest);
    mapper->latest = *module;
    return USP_OK;
}

/* `*module` may be NULL if the process is not trusted. */
static usp_status declare_file(usp_mapper *mapper, uint32_t live_pid, const char *path,
                               const usp_process_mapping *mapping, usp_module **module,
                               usp_error *err) {
    usp_module_spec spec = {.path = path,
                            .origin = mapping->origin,
                            .file_offset = mapping->file_offset,
                            .needs_code = true};
    usp_identity_set_build_id(&spec.identity, mapping->build_id);
    if (spec.identity.build_id_size) /* each container has its own copy of one build */
        spec.origin = (usp_file_origin){0};
    if (mapper->reach)
        return declare_limited(mapper, live_pid, &spec, mapping, module, err);

    char handle[USP_PATH_SIZE];
    char program[USP_PATH_SIZE];
    char in_root[USP_PATH_SIZE];
    char root[ROOT_PATH_SIZE];
    const char *hints[4];
    if (live_pid) {
        format_handle(live_pid, mapping, handle);
        usp_format(program, sizeof program, "/proc/%u/exe", live_pid);
        usp_format(root, sizeof root, "/proc/%u/root", live_pid);
        usp_format(in_root, sizeof in_root, "%s%s", root, path);
        spec.own_root = usp_live_has_own_root(live_pid) ? root : NULL;
        /* The file's own path is best, since debug files may lie beside it. */
        usp_file_stamp own;
        usp_file_stamp mapped;
        if (usp_path_stamp(path, &own) && usp_path_stamp(in_root, &mapped) &&
            own.device == mapped.device && own.inode == mapped.inode &&
            (spec.identity.build_id_size || own.inode == mapping->origin.inode))
            hints[spec.hint_count++] = path;
        /* Each candidate may lead to some other file, so it needs a build ID or the mapping's
         * inode. */
        const char *const candidates[] = {handle, in_root, program};
        for (size_t i = 0; i < USP_COUNT_OF(candidates); i++) {
            usp_file_stamp stamp;
            bool is_verifiable = spec.identity.build_id_size > 0;
            if (is_verifiable ||
                (usp_path_stamp(candidates[i], &stamp) && stamp.inode == mapping->origin.inode))
                hints[spec.hint_count++] = candidates[i];
        }
        spec.hints = hints;
    }
    return declare(mapper, &spec, module, err);
}

/* A vDSO that cannot be opened is passed over: its file is then looked for, and found missing. */
static void open_vdso(const usp_mapper *mapper, usp_bytes image, usp_module **module) {
    usp_module_open_memory(mapper->context, vdso_name, image.data, image.size, module, NULL);
}

static usp_status read_live_vdso(usp_mapper *mapper, uint32_t pid,
                                 const usp_process_mapping *mapping, usp_module **module,
                                 usp_error *err) {
    size_t size = (size_t)usp_min(mapping->size, LARGEST_VDSO);
    uint8_t *image = usp_resize(mapper->context->allocator, NULL, size, 1);
    if (!image)
        return usp_fail_memory(err);
    if (usp_live_read_memory(pid, mapping->start, image, size))
        open_vdso(mapper, (usp_bytes){image, size}, module);
    usp_free(mapper->context->allocator, image);
    return USP_OK;
}

/* perf keeps a copy of each vDSO that it has met. */
static usp_status declare_recorded_vdso(usp_mapper *mapper, usp_module_spec spec,
                                        usp_module **module, usp_error *err) {
    char id[USP_IDENTITY_TEXT_SIZE];
    char copy[USP_PATH_SIZE];
    const char *hint = copy;
    const char *home = getenv("HOME");
    if (home && strlen(usp_identity_code_id(&spec.identity, id)) > 2 &&
        usp_format(copy, sizeof copy, "%s/.debug/.build-id/%.2s/%s/vdso", home, id, id + 2)) {
        spec.hints = &hint;
        spec.hint_count = 1;
    }
    return declare(mapper, &spec, module, err);
}

static usp_status find_vdso(usp_mapper *mapper, uint32_t live_pid,
                            const usp_process_mapping *mapping, usp_module **module,
                            usp_error *err) {
    bool is_64_bit = mapping->start > UINT32_MAX;
    usp_module **in_memory = &mapper->vdsos[is_64_bit];
    if (!*in_memory && is_64_bit == (sizeof(void *) == 8))
        open_vdso(mapper, usp_live_own_vdso(), in_memory);
    if (!*in_memory && live_pid)
        USP_TRY(read_live_vdso(mapper, live_pid, mapping, in_memory, err));

    usp_module_spec spec = {.path = vdso_name, .needs_code = true};
    usp_identity_set_build_id(&spec.identity, mapping->build_id);
    if (*in_memory) {
        usp_match match =
            usp_identity_compare(&spec.identity, &usp_module_spec_of(*in_memory)->identity);
        if (live_pid || match == USP_MATCH_SAME ||
            (match == USP_MATCH_UNKNOWN && mapper->is_this_kernel)) {
            *module = *in_memory;
            return USP_OK;
        }
    }
    return declare_recorded_vdso(mapper, spec, module, err);
}

static bool is_anonymous(const char *path) {
    static const char *const prefixes[] = {"//anon",  "/anon_hugepage", "/dev/zero",
                                           "/memfd:", "/dev/ashmem/",   "/SYSV"};
    for (size_t i = 0; i < USP_COUNT_OF(prefixes); i++)
        if (usp_starts_with(path, prefixes[i]))
            return true;
    return path[0] != '/';
}

/* On some CPUs the kernel maps a page of its code into every process. No JIT writes there. */
static bool is_kernels_page(const char *path) {
    return strcmp(path, "[vsyscall]") == 0 || strcmp(path, "[vectors]") == 0 ||
           strcmp(path, "[sigpage]") == 0;
}

/* A memfd holds either generated code or a whole library; only opening it tells which. */
static bool may_be_file(const char *path, uint32_t live_pid) {
    return !is_anonymous(path) || (live_pid && usp_starts_with(path, "/memfd:"));
}

/* NULL unless the address is in a loader's image. All else but the vDSO is placed by file
 * offsets. */
static const usp_mapping *image_at(const usp_address_space *space, uint64_t address) {
    const usp_mapping *there = usp_address_space_mapping_at(space, address);
    bool is_image = there && there->module && !there->is_by_file_offset &&
                    strcmp(usp_module_path(there->module), vdso_name) != 0;
    return is_image ? there : NULL;
}

/* Without the file, the reservation that came just before still gives an image's extent. */
static uint64_t reserved_size(const usp_address_space *space, const usp_process_mapping *header) {
    const usp_mapping *there = usp_address_space_mapping_at(space, header->start);
    bool is_reserved = there && !there->module && there->start == header->start;
    return is_reserved ? there->end - there->start : 0;
}

static bool read_live_memory(void *context, uint64_t address, void *buffer, size_t size) {
    return usp_live_read_memory(*(const uint32_t *)context, address, buffer, size);
}

/* `*is_image` says whether the mapping proved to be the header of a loader's image. */
static usp_status add_if_image(usp_mapper *mapper, usp_address_space *space, uint32_t live_pid,
                               const usp_process_mapping *mapping, const char *path, bool *is_image,
                               usp_error *err) {
    usp_memory memory = {.read = read_live_memory, .context = &live_pid};
    usp_file_mapping header = {path,
                               mapping->start,
                               mapping->size,
                               mapping->file_offset,
                               mapping->is_executable,
                               live_pid ? &memory : NULL,
                               mapper->reach};
    const usp_loader *loader = usp_find_loader_of_mapping(mapper->context, &header);
    if (!loader)
        return USP_OK;
    usp_module *module = NULL;
    USP_TRY(declare_file(mapper, live_pid, path, mapping, &module, err));
    if (!module)
        return USP_OK;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    uint64_t size = binary ? loader->image_size(binary, &header) : reserved_size(space, mapping);
    *is_image = header.start + size > header.start;
    return *is_image ? usp_address_space_add_image(space, module, header.start, size, err) : USP_OK;
}

/* Cuts off the part of `mapping` that is a section of a known image, since the image covers that
 * already. A part can remain, because the kernel may have merged the last section with what
 * follows. */
static void leave_out_sections(const usp_address_space *space, const char *path,
                               usp_process_mapping *mapping) {
    const usp_mapping *image = image_at(space, mapping->start);
    if (!image)
        return;
    bool is_section = is_anonymous(path) ? mapping->start != image->origin
                                         : strcmp(path, usp_module_path(image->module)) == 0;
    uint64_t inside = is_section ? usp_min(mapping->size, image->end - mapping->start) : 0;
    mapping->start += inside;
    mapping->file_offset += inside;
    mapping->size -= inside;
}

/* Unmapping is not recorded, but an image whose header is replaced has gone. */
static usp_status drop_replaced_image(usp_address_space *space, const usp_process_mapping *mapping,
                                      usp_error *err) {
    const usp_mapping *image = image_at(space, mapping->start + mapping->size - 1);
    if (!image || image->origin < mapping->start)
        return USP_OK;
    return usp_address_space_remove(space, image->start, image->end - image->start, err);
}

static usp_status add_plain(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                            uint32_t live_pid, const usp_process_mapping *mapping, const char *path,
                            usp_error *err) {
    USP_TRY(drop_replaced_image(space, mapping, err));
    if (!mapping->is_executable)
        return usp_address_space_remove(space, mapping->start, mapping->size, err);
    usp_module *module = NULL;
    if (strcmp(path, vdso_name) == 0) {
        USP_TRY(find_vdso(mapper, live_pid, mapping, &module, err));
        return usp_address_space_add_image(space, module, mapping->start, mapping->size, err);
    }
    if (may_be_file(path, live_pid))
        USP_TRY(declare_file(mapper, live_pid, path, mapping, &module, err));
    if (module && is_anonymous(path) && !usp_module_file(module, USP_ROLE_CODE))
        module = NULL;
    if (!module && jit && !is_kernels_page(path) && !usp_jit_note_code(jit))
        return usp_fail_memory(err);
    return usp_address_space_add_mapping(space, module, mapping->start, mapping->size,
                                         mapping->file_offset, err);
}

/* Gives the module whatever part of `anonymous` is its code. `known` is a mapping of its file. */
static usp_status add_if_moved(usp_address_space *space, uint32_t live_pid, usp_module *module,
                               const usp_process_mapping *known,
                               const usp_process_mapping *anonymous, usp_error *err) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    usp_moved_code moved;
    if (!binary || usp_module_archive_offset(module) ||
        !usp_find_moved_code(binary, known, anonymous, live_pid, &moved))
        return USP_OK;
    return usp_address_space_add_mapping(space, module, moved.start, moved.size, moved.file_offset,
                                         err);
}

static bool is_anonymous_code(const usp_process_mapping *mapping, const char *path) {
    return mapping->is_executable && is_anonymous(path) && strcmp(path, vdso_name) != 0 &&
           !is_kernels_page(path);
}

/* Code that is moved while we watch replaces the mapping of its file. */
static usp_status add_anonymous_code(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                                     uint32_t live_pid, const usp_process_mapping *mapping,
                                     const char *path, usp_error *err) {
    const usp_mapping *there = usp_mapping_list_from(&space->table->mappings, mapping->start);
    if (!there || !there->module || !there->is_by_file_offset ||
        there->start >= mapping->start + mapping->size)
        return add_plain(mapper, space, jit, live_pid, mapping, path, err);
    usp_process_mapping replaced = {.start = there->start,
                                    .size = there->end - there->start,
                                    .file_offset = there->start - there->origin,
                                    .is_executable = true};
    usp_module *module = usp_module_retain(there->module);
    usp_status status = add_plain(mapper, space, jit, live_pid, mapping, path, err);
    if (status == USP_OK)
        status = add_if_moved(space, live_pid, module, &replaced, mapping, err);
    usp_module_release(module);
    return status;
}

/* Code that was moved before we came is listed next to another mapping of its file. */
static usp_status join_with_previous(usp_mapper *mapper, usp_address_space *space,
                                     uint32_t live_pid, const usp_process_mapping *mapping,
                                     const char *path, usp_error *err) {
    const usp_kept_mapping *kept = &mapper->previous;
    const usp_process_mapping *previous = &kept->mapping;
    if (kept->space != space || mapping->start - (previous->start + previous->size) > LARGEST_GAP)
        return USP_OK;
    bool follows_file = is_anonymous_code(mapping, path) && !is_anonymous(kept->path);
    /* A mapping from the file's start would have nothing of the file below it. */
    bool precedes_file =
        is_anonymous_code(previous, kept->path) && !is_anonymous(path) && mapping->file_offset > 0;
    const usp_process_mapping *anonymous = follows_file ? mapping : previous;
    const usp_process_mapping *known = follows_file ? previous : mapping;
    const usp_mapping *there = usp_address_space_mapping_at(space, anonymous->start);
    if (!(follows_file || precedes_file) || !there || there->module)
        return USP_OK;
    usp_module *module = NULL;
    USP_TRY(declare_file(mapper, live_pid, follows_file ? kept->path : path, known, &module, err));
    return module ? add_if_moved(space, live_pid, module, known, anonymous, err) : USP_OK;
}

static void keep(usp_kept_mapping *kept, const usp_address_space *space,
                 const usp_process_mapping *mapping, const char *path) {
    usp_bytes build_id = usp_bytes_clip(mapping->build_id, 0, sizeof kept->build_id);
    if (build_id.size)
        memcpy(kept->build_id, build_id.data, build_id.size);
    memcpy(kept->path, path, strlen(path) + 1);
    kept->space = space;
    kept->mapping = *mapping;
    kept->mapping.path = (usp_bytes){0};
    kept->mapping.build_id = (usp_bytes){kept->build_id, build_id.size};
}

usp_status usp_mapper_add(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                          uint32_t live_pid, const usp_process_mapping *mapping, usp_error *err) {
    if (mapping->start + mapping->size <= mapping->start)
        return USP_OK;
    char path[USP_PATH_SIZE];
    usp_mapping_path(mapping->path, path);
    if (usp_jit_is_dump_path(path))
        return !jit || usp_jit_note_dump(jit, path, mapping->origin.inode, mapping->start,
                                         mapping->size)
                   ? USP_OK
                   : usp_fail_memory(err);

    bool is_image = false;
    if (!is_anonymous(path))
        USP_TRY(add_if_image(mapper, space, live_pid, mapping, path, &is_image, err));
    if (is_image)
        return USP_OK;
    usp_process_mapping rest = *mapping;
    leave_out_sections(space, path, &rest);
    if (rest.size == 0)
        return USP_OK;
    USP_TRY(is_anonymous_code(&rest, path)
                ? add_anonymous_code(mapper, space, jit, live_pid, &rest, path, err)
                : add_plain(mapper, space, jit, live_pid, &rest, path, err));
    USP_TRY(join_with_previous(mapper, space, live_pid, &rest, path, err));
    keep(&mapper->previous, space, &rest, path);
    return USP_OK;
}

usp_module *usp_mapper_image_at(const usp_address_space *space, uint64_t address) {
    const usp_mapping *image = image_at(space, address);
    return image && image->origin == address ? image->module : NULL;
}

usp_status usp_mapper_add_listed(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                                 uint32_t pid, usp_bytes maps, usp_error *err) {
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);)
        USP_TRY(usp_mapper_add(mapper, space, jit, pid, &mapping, err));
    return USP_OK;
}

usp_status usp_mapper_add_live_process(usp_mapper *mapper, usp_address_space *space, uint32_t pid,
                                       usp_error *err) {
    usp_buffer maps = {0};
    uint32_t reader = usp_live_find_reader(pid);
    usp_status status = usp_live_read_file(mapper->context->allocator, reader, "maps", &maps, err);
    if (status == USP_OK)
        status = usp_mapper_add_listed(mapper, space, NULL, reader, usp_buffer_bytes(&maps), err);
    usp_vector_deinit(mapper->context->allocator, &maps);
    return status;
}
