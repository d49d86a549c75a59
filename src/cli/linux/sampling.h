/* What the commands that sample running processes share: the reading of their options, and the
 * readying of this process. Each parser leaves its value alone if `text` is NULL. */
#ifndef USP_CLI_LINUX_SAMPLING_H
#define USP_CLI_LINUX_SAMPLING_H

#include "cli/cli.h"
#include "source/process/live.h"
#include "stack/languages.h"

/* From 1 to `most`. */
bool cli_parse_number(const char *text, uint32_t most, uint32_t *value);
/* From a millisecond on. */
bool cli_parse_seconds(const char *text, uint64_t *ns);
bool cli_parse_frames(const char *text, usp_frame_choice *choice);
/* `pids` has room for them all. */
bool cli_parse_pids(const cli_words *texts, usp_thread_ids *pids);

/* Each thread takes a descriptor for each CPU, or two when sampling by the clock. */
void cli_allow_more_descriptors(void);

/* For the calling thread. From Linux 6.12 on, a task that asks for a short time slice is let in
 * ahead of others when it wakes. */
void cli_ask_to_wake_promptly(void);

#endif
