/* The names of a core's generated code. A core may be from another machine, or from a process whose
 * id has been used again, so a JIT's file is believed only if it fits the core's memory. Addresses
 * are drawn at random for each process, and another's functions fall between the segments. */
#include "source/core/core.h"

#include "source/process/maps.h"

bool usp_core_is_jit_dump(const usp_core_file *file) {
    char path[USP_PATH_SIZE];
    usp_mapping_path(usp_bytes_of_string(file->path), path);
    return usp_jit_is_dump_path(path);
}

static bool note_dumps(const usp_core *core) {
    if (core->files.size == 0)
        return true;
    usp_core_files files = usp_core_files_of(core->files, core->arch);
    for (usp_core_file file; usp_core_next_file(&files, &file);)
        if (usp_jit_is_dump_path(file.path) &&
            !usp_jit_note_dump(core->snapshot->jit, file.path, 0, file.start,
                               file.end - file.start))
            return false;
    return true;
}

static bool has_generated_code(const usp_address_space *space) {
    for (const usp_mapping *mapping = NULL;
         (mapping = usp_address_space_next_mapping(space, mapping));) {
        bool is_kernels = mapping->start > INT64_MAX;
        if (!mapping->module && !is_kernels)
            return true;
    }
    return false;
}

/* V8 also lists the code in its own binary, which may lie at the same address in every process. */
static int judge_address(const void *state, uint64_t address) {
    const usp_core *core = state;
    if (usp_address_space_find(core->snapshot->space, address, NULL))
        return 0;
    return usp_core_segment_at(core, address) ? 1 : -1;
}

void usp_core_add_jit(const usp_core *core) {
    usp_snapshot *snapshot = core->snapshot;
    if (snapshot->pid == 0 || !snapshot->file || !has_generated_code(snapshot->space))
        return;
    usp_jit_options options = {.pid = (uint32_t)snapshot->pid,
                               .user = (uint32_t)usp_core_auxv(core, USP_AT_EUID)};
    snapshot->jit = usp_jit_create(snapshot->context, &options);
    snapshot->jit_time = USP_LATEST_TIME;
    if (snapshot->jit && usp_jit_note_code(snapshot->jit) && note_dumps(core) &&
        usp_jit_verify(snapshot->jit, judge_address, core, snapshot->file->stamp.modified_ns))
        usp_snapshot_read_jit(snapshot);
    else
        snapshot->is_out_of_memory = true;
}
