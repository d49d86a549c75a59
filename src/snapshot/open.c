/* Opens a file as a snapshot, whatever its format. */
#include "locate/places.h"
#include "module/context.h"
#include "source/snapshot_loader.h"

/* Formats with a magic number come first, since the others search the whole file for their text. */
static const usp_snapshot_loader *const formats[] = {
    &usp_snapshot_minidump,      /* source/dump/minidump.c */
    &usp_snapshot_elf_core,      /* source/core/core.c */
    &usp_snapshot_wasm_coredump, /* source/wasm/crash.c */
    &usp_snapshot_microdump,     /* source/dump/microdump.c */
    &usp_snapshot_wasm_trap,     /* source/wasm/crash.c */
};

static const usp_snapshot_loader *find_format(usp_bytes bytes) {
    for (size_t i = 0; i < USP_COUNT_OF(formats); i++)
        if (formats[i]->recognise(bytes))
            return formats[i];
    return NULL;
}

static usp_status load(usp_snapshot *snapshot, const char *path, usp_error *err) {
    USP_TRY(usp_mapped_file_open(&snapshot->context->files, path, &snapshot->file, err));
    const usp_snapshot_loader *format = find_format(snapshot->file->bytes);
    if (!format)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is not a minidump, a microdump, a core or any other known snapshot");

    const usp_places *places = usp_locator_places(&snapshot->context->locator);
    const char **named = usp_alloc(snapshot->allocator, places->list.count, sizeof *named);
    if (!named)
        return usp_fail_memory(err);
    usp_snapshot_input input = {.bytes = snapshot->file->bytes, .named_files = named};
    for (size_t i = 0; i < places->list.count; i++)
        if (places->list.items[i].kind == USP_PLACE_FILE)
            named[input.named_file_count++] = places->list.items[i].location;
    usp_status status = format->load(snapshot, &input, err);
    usp_free(snapshot->allocator, (void *)named);
    return status;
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
