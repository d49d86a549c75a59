#include "cli/cli.h"

static int run(cli_call *call) {
    (void)call;
    usp_error err;
    usp_fail(&err, USP_E_UNSUPPORTED,
             "'agent' runs only on Linux, in a build that had the kernel's headers; "
             "'report' reads its folders anywhere");
    return cli_fail(&err);
}

const cli_command cli_agent = {.name = "agent",
                               .summary =
                                   "profile a service or a machine all the time (Linux only)",
                               .run = run};
