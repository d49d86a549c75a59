/* What the commands that sample running processes share: the reading of their options, and the
 * readying of this process. */
#ifndef USP_CLI_LINUX_SAMPLING_H
#define USP_CLI_LINUX_SAMPLING_H

#include "cli/cli.h"
#include "source/process/live.h"
#include "source/source.h"

/* For the help of --stack-size. */
#define CLI_LARGEST_STACK_COPY USP_DIGITS_OF(USP_LARGEST_STACK_COPY)

/* The options that `record` and `agent` both have, as they were given. */
typedef struct cli_sampling_texts {
    cli_words pids;
    const char *frequency, *stack_size, *frames;
} cli_sampling_texts;

/* Appends the process ids to `pids`, and puts the other options into `source`, which holds the
 * command's defaults. Returns an exit status. */
int cli_parse_sampling_options(const cli_call *call, const cli_sampling_texts *given,
                               usp_thread_ids *pids, usp_source_options *source);

/* A number of seconds, from a millisecond on. A `text` of NULL leaves the value alone. */
bool cli_parse_seconds(const char *text, uint64_t *ns);

/* Raises the limit on open files. Each sampled thread takes a descriptor for each CPU, or two when
 * sampling by the clock. */
void cli_allow_more_descriptors(void);

/* Asks for a short time slice for the calling thread. From Linux 6.12 on, such a thread runs ahead
 * of others when it wakes. */
void cli_ask_to_wake_promptly(void);

#endif
