/* What the commands share: their description, the options that all take, and how they speak. */
#ifndef USP_CLI_CLI_H
#define USP_CLI_CLI_H

#include "base/error.h"
#include "base/vector.h"

#include <stdio.h>
#include <unspool/unspool.h>

enum { CLI_EXIT_OK, CLI_EXIT_FAILURE, CLI_EXIT_USAGE };

enum { CLI_MODULE_BUDGET = 128 << 20 }; /* unless the user sets another */

typedef USP_VECTOR(const char *) cli_words;

/* Exactly one of `flag`, `value` and `values` is set. */
typedef struct cli_option {
    const char *name; /* such as "--output" */
    char letter;      /* such as 'o', or 0 */
    bool *flag;
    const char **value; /* the last one given */
    cli_words *values;  /* all that were given */
} cli_option;

typedef struct cli_command cli_command;

/* One run of one command. main() frees what it holds. */
typedef struct cli_call {
    const cli_command *command;
    int argument_count;
    char **arguments; /* those after the command's name; a NULL follows them */
    /* The default of --module-budget, set before cli_start; 0 for CLI_MODULE_BUDGET. */
    size_t usual_module_budget;

    /* Filled by cli_start. */
    cli_words operands;
    char **trailing; /* the operands from "--" on, if the command runs a program; else NULL */
    usp_context *context;
    int exit_status;
} cli_call;

struct cli_command {
    const char *name;
    const char *summary;
    const char *help;    /* usage, options and examples */
    bool runs_program;   /* so its options end at the first operand */
    bool is_own_program; /* it is started under its name, and not as "unspool NAME" */
    int (*run)(cli_call *call);
};

extern const cli_command cli_record, cli_agent, cli_report, cli_diff, cli_stack, cli_triage,
    cli_symbolize, cli_inspect, cli_dump_syms, cli_store, cli_wasm, cli_name_trace;

/* If the program was started under another tool's name, acts as that tool and returns true. */
bool cli_run_as_other_tool(int argument_count, char **arguments, int *exit_status);

/* Parses the command's own options and those of every command, and creates the context. On false,
 * the help or an error has been printed, and the command returns `call->exit_status`. */
bool cli_start(cli_call *call, const cli_option *options, size_t option_count);
/* Parses `options` alone, without the common ones, and creates no context. Returns the exit
 * status. */
int cli_parse_options(cli_call *call, const cli_option *options, size_t option_count);

/* A number, perhaps with K, M or G after it for a power of 1,024. */
bool cli_parse_bytes(const char *text, size_t *bytes);
/* A decimal number from 1 on, or from 1 to `most`. A `text` of NULL stands for an option that was
 * not given: it is accepted, and leaves the value alone. */
bool cli_parse_count(const char *text, uint64_t *value);
bool cli_parse_number(const char *text, uint32_t most, uint32_t *value);
/* The value of --arch. A `name` of NULL gives USP_CPU_UNKNOWN. Returns an exit status. */
int cli_parse_cpu(const cli_call *call, const char *name, usp_cpu *cpu);

/* Creates a context that searches `symbols`, and then the places that the environment names. It
 * also calls cli_guard_files. */
usp_status cli_create_context(const char *sysroot, const cli_words *symbols, size_t module_budget,
                              usp_context **context, usp_error *err);
/* As cli_create_context, with any options. The options' size and callbacks are overwritten. */
usp_status cli_create_context_with(usp_context_options options, const cli_words *symbols,
                                   usp_context **context, usp_error *err);

/* Sends errors, warnings and remarks to `stream`, or to standard error if `stream` is NULL. */
void cli_set_log(FILE *stream, bool shows_warnings);
/* Each prints a line to the log. The cli_fail functions return the exit status. */
int cli_fail(const usp_error *err);
int cli_fail_memory(void);
int cli_fail_usage(const cli_call *call, const char *format, ...) USP_PRINTF(2, 3);
void cli_say(const char *format, ...) USP_PRINTF(1, 2);
void cli_warn(const char *format, ...) USP_PRINTF(1, 2);

/* Warns of the problem, unless it is NULL or its status is USP_OK. */
void cli_warn_of(const usp_error *problem);
/* Warns of what may have cost a module its names or lines. An absent debug file gets no warning. */
void cli_warn_of_problems(usp_module *module);
/* Prints the warnings that reading the snapshot has raised. */
void cli_warn_of_snapshot(const usp_snapshot *snapshot);

/* Whether `stream` is a terminal, and whether a line may then be redrawn, or be coloured. */
bool cli_is_terminal(FILE *stream);
bool cli_can_redraw(FILE *stream);
bool cli_wants_colour(FILE *stream);

/* $TMPDIR, or else /tmp. */
const char *cli_temporary_folder(void);

/* Turns the fault on a mapped file that has shrunk, and the signal for an output that outgrows
 * its limit, into errors that name the file. */
void cli_guard_files(usp_context *context);
/* From now on a mapped file that has shrunk reads as zeros instead, and counts as changed. This is
 * for commands that have a result worth keeping, and that report such a file themselves. */
void cli_outlive_cut_files(void);

#endif
