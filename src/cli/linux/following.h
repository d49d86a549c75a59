/* Polls a source of running processes for as long as there is reason to. Each function prints the
 * error and returns false if sampling fails; what was sampled until then is still worth writing. */
#ifndef USP_CLI_LINUX_FOLLOWING_H
#define USP_CLI_LINUX_FOLLOWING_H

#include "cli/linux/child.h"
#include "cli/profiling.h"

/* A deadline is a time of usp_monotonic_ns. */

/* Until the command has ended, along with any program that it has left running under Wine. */
bool cli_follow_command(cli_profiling *profiling, cli_child *child, uint64_t deadline);
/* Until the processes have ended, or we are interrupted. */
bool cli_follow_processes(cli_profiling *profiling, uint64_t deadline);

/* Stops the source. Call it after either cli_follow function, even one that has failed. */
bool cli_stop_following(cli_profiling *profiling);

#endif
