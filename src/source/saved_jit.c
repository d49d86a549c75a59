#include "source/saved_jit.h"

typedef struct judge {
    const usp_address_space *space;
    usp_is_mapped_fn *is_mapped;
    const void *context;
} judge;

static bool has_generated_code(const usp_address_space *space) {
    for (const usp_mapping *mapping = NULL;
         (mapping = usp_address_space_next_mapping(space, mapping));) {
        bool is_kernels = mapping->start > INT64_MAX;
        if (!mapping->module && !is_kernels)
            return true;
    }
    return false;
}

bool usp_saved_jit_create(usp_snapshot *snapshot, uint32_t user) {
    if (snapshot->pid == 0 || !snapshot->file || !has_generated_code(snapshot->space))
        return false;
    usp_jit_options options = {.pid = (uint32_t)snapshot->pid, .user = user};
    snapshot->jit = usp_jit_create(snapshot->context, &options);
    snapshot->jit_time = USP_LATEST_TIME;
    if (snapshot->jit && usp_jit_note_code(snapshot->jit))
        return true;
    snapshot->is_out_of_memory = true;
    return false;
}

void usp_saved_jit_note_file(usp_snapshot *snapshot, const char *path, uint64_t start,
                             uint64_t size) {
    if (usp_jit_is_dump_path(path) && !usp_jit_note_dump(snapshot->jit, path, 0, start, size))
        snapshot->is_out_of_memory = true;
}

/* V8 also lists the code in its own binary, which may lie at the same address in every process. */
static int judge_address(const void *state, uint64_t address) {
    const judge *j = state;
    if (usp_address_space_find(j->space, address, NULL))
        return 0;
    return j->is_mapped(j->context, address) ? 1 : -1;
}

void usp_saved_jit_read(usp_snapshot *snapshot, usp_is_mapped_fn *is_mapped, const void *context) {
    judge j = {snapshot->space, is_mapped, context};
    if (usp_jit_verify(snapshot->jit, judge_address, &j, snapshot->file->stamp.modified_ns))
        usp_snapshot_read_jit(snapshot);
    else
        snapshot->is_out_of_memory = true;
}
