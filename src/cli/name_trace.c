/* The command that the crash handler starts. It is not listed, and its protocol may change. */
#include "base/buffer.h"
#include "cli/cli.h"
#include "output/backtrace.h"

static const char help[] = "Usage: unspool name-trace\n\n"
                           "Names the frames that the crash handler writes to standard input.\n";

static usp_status name_input(usp_buffer *record, usp_error *err) {
    for (int byte; (byte = getchar()) != EOF;)
        if (!usp_vector_push(NULL, record, (uint8_t)byte))
            return usp_fail_memory(err);
    return usp_write_backtrace(stdout, usp_buffer_bytes(record), NULL, err);
}

static int run(cli_call *call) {
    if (!cli_start(call, NULL, 0))
        return call->exit_status;
    usp_error err;
    usp_buffer record = {0};
    usp_status status = name_input(&record, &err);
    usp_vector_deinit(NULL, &record);
    if (status != USP_OK)
        return cli_fail(&err);
    putchar('\0');
    return CLI_EXIT_OK;
}

const cli_command cli_name_trace = {.name = "name-trace", .help = help, .run = run};
