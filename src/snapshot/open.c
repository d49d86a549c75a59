/* Opens a file as a snapshot, whatever its format. */
#include "base/expander.h"
#include "locate/places.h"
#include "module/context.h"
#include "os/spool.h"
#include "source/snapshot_loader.h"

/* Formats with a magic number come first, since the others search the whole file for their text. */
static const usp_snapshot_loader *const formats[] = {
    &usp_snapshot_minidump,      /* source/dump/minidump.c */
    &usp_snapshot_elf_core,      /* source/core/core.c */
    &usp_snapshot_wasm_coredump, /* source/wasm/crash.c */
    &usp_snapshot_microdump,     /* source/dump/microdump.c */
    &usp_snapshot_wasm_trap,     /* source/wasm/crash.c */
    /* The order matters: a report may quote another report, whose kind is later in this list. */
    &usp_snapshot_apple_text,        /* source/report/apple_text.c */
    &usp_snapshot_apple_json,        /* source/report/ips.c */
    &usp_snapshot_tombstone,         /* source/report/tombstone.c */
    &usp_snapshot_own_report,        /* source/report/own.c */
    &usp_snapshot_sanitizer_report,  /* source/report/sanitizer.c */
    &usp_snapshot_backtrace_symbols, /* source/report/backtrace_symbols.c */
};

static const usp_snapshot_loader *find_format(usp_bytes bytes) {
    for (size_t i = 0; i < USP_COUNT_OF(formats); i++)
        if (formats[i]->recognise(bytes))
            return formats[i];
    return NULL;
}

/* The limit on the temporary copy of a piped or compressed input. A core may be as large as a
 * process. An input whose start is in no known format can only be a log with a report in it. */
static uint64_t largest_copy(usp_bytes start) {
    return find_format(start) ? (uint64_t)1 << 40 : (uint64_t)1 << 30;
}

static usp_status map_input(usp_snapshot *snapshot, usp_input *input, usp_error *err) {
    usp_file_cache *files = &snapshot->context->files;
    usp_file_stamp stamp;
    if (usp_file_describe(input->file, &stamp) == USP_FILE_REGULAR &&
        usp_compression_of_file(usp_input_head(input)) == USP_COMPRESSION_NONE)
        return usp_mapped_file_open_briefly(files, snapshot->name, input->file, &stamp,
                                            &snapshot->file, err);

    usp_spool spool;
    USP_TRY(usp_spool_input(snapshot->allocator, input, largest_copy, &spool, err));
    if (spool.shortfall.status != USP_OK)
        usp_snapshot_warn_of(snapshot, &spool.shortfall);
    usp_status status =
        usp_mapped_file_open_handle(files, snapshot->name, spool.file, &snapshot->file, err);
    usp_file_close(spool.file);
    return status;
}

static usp_status map_path(usp_snapshot *snapshot, const char *path, usp_error *err) {
    usp_input input;
    USP_TRY(usp_input_open(path, &input, err));
    usp_status status = map_input(snapshot, &input, err);
    usp_input_close(&input);
    return status;
}

static usp_status load(usp_snapshot *snapshot, const char *path, usp_error *err) {
    USP_TRY(map_path(snapshot, path, err));
    const usp_snapshot_loader *format = find_format(snapshot->file->bytes);
    if (!format)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is not a minidump, a core, a crash report or any other known snapshot");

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
    *snapshot = usp_snapshot_create(context, usp_input_name(path));
    usp_status status = *snapshot ? load(*snapshot, path, err) : usp_fail_memory(err);
    if (status == USP_OK)
        status = usp_snapshot_finish(*snapshot, err);
    if (status != USP_OK) {
        usp_snapshot_destroy(*snapshot);
        *snapshot = NULL;
        usp_error_add_subject(err, "%s", usp_input_name(path));
    }
    return status;
}
