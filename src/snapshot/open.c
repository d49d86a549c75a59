/* Opens a file as a snapshot, whatever its format. */
#include "locate/places.h"
#include "module/context.h"
#include "source/core/core.h"
#include "source/dump/dump.h"
#include "source/wasm/crash.h"

/* Cores and traps need the files that the user named. */
static usp_status load_with_files(usp_snapshot *snapshot, usp_bytes bytes, usp_error *err) {
    const usp_places *places = usp_locator_places(&snapshot->context->locator);
    usp_named_files named = {0};
    if (!usp_vector_reserve(snapshot->allocator, &named, places->list.count))
        return usp_fail_memory(err);
    for (size_t i = 0; i < places->list.count; i++)
        if (places->list.items[i].kind == USP_PLACE_FILE)
            named.items[named.count++] = places->list.items[i].location;
    usp_status status = usp_elf_recognise(bytes)
                            ? usp_core_load(snapshot, bytes, &named, err)
                            : usp_wasm_crash_load(snapshot, bytes, named.items, named.count, err);
    usp_vector_deinit(snapshot->allocator, &named);
    return status;
}

static usp_status load(usp_snapshot *snapshot, const char *path, usp_error *err) {
    USP_TRY(usp_mapped_file_open(&snapshot->context->files, path, &snapshot->file, err));
    usp_bytes bytes = snapshot->file->bytes;
    if (usp_minidump_recognise(bytes))
        return usp_minidump_load(snapshot, bytes, err);
    if (usp_elf_recognise(bytes) || usp_wasm_crash_recognise(bytes))
        return load_with_files(snapshot, bytes, err);
    return usp_microdump_load(snapshot, bytes, err);
}

usp_status usp_snapshot_open(usp_context *context, const char *path, usp_snapshot **snapshot,
                             usp_error *err) {
    *snapshot = usp_snapshot_create(context, path);
    usp_status status = *snapshot ? load(*snapshot, path, err) : usp_fail_memory(err);
    if (status == USP_OK)
        status = usp_snapshot_finish(*snapshot, err);
    if (status != USP_OK) {
        usp_snapshot_destroy(*snapshot);
        *snapshot = NULL;
        usp_error_add_subject(err, "%s", path);
    }
    return status;
}
