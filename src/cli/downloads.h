/* How the commands show downloads, and let the user give up waiting for them. */
#ifndef USP_CLI_DOWNLOADS_H
#define USP_CLI_DOWNLOADS_H

#include <stdbool.h>
#include <unspool/module.h>

/* Sets the callbacks for progress and cancelling. `can_redraw` says whether standard error is a
 * terminal whose line can be redrawn. */
void cli_watch_downloads(usp_context_options *options, bool can_redraw);
/* Prints how each request to a server ends, if DEBUGINFOD_VERBOSE is set. */
void cli_log_requests(usp_context *context);
/* Sets the time for one download; 0 is no limit. */
void cli_limit_downloads(usp_context *context, uint64_t seconds);

/* A command that catches signals takes the first Ctrl-C to end its recording, and then still needs
 * its downloads. So cli_interrupt_downloads, which is safe in a signal handler, does nothing until
 * cli_let_interruptions_cancel_downloads has been called. */
void cli_let_interruptions_cancel_downloads(void);
void cli_interrupt_downloads(void);

#endif
