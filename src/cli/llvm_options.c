#include "cli/llvm_options.h"

#include "base/text.h"
#include "cli/other_tools.h"
#include "machine/arch.h"

#include <getopt.h>

static const char help[] =
    "Usage: llvm-symbolizer [OPTION]... [REQUEST]...\n\n"
    "unspool, standing in for llvm-symbolizer. With no REQUEST, reads them from standard input.\n"
    "A request is [CODE|DATA|FRAME] [FILE|BUILDID:HEX] ADDRESS.\n\n"
    "  -e, --obj=FILE, --build-id=HEX  the binary that all requests are about\n"
    "  --output-style=LLVM|GNU|JSON\n"
    "  -a, --addresses                 show each address\n"
    "  -f, --functions[=none|short|linkage]\n"
    "  -i, --inlines, --no-inlines\n"
    "  -C, --demangle, --no-demangle\n"
    "  -s, --basenames                 show files without their folders\n"
    "  -p, --pretty-print, --verbose\n"
    "  --relative-address              addresses in a PE file are offsets into it\n"
    "  --adjust-vma=OFFSET             the binary is loaded that much higher\n"
    "  --default-arch=CPU              the image to take from a file that holds several\n"
    "  --debug-file-directory=DIR, --dsym-hint=DIR, --dwp=FILE\n\n"
    "Example:\n"
    "  llvm-symbolizer -e server 0x4f21a0\n";

/* The options that have no letter. */
enum {
    ADJUST_VMA = UINT8_MAX + 1,
    BUILD_ID,
    DEFAULT_ARCH,
    IGNORED,
    NO_DEMANGLE,
    NO_INLINES,
    OUTPUT_STYLE,
    PLACE,
    RELATIVE_ADDRESS,
    UNSUPPORTED,
    VERBOSE,
};

static const struct option known_options[] = {
    {"addresses", no_argument, NULL, 'a'},
    {"adjust-vma", required_argument, NULL, ADJUST_VMA},
    {"basenames", no_argument, NULL, 's'},
    {"build-id", required_argument, NULL, BUILD_ID},
    {"cache-size", required_argument, NULL, IGNORED},
    {"color", optional_argument, NULL, IGNORED},
    {"debug-file-directory", required_argument, NULL, PLACE},
    {"debuginfod", no_argument, NULL, IGNORED},
    {"default-arch", required_argument, NULL, DEFAULT_ARCH},
    {"demangle", optional_argument, NULL, 'C'},
    {"dia", no_argument, NULL, IGNORED},
    {"dsym-hint", required_argument, NULL, PLACE},
    {"dwp", required_argument, NULL, PLACE},
    {"exe", required_argument, NULL, 'e'},
    {"fallback-debug-path", required_argument, NULL, PLACE},
    {"filter-markup", no_argument, NULL, UNSUPPORTED},
    {"functions", optional_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"inlines", no_argument, NULL, 'i'},
    {"inlining", optional_argument, NULL, 'i'},
    {"no-debuginfod", no_argument, NULL, IGNORED},
    {"no-demangle", no_argument, NULL, NO_DEMANGLE},
    {"no-inlines", no_argument, NULL, NO_INLINES},
    {"no-untag-addresses", no_argument, NULL, IGNORED},
    {"obj", required_argument, NULL, 'e'},
    {"output-style", required_argument, NULL, OUTPUT_STYLE},
    {"pretty-print", no_argument, NULL, 'p'},
    {"print-address", no_argument, NULL, 'a'},
    {"print-source-context-lines", required_argument, NULL, UNSUPPORTED},
    {"relative-address", no_argument, NULL, RELATIVE_ADDRESS},
    {"relativenames", no_argument, NULL, UNSUPPORTED},
    {"use-symbol-table", optional_argument, NULL, IGNORED},
    {"verbose", no_argument, NULL, VERBOSE},
    {"version", no_argument, NULL, 'v'},
    {0},
};

/* Replaces the spellings that getopt_long would misread. */
static void respell(char **word) {
    static const char *const spellings[][2] = {
        {"-demangle=false", "--no-demangle"}, {"-demangle=true", "--demangle"},
        {"-f=none", "--functions=none"},      {"-f=short", "--functions=short"},
        {"-f=linkage", "--functions"},
    };
    for (size_t i = 0; i < USP_COUNT_OF(spellings); i++)
        if (strcmp(*word, spellings[i][0]) == 0)
            *word = (char *)spellings[i][1];
}

static bool is(const char *value, const char *word) {
    return value && strcmp(value, word) == 0;
}

static bool take_style(usp_symbol_style *style, const char *name) {
    style->layout = is(name, "GNU")    ? USP_LAYOUT_LLVM_GNU
                    : is(name, "JSON") ? USP_LAYOUT_LLVM_JSON
                                       : USP_LAYOUT_LLVM;
    return style->layout != USP_LAYOUT_LLVM || is(name, "LLVM");
}

/* False if the option or its value cannot be honoured. */
static bool take_option(cli_llvm_options *options, int code, const char *value) {
    cli_answers *answers = &options->answers;
    switch (code) {
    case 'a':
        answers->style.shows_address = true;
        return true;
    case 'C':
    case NO_DEMANGLE:
        answers->keeps_mangling = code == NO_DEMANGLE || is(value, "false");
        return true;
    case 'e':
        options->path = value + (value[0] == '=');
        return true;
    case 'f':
        answers->style.hides_functions = is(value, "none");
        answers->wants_source_names = answers->omits_parameters = is(value, "short");
        return true;
    case 'i':
    case NO_INLINES:
        answers->inlines =
            code == NO_INLINES || is(value, "false") ? CLI_INLINES_AS_OUTERMOST : CLI_INLINES_ALL;
        return true;
    case 'p':
        answers->style.is_pretty = true;
        return true;
    case 's':
        answers->style.strips_folders = true;
        return true;
    case ADJUST_VMA:
        return cli_parse_c_number(usp_bytes_of_string(value), &answers->adjustment);
    case BUILD_ID:
        options->build_id = value;
        return true;
    case DEFAULT_ARCH:
        options->cpu = usp_cpu_from_name(value);
        return true;
    case OUTPUT_STYLE:
        return take_style(&answers->style, value);
    case PLACE: /* llvm-symbolizer passes over a place that does not exist */
        return usp_path_kind(value) == USP_FILE_ABSENT ||
               usp_vector_push(NULL, &options->places, value);
    case RELATIVE_ADDRESS:
        options->is_relative = true;
        return true;
    case VERBOSE:
        answers->style.is_verbose = true;
        return true;
    default:
        return code == IGNORED;
    }
}

bool cli_llvm_options_parse(cli_llvm_options *options, int argument_count, char **arguments,
                            bool is_addr2line) {
    cli_answers *answers = &options->answers;
    answers->style.layout = is_addr2line ? USP_LAYOUT_LLVM_GNU : USP_LAYOUT_LLVM;
    answers->style.hides_functions = answers->keeps_mangling = is_addr2line;
    answers->inlines = is_addr2line ? CLI_INLINES_AS_OUTERMOST : CLI_INLINES_ALL;
    for (int i = 1; i < argument_count; i++)
        respell(&arguments[i]);
    for (int code; (code = getopt_long(argument_count, arguments, "aCe:fhipsv", known_options,
                                       NULL)) != -1;) {
        if (code == 'h')
            fputs(help, stdout);
        else if (code == 'v')
            printf("llvm-symbolizer (unspool) %s\n", usp_version());
        else if (code == '?')
            answers->exit_status =
                cli_fail_usage(NULL, "'%s --help' lists the options", arguments[0]);
        else if (!take_option(options, code, optarg))
            answers->exit_status =
                cli_fail_usage(NULL, "'%s' is not supported", arguments[optind - 1]);
        else
            continue;
        return false;
    }
    if (answers->style.layout == USP_LAYOUT_LLVM_GNU && answers->inlines != CLI_INLINES_ALL)
        answers->inlines = CLI_INLINES_INNERMOST;
    options->operands =
        (cli_words){(const char **)arguments + optind, (size_t)(argument_count - optind), 0};
    return true;
}
