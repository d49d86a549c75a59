#include "cli/process_dump.h"

#include "os/output_file.h"

static usp_status write_dump(const cli_call *call, uint32_t pid, usp_output_file *file,
                             usp_error *err) {
    usp_snapshot *snapshot = NULL;
    USP_TRY(usp_snapshot_capture(call->context, pid, &snapshot, err));
    cli_warn_of_snapshot(snapshot);
    usp_status status = usp_snapshot_write_minidump(snapshot, file->stream, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", file->path);
    usp_snapshot_destroy(snapshot);
    return status;
}

int cli_dump_process(const cli_call *call, uint32_t pid, const char *path) {
    usp_error err;
    usp_output_file file;
    if (usp_output_file_open_private(&file, path, &err) != USP_OK)
        return cli_fail(&err);
    if (write_dump(call, pid, &file, &err) != USP_OK) {
        usp_output_file_discard(&file);
        return cli_fail(&err);
    }
    return usp_output_file_commit(&file, &err) == USP_OK ? CLI_EXIT_OK : cli_fail(&err);
}
