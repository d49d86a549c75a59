/* The names of a core's generated code. */
#include "source/core/core.h"

#include "source/process/maps.h"
#include "source/saved_jit.h"

bool usp_core_is_jit_dump(const usp_core_file *file) {
    char path[USP_PATH_SIZE];
    usp_mapping_path(usp_bytes_of_string(file->path), path);
    return usp_jit_is_dump_path(path);
}

static bool is_mapped(const void *core, uint64_t address) {
    return usp_core_segment_at(core, address);
}

void usp_core_add_jit(const usp_core *core) {
    if (!usp_saved_jit_create(core->snapshot, (uint32_t)usp_core_auxv(core, USP_AT_EUID)))
        return;
    if (core->files.size) {
        usp_core_files files = usp_core_files_of(core->files, core->arch);
        for (usp_core_file file; usp_core_next_file(&files, &file);)
            usp_saved_jit_note_file(core->snapshot, file.path, file.start, file.end - file.start);
    }
    usp_saved_jit_read(core->snapshot, is_mapped, core);
}
