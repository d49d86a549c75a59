/* What `symbolize` and the stand-ins for other tools share: taking addresses as they arrive, and
 * answering them in order. All that have arrived are looked up together, which is much faster than
 * one by one, but no answer ever waits for more input. */
#ifndef USP_CLI_ANSWERS_H
#define USP_CLI_ANSWERS_H

#include "cli/cli.h"
#include "output/symbols.h"
#include "symbol/batch.h"

/* A file that addresses are asked about. */
typedef struct cli_target {
    usp_module *module;
    usp_symbol_batch *batch;
    uint64_t link_base;     /* 0 for a file that has only offsets */
    uint64_t relative_base; /* in WebAssembly, --relative offsets count from the file's start */
    uint8_t word_size;
    const usp_binary *file; /* the binary, or else its debug file; may be NULL */
    bool has_section;       /* addresses then count from the start of that section */
    uint64_t section_offset, section_size;
} cli_target;

typedef enum cli_inlines {
    CLI_INLINES_ALL,
    CLI_INLINES_INNERMOST,
    CLI_INLINES_AS_OUTERMOST, /* the innermost place, under the outermost name */
} cli_inlines;

typedef struct cli_answers {
    usp_symbol_style style;
    cli_inlines inlines;
    bool keeps_mangling, omits_parameters, wants_source_names;
    bool is_relative;
    uint64_t adjustment; /* taken off each address */
    int exit_status;

    FILE *out;
    const cli_target *target; /* that the waiting offsets are in */
    uint64_t base;            /* turns those offsets back into the addresses asked for */
    USP_VECTOR(uint64_t) offsets;
} cli_answers;

/* `path` may be a dSYM bundle. */
usp_status cli_target_open(cli_target *target, const cli_answers *answers, usp_context *context,
                           const char *path, usp_cpu cpu, usp_error *err);
/* Makes a target of an open module, and takes over the caller's reference to the module. */
usp_status cli_target_init(cli_target *target, const cli_answers *answers, usp_module *module,
                           usp_error *err);
void cli_target_close(cli_target *target);
/* Closes a target just before the process exits. The first target may be left open, since the exit
 * frees its memory and mappings sooner. */
void cli_target_close_at_exit(cli_target *target);

/* Makes addresses count from the start of a section. */
usp_status cli_target_choose_section(cli_target *target, const char *name, usp_error *err);

/* Reads a hexadecimal address. It may start with a plus sign, as backtrace_symbols prints one. */
bool cli_parse_address(usp_bytes word, uint64_t *address);

/* The number to add to an offset into the target, to get the address as the user writes it. */
uint64_t cli_answers_base(const cli_answers *answers, const cli_target *target);

void cli_answers_add(cli_answers *answers, const cli_target *target, uint64_t address);
/* As cli_answers_add, for a place whose offset into the module is already known. */
void cli_answers_add_offset(cli_answers *answers, const cli_target *target, uint64_t offset);
/* Looks up the waiting addresses and writes their answers. Call it before writing anything else. */
void cli_answers_flush(cli_answers *answers);

/* Calls `take` with each operand, or if there is none with each line of standard input, less any
 * byte-order mark. Returns the exit status. */
int cli_answers_run(cli_answers *answers, FILE *out, const cli_words *operands,
                    void (*take)(void *context, usp_bytes line), void *context);

#endif
