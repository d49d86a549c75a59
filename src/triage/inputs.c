#include "triage/inputs.h"

#include "base/map.h"
#include "format/minidump/minidump.h"
#include "module/context.h"
#include "os/file_list.h"
#include "os/thread.h"

static bool add_input(const usp_listed_file *file, usp_overview *overview,
                      usp_triage_inputs *inputs) {
    if (file->problem)
        return usp_overview_refuse(overview, file->path, file->was_named, file->problem);
    if (file->was_named && usp_path_kind(file->path) == USP_FILE_STREAM) {
        usp_error problem;
        usp_fail(&problem, USP_E_UNSUPPORTED, "is not a regular file");
        usp_error_add_subject(&problem, "%s", file->path);
        return usp_overview_refuse(overview, file->path, true, &problem);
    }
    inputs->items[inputs->count++] =
        (usp_triage_input){.path = file->path, .was_named = file->was_named};
    return true;
}

bool usp_list_triage_inputs(const char *const *paths, size_t count, usp_overview *overview,
                            usp_triage_inputs *inputs) {
    const usp_allocator *allocator = overview->arena.allocator;
    usp_file_list list = {.memory.allocator = allocator};
    bool has_memory = true;
    for (size_t i = 0; i < count && has_memory; i++)
        has_memory = usp_file_list_add(&list, paths[i]);
    has_memory = has_memory && usp_vector_reserve(allocator, inputs, list.files.count);
    for (size_t i = 0; i < list.files.count && has_memory; i++)
        has_memory = add_input(&list.files.items[i], overview, inputs);
    overview->paths = list.memory;
    usp_vector_deinit(allocator, &list.files);
    return has_memory;
}

static uint32_t hash_identity(const usp_minidump_module *module) {
    usp_bytes record = usp_bytes_clip(module->codeview, 0, USP_MAX_BUILD_ID_SIZE);
    uint64_t hash = usp_hash_bytes(record.data, record.size);
    return (uint32_t)usp_hash_u64(hash + ((uint64_t)module->timestamp << 32 | module->size));
}

static void glance_at_minidump(usp_bytes bytes, usp_triage_input *input) {
    usp_minidump dump;
    if (!usp_minidump_recognise(bytes) || usp_minidump_init(&dump, bytes, NULL) != USP_OK)
        return;
    usp_minidump_list list = usp_minidump_list_of(&dump, USP_MINIDUMP_MODULES);
    for (usp_minidump_module module; usp_minidump_next_module(&list, &module);) {
        input->build = input->build ? input->build : hash_identity(&module) | 1;
        input->libraries += hash_identity(&module);
    }
}

void usp_glance_at_input(usp_context *context, usp_triage_input *input) {
    usp_file handle;
    if (strcmp(input->path, "-") == 0 || usp_file_open(input->path, &handle, NULL) != USP_OK)
        return;
    usp_file_stamp stamp;
    usp_mapped_file *file = NULL;
    usp_file_describe(handle, &stamp);
    if (stamp.modified_ns > 0)
        input->time =
            (uint32_t)usp_min((uint64_t)stamp.modified_ns / USP_NS_PER_SECOND, UINT32_MAX);
    if (usp_mapped_file_open_briefly(&context->files, input->path, handle, &stamp, &file, NULL) ==
        USP_OK)
        glance_at_minidump(file->bytes, input);
    usp_mapped_file_release(file);
    usp_file_close(handle);
}
