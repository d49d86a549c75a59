/* Writes a running process as a minidump, for `stack --pid PID -o FILE.dmp`. */
#ifndef USP_CLI_PROCESS_DUMP_H
#define USP_CLI_PROCESS_DUMP_H

#include "cli/cli.h"

/* Returns the exit status. */
int cli_dump_process(const cli_call *call, uint32_t pid, const char *path);

#endif
