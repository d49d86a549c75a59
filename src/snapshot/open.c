/* Opens a file as a snapshot, whatever its format. */
#include "module/context.h"
#include "source/dump/dump.h"

static usp_status load(usp_snapshot *snapshot, const char *path, usp_error *err) {
    USP_TRY(usp_mapped_file_open(&snapshot->context->files, path, &snapshot->file, err));
    usp_bytes bytes = snapshot->file->bytes;
    if (usp_minidump_recognise(bytes))
        return usp_minidump_load(snapshot, bytes, err);
    return usp_fail(err, USP_E_UNSUPPORTED, "is not a minidump, a microdump or an ELF core");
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
