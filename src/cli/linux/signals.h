/* Interruptions: the signals that would end us while we record. We only note them, so that the
 * profile is still written. */
#ifndef USP_CLI_LINUX_SIGNALS_H
#define USP_CLI_LINUX_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* From now on interruptions, and SIGCHLD, only end a wait. */
void cli_catch_interruptions(void);
/* Whether any interruption has come. */
bool cli_is_interrupted(void);
/* The number of an interruption that has come and has not been taken yet, or 0. */
int cli_take_interruption(void);

/* A signal does not say whether it was sent to us alone or to our whole process group. A witness is
 * a process in that group that nobody knows of, so it gets only the signals sent to the group. */
typedef struct cli_witness {
    pid_t pid;
    int channel;
} cli_witness;

/* On false, errno says why. */
bool cli_witness_start(cli_witness *witness);
void cli_witness_dismiss(cli_witness *witness);
/* Whether the witness has got this signal since it was last asked. */
bool cli_witness_has_seen(const cli_witness *witness, int number);

#endif
