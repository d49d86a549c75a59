#include "base/bytes.h"
#include "cli/cli.h"

#include <errno.h>

/* The overview leaves out a command that has no summary. */
static const cli_command *const commands[] = {
    &cli_record,    &cli_agent,   &cli_report, &cli_diff,      &cli_stack, &cli_triage,
    &cli_symbolize, &cli_inspect, &cli_store,  &cli_dump_syms, &cli_wasm,  &cli_name_trace,
};

static void print_overview(FILE *out) {
    fputs("Usage: unspool COMMAND [OPTION]... [ARGUMENT]...\n\n"
          "Exact, named stack traces for any platform's binaries.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < USP_COUNT_OF(commands); i++)
        if (commands[i]->summary)
            fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  unspool record -- python3 script.py\n"
          "  unspool report -o profile.folded perf.data\n"
          "  unspool stack --symbols build/ crash.dmp\n\n"
          "'unspool COMMAND --help' says more; 'unspool --version' gives the version.\n",
          out);
}

static int run_command(const cli_command *command, int argument_count, char **arguments) {
    cli_call call = {.command = command, .argument_count = argument_count, .arguments = arguments};
    int status = command->run(&call);
    usp_vector_deinit(NULL, &call.operands);
    usp_context_destroy(call.context);
    return status;
}

static int dispatch(int argument_count, char **arguments) {
    int status = CLI_EXIT_OK;
    if (argument_count > 0 && cli_run_as_other_tool(argument_count, arguments, &status))
        return status;
    if (argument_count < 2) {
        print_overview(stderr);
        return CLI_EXIT_USAGE;
    }
    const char *name = arguments[1];
    for (size_t i = 0; i < USP_COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run_command(commands[i], argument_count - 2, arguments + 2);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_overview(stdout);
    else if (strcmp(name, "--version") == 0)
        printf("unspool %s\n", usp_version());
    else
        return cli_fail_usage(NULL, "unknown command '%s'", name);
    return CLI_EXIT_OK;
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        usp_error err;
        usp_fail_system(&err, errno, "standard output cannot be written");
        return cli_fail(&err);
    }
    return status;
}
