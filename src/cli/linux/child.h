/* The command that `record` runs, and the signals that end a recording. */
#ifndef USP_CLI_LINUX_CHILD_H
#define USP_CLI_LINUX_CHILD_H

#include "base/error.h"

#include <sys/types.h>

typedef struct cli_child {
    const char *name;
    pid_t pid;
    int channel; /* until it is released or abandoned */
    int signals_sent;
} cli_child;

/* Forks a process that waits, so that sampling can be set up before the program's first step. */
usp_status cli_child_prepare(cli_child *child, char **command, usp_error *err);
/* One of these two follows. The first returns once the program has started. */
usp_status cli_child_release(cli_child *child, usp_error *err);
void cli_child_abandon(cli_child *child);

/* Does not wait. `exit_status` is as a shell gives it. After an interruption, it makes sure that
 * the child hears of it, and after a few seconds gives it up. */
bool cli_child_has_ended(cli_child *child, int *exit_status);

/* From now on SIGINT, SIGTERM and SIGHUP only interrupt the recording. */
void cli_catch_interruptions(void);
bool cli_is_interrupted(void);

#endif
