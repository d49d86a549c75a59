#include "cli/cli.h"

static int run(cli_call *call) {
    (void)call;
    usp_error err;
    usp_fail(&err, USP_E_UNSUPPORTED,
             "'record' runs only on Linux, in a build that had the kernel's headers; "
             "'report' reads recordings anywhere");
    return cli_fail(&err);
}

const cli_command cli_record = {
    .name = "record", .summary = "profile a command or a running process (Linux only)", .run = run};
