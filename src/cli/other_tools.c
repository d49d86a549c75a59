/* Standing in for other tools is not written yet. */
#include "cli/cli.h"

bool cli_run_as_other_tool(int argument_count, char **arguments, int *exit_status) {
    (void)argument_count, (void)arguments;
    *exit_status = CLI_EXIT_OK;
    return false;
}
