/* The options of `unspool agent`. */
#ifndef USP_CLI_LINUX_AGENT_OPTIONS_H
#define USP_CLI_LINUX_AGENT_OPTIONS_H

#include "agent/linux/options.h"
#include "base/text.h"
#include "cli/linux/sampling.h"

enum { CLI_AGENT_NAME_SIZE = 256 };

/* Start one zeroed. */
typedef struct cli_agent_options {
    usp_agent_options chosen; /* borrows from the rest; its `say` is left to the caller */
    cli_sampling_texts sampling_texts;
    cli_words label_texts;
    usp_thread_ids pids;
    USP_VECTOR(usp_label) labels;
    usp_arena keys;
    char cgroup[USP_PATH_SIZE];
    char service[CLI_AGENT_NAME_SIZE], host[CLI_AGENT_NAME_SIZE];
} cli_agent_options;

/* As cli_start: on false, the help or an error has been printed, and `call->exit_status` is set. */
bool cli_parse_agent_options(cli_call *call, cli_agent_options *options);
void cli_agent_options_deinit(cli_agent_options *options);

#endif
