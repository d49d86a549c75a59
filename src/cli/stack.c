#include "cli/cli.h"
#include "output/stacks.h"

static usp_status print(usp_tracer *tracer, const usp_snapshot *snapshot, usp_error *err) {
    for (size_t i = 0; i < snapshot->warnings.count; i++)
        cli_warn("%s: %s", snapshot->name, snapshot->warnings.items[i]);
    usp_stacks stacks;
    usp_status status = usp_stacks_init(&stacks, tracer, snapshot, err);
    if (status == USP_OK)
        usp_write_stacks_json(stdout, &stacks);
    usp_stacks_deinit(&stacks);
    return status;
}

static int run(cli_call *call) {
    bool wants_json = false;
    const cli_option options[] = {{"--json", .flag = &wants_json}};
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (!wants_json || call->operands.count == 0)
        return cli_fail_usage(call, "give --json and a minidump");
    usp_error err;
    usp_tracer tracer;
    int status = usp_tracer_init(&tracer, call->context, &err) == USP_OK ? 0 : cli_fail(&err);
    for (size_t i = 0; i < call->operands.count && status == CLI_EXIT_OK; i++) {
        usp_snapshot *snapshot = NULL;
        if (usp_snapshot_open(call->context, call->operands.items[i], &snapshot, &err) != USP_OK ||
            print(&tracer, snapshot, &err) != USP_OK)
            status = cli_fail(&err);
        usp_snapshot_destroy(snapshot);
    }
    usp_tracer_deinit(&tracer);
    return status;
}

const cli_command cli_stack = {.name = "stack",
                               .summary = "print the stacks in a dump, a core or a process",
                               .help = "Usage: unspool stack --json FILE...\n",
                               .run = run};
