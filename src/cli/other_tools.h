/* Standing in for other tools. Programs drive llvm-symbolizer and addr2line through pipes, so each
 * line of input gets its answer whatever it holds, and none ends the run. */
#ifndef USP_CLI_OTHER_TOOLS_H
#define USP_CLI_OTHER_TOOLS_H

#include "cli/answers.h"

int cli_run_addr2line(int argument_count, char **arguments);
/* `is_addr2line` is for LLVM's own addr2line, which is the same tool with other defaults. */
int cli_run_llvm_symbolizer(int argument_count, char **arguments, bool is_addr2line);
int cli_run_minidump_stackwalk(int argument_count, char **arguments);

/* The offset into the module that "NAME" or "NAME+OFFSET" stands for. */
bool cli_find_named_offset(const cli_target *target, usp_bytes word, uint64_t *found);

/* A number as C writes it: decimal, octal after 0, or hexadecimal after 0x. */
bool cli_parse_c_number(usp_bytes word, uint64_t *value);

#endif
