/* Where a command's results go: to standard output, or to the file that -o names. */
#ifndef USP_CLI_DESTINATION_H
#define USP_CLI_DESTINATION_H

#include "os/output_file.h"

typedef struct cli_destination {
    const char *path; /* NULL for standard output */
    FILE *stream;
    usp_output_file file;
} cli_destination;

/* Sets `stream`. After a success, call cli_destination_close. */
usp_status cli_destination_open(cli_destination *to, usp_error *err);
/* Keeps the file only if there are results. Returns `status`, or CLI_EXIT_FAILURE if the file
 * cannot be written. */
int cli_destination_close(cli_destination *to, bool has_results, int status);

#endif
