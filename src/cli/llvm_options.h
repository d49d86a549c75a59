/* llvm-symbolizer's options. */
#ifndef USP_CLI_LLVM_OPTIONS_H
#define USP_CLI_LLVM_OPTIONS_H

#include "cli/answers.h"

typedef struct cli_llvm_options {
    cli_answers answers;
    const char *path, *build_id; /* if neither is given, each request names its module */
    usp_cpu cpu;
    bool is_relative;   /* for PE files; the tool takes all others to be loaded at 0 */
    cli_words places;   /* the caller frees this */
    cli_words operands; /* borrowed from the arguments */
} cli_llvm_options;

/* Fills zeroed options. On false, the help, the version or an error has been printed, and
 * `answers.exit_status` is set. */
bool cli_llvm_options_parse(cli_llvm_options *options, int argument_count, char **arguments,
                            bool is_addr2line);

#endif
