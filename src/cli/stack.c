#include "cli/cli.h"

static int run(cli_call *call) {
    return cli_fail_usage(call, "this command is not written yet");
}

const cli_command cli_stack = {.name = "stack", .summary = "not written yet", .run = run};
