/* GNU addr2line's options and protocol. */
#include "base/text.h"
#include "cli/other_tools.h"

#include <getopt.h>

static const char help[] =
    "Usage: addr2line [OPTION]... [ADDRESS]...\n\n"
    "unspool, standing in for GNU addr2line. With no ADDRESS, reads them from standard input.\n\n"
    "  -e, --exe=FILE      the binary; a.out by default\n"
    "  -a, --addresses     show each address\n"
    "  -f, --functions     show function names\n"
    "  -i, --inlines       show inlined calls\n"
    "  -C, --demangle      demangle function names\n"
    "  -s, --basenames     show files without their folders\n"
    "  -p, --pretty-print  one line for each call\n"
    "  -j, --section=NAME  addresses are offsets into that section\n\n"
    "Example:\n"
    "  addr2line -Cfip -e server 4f21a0\n";

static const struct option options[] = {
    {"addresses", no_argument, NULL, 'a'},
    {"basenames", no_argument, NULL, 's'},
    {"demangle", optional_argument, NULL, 'C'},
    {"exe", required_argument, NULL, 'e'},
    {"functions", no_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"inlines", no_argument, NULL, 'i'},
    {"no-recurse-limit", no_argument, NULL, 'r'},
    {"no-recursion-limit", no_argument, NULL, 'r'},
    {"pretty-print", no_argument, NULL, 'p'},
    {"recurse-limit", no_argument, NULL, 'R'},
    {"recursion-limit", no_argument, NULL, 'R'},
    {"section", required_argument, NULL, 'j'},
    {"target", required_argument, NULL, 'b'},
    {"version", no_argument, NULL, 'v'},
    {0},
};

typedef struct job {
    cli_answers answers;
    cli_target target;
    const char *path, *section;
} job;

/* False if the option ends the run, as --help and a wrong option do. */
static bool take_option(job *j, int letter) {
    usp_symbol_style *style = &j->answers.style;
    switch (letter) {
    case 'a':
        style->shows_address = true;
        return true;
    case 'C':
        j->answers.keeps_mangling = false;
        return true;
    case 'e':
        j->path = optarg;
        return true;
    case 'f':
        style->hides_functions = false;
        return true;
    case 'i':
        j->answers.inlines = CLI_INLINES_ALL;
        return true;
    case 'j':
        j->section = optarg;
        return true;
    case 'p':
        style->is_pretty = true;
        return true;
    case 's':
        style->strips_folders = true;
        return true;
    case 'b': /* a file's contents tell its format */
    case 'r': /* demangling is always within limits */
    case 'R':
        return true;
    case 'h':
    case 'H':
        fputs(help, stdout);
        return false;
    case 'v':
    case 'V':
        printf("addr2line (unspool) %s\n", usp_version());
        return false;
    default:
        fputs(help, stderr);
        j->answers.exit_status = CLI_EXIT_USAGE;
        return false;
    }
}

static void take_line(void *context, usp_bytes line) {
    job *j = context;
    usp_bytes word = usp_take_word(&line);
    uint64_t address = 0;
    uint64_t offset = 0;
    if (cli_parse_address(word, &address)) {
        cli_answers_add(&j->answers, &j->target, address);
        return;
    }
    if (cli_find_named_offset(&j->target, word, &offset)) {
        cli_answers_add_offset(&j->answers, &j->target, offset);
        return;
    }
    cli_answers_flush(&j->answers);
    usp_write_symbols(stdout, &j->answers.style,
                      &(usp_named_address){.word_size = j->target.word_size});
}

static usp_status open_target(job *j, usp_context *context, usp_error *err) {
    USP_TRY(cli_target_open(&j->target, &j->answers, context, j->path, USP_CPU_UNKNOWN, err));
    return j->section ? cli_target_choose_section(&j->target, j->section, err) : USP_OK;
}

int cli_run_addr2line(int argument_count, char **arguments) {
    job j = {
        .answers = {.style = {USP_LAYOUT_ADDR2LINE, .hides_functions = true},
                    .inlines = CLI_INLINES_INNERMOST,
                    .keeps_mangling = true,
                    .wants_source_names = true},
        .path = "a.out",
    };
    const char *letters = "ab:Ce:fhHij:prRsvV";
    for (int next; (next = getopt_long(argument_count, arguments, letters, options, NULL)) != -1;)
        if (!take_option(&j, next))
            return j.answers.exit_status;

    cli_words operands = {(const char **)arguments + optind, (size_t)(argument_count - optind), 0};
    usp_context *context = NULL;
    usp_error err;
    bool is_ready =
        cli_create_context(NULL, &(cli_words){0}, CLI_MODULE_BUDGET, &context, &err) == USP_OK &&
        open_target(&j, context, &err) == USP_OK;
    int status =
        is_ready ? cli_answers_run(&j.answers, stdout, &operands, take_line, &j) : cli_fail(&err);
    cli_target_close_at_exit(&j.target);
    usp_context_destroy(context);
    return status;
}
