/* The command that is recorded. It gets each signal that is meant for it exactly once, and no other
 * signal: the recorder never ends it. */
#ifndef USP_CLI_LINUX_CHILD_H
#define USP_CLI_LINUX_CHILD_H

#include "base/error.h"
#include "cli/linux/signals.h"

typedef struct cli_child {
    const char *name;
    pid_t pid;
    int channel; /* until it is released or abandoned */
    cli_witness witness;
    bool has_ended;
    int exit_status; /* as a shell gives it */
} cli_child;

/* Forks a process that waits, so that sampling can be set up before the program's first step. Call
 * this before any signal is caught, so that the command inherits the dispositions that we started
 * with. Follow a success with cli_child_release or cli_child_abandon. */
usp_status cli_child_prepare(cli_child *child, char **command, usp_error *err);
/* Lets the command run, and returns once its program has started. `settings`, which may be NULL,
 * are added to its environment: each is NAME=VALUE, and a NULL ends them. */
usp_status cli_child_release(cli_child *child, const char *const *settings, usp_error *err);
/* Ends the waiting process without running the command. */
void cli_child_abandon(cli_child *child);

/* Does not wait. Passes on the interruptions that have not reached the command by themselves. */
bool cli_child_has_ended(cli_child *child);
/* Passes interruptions on until the command has ended. */
void cli_child_await(cli_child *child);

#endif
