#include "cli/destination.h"

#include "cli/cli.h"

usp_status cli_destination_open(cli_destination *to, usp_error *err) {
    if (to->path)
        USP_TRY(usp_output_file_open(&to->file, to->path, err));
    to->stream = to->path ? to->file.stream : stdout;
    return USP_OK;
}

int cli_destination_close(cli_destination *to, bool has_results, int status) {
    usp_error err;
    if (to->path && !has_results)
        usp_output_file_discard(&to->file);
    else if (to->path && usp_output_file_commit(&to->file, &err) != USP_OK)
        return cli_fail(&err);
    return status;
}
