/* The view options, which every command that makes or reads a profile takes. */
#ifndef USP_CLI_VIEW_H
#define USP_CLI_VIEW_H

#include "cli/cli.h"
#include "profile/view.h"

#define CLI_VIEW_HELP                                                                              \
    "\nWhat to show:\n"                                                                            \
    "  --value NAME       the column to go by; for memory, allocated, in-use or peak\n"            \
    "  --focus REGEX      keep the stacks that have such a frame\n"                                \
    "  --ignore REGEX     drop the stacks that have such a frame\n"                                \
    "  --thread REGEX     keep the threads or processes of that name\n"                            \
    "  --state STATE      keep the time that threads were running, or waiting\n"                   \
    "  --since TIME       keep what came after it: +2s counts from the start, 10m from the end\n"  \
    "  --until TIME       keep what came before it\n"                                              \
    "  --top N            print this many rows\n"                                                  \
    "  --sort self|total  rank functions by their own weight, or with that of their callees\n"     \
    "  --inline-rows      give inlined functions rows of their own\n"                              \
    "  --source DIR       put the text of hot lines from that folder into the page\n"

typedef struct cli_view {
    /* The options as they were given. */
    cli_words focus, ignore, threads;
    const char *since, *until, *top, *sort;

    usp_view chosen; /* complete after cli_view_parse */
} cli_view;

/* Rows for a command's array of cli_option. `view` points to a cli_view. */
/* clang-format off */
#define CLI_VIEW_OPTIONS(view)                                         \
    {"--value", .value = &(view)->chosen.value},                       \
    {"--focus", .values = &(view)->focus},                             \
    {"--ignore", .values = &(view)->ignore},                           \
    {"--thread", .values = &(view)->threads},                          \
    {"--state", .value = &(view)->chosen.state},                       \
    {"--since", .value = &(view)->since},                              \
    {"--until", .value = &(view)->until},                              \
    {"--top", .value = &(view)->top},                                  \
    {"--sort", .value = &(view)->sort},                                \
    {"--inline-rows", .flag = &(view)->chosen.rows.has_inline_rows},   \
    {"--source", .value = &(view)->chosen.source_folder}
/* clang-format on */

/* Returns an exit status. */
int cli_view_parse(cli_view *view, const cli_call *call);
void cli_view_deinit(cli_view *view);

#endif
