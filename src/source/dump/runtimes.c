/* Sets up the naming of language frames and generated code. Only the Linux dumps that unspool
 * writes hold what that needs. */
#include "source/dump/dump.h"

#include "format/elf/core.h"
#include "source/saved_jit.h"

enum { MAX_SECOND_MAPPINGS = 1024 };

/* A program may map some of a module's code a second time, as V8 does with its builtins. */
static void add_second_mappings(usp_snapshot *snapshot, const usp_dump_maps *maps) {
    size_t count = 0;
    for (size_t i = 0; i < maps->count && count < MAX_SECOND_MAPPINGS; i++) {
        const usp_process_mapping *mapping = &maps->items[i];
        if (!mapping->is_executable || mapping->file_offset == 0 ||
            usp_address_space_find(snapshot->space, mapping->start, NULL))
            continue;
        count++;
        usp_snapshot_map_again(snapshot, mapping);
    }
}

static bool is_mapped(const void *maps, uint64_t address) {
    return usp_dump_maps_find(maps, address) != NULL;
}

static void add_jit(usp_snapshot *snapshot, const usp_minidump *dump, const usp_dump_maps *maps) {
    if (!usp_saved_jit_create(snapshot, (uint32_t)usp_dump_auxv(snapshot, dump, USP_AT_EUID)))
        return;
    for (size_t i = 0; i < maps->count; i++) {
        char path[USP_PATH_SIZE];
        usp_mapping_path(maps->items[i].path, path);
        usp_saved_jit_note_file(snapshot, path, maps->items[i].start, maps->items[i].size);
    }
    usp_saved_jit_read(snapshot, is_mapped, maps);
}

void usp_dump_add_runtimes(usp_snapshot *snapshot, const usp_minidump *dump,
                           const usp_dump_maps *maps) {
    usp_cursor stream;
    if (snapshot->system.os != USP_OS_LINUX ||
        !usp_minidump_stream(dump, USP_MINIDUMP_WALKS, &stream))
        return;
    add_second_mappings(snapshot, maps);
    add_jit(snapshot, dump, maps);
    if (usp_minidump_stream(dump, USP_MINIDUMP_RUNTIME_MEMORY, &stream)) {
        snapshot->languages = usp_languages_create(snapshot->context, USP_FRAMES_MIXED);
        snapshot->is_out_of_memory |= !snapshot->languages;
    }
}
