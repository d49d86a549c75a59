/* Standing in for rust-minidump's minidump-stackwalk. */
#include "base/text.h"
#include "cli/destination.h"
#include "cli/downloads.h"
#include "cli/other_tools.h"
#include "os/read_all.h"
#include "output/stacks.h"
#include "source/dump/extra_file.h"

static const char help[] =
    "Usage: minidump-stackwalk [OPTION]... MINIDUMP [--] [SYMBOLS]...\n\n"
    "This is unspool, standing in for rust-minidump's tool. It prints that tool's JSON.\n\n"
    "Options:\n"
    "  --json                 print JSON on one line (the default)\n"
    "  --pretty               indent the JSON\n"
    "  --human                print the text of 'unspool stack' instead\n"
    "  --brief                print that text for the crashed thread only\n"
    "  --cyborg FILE          print the text, and write the JSON to FILE\n"
    "  --output-file FILE     write there instead of to standard output\n"
    "  --log-file FILE        write errors and warnings there instead of to standard error\n"
    "  --verbose LEVEL        warn, info, debug and trace show warnings; off and error do not\n"
    "  --no-color             never colour the text\n"
    "  --symbols-path PATH    a store, a folder or a file, as SYMBOLS is; may be repeated\n"
    "  --symbols-url URL      a symbol server; may be repeated\n"
    "  --symbols-cache DIR    keep downloads there\n"
    "  --symbols-download-timeout-secs SECONDS\n"
    "                         the time for one download (default: 1000)\n"
    "  --evil-json FILE       Firefox's .extra file, for signers, thread names and the microcode\n"
    "  -h, --help             show this text\n"
    "  -V, --version          show the version\n\n"
    "These are accepted, and change nothing: --features, --symbols-tmp, --no-interactive,\n"
    "--recover-function-args, --use-local-debuginfo. --dump is refused.\n\n"
    "Examples:\n"
    "  minidump-stackwalk --json --pretty crash.dmp symbols/\n"
    "  minidump-stackwalk --brief --symbols-url https://symbols.mozilla.org/ crash.dmp\n";

static const cli_command command = {.name = "minidump-stackwalk", .is_own_program = true};

typedef struct job {
    cli_call call;
    bool wants_help, wants_version;
    bool wants_json, wants_human, wants_raw_dump, is_brief, is_pretty, refuses_colour;
    const char *features, *level, *timeout, *cache_folder, *extra_path;
    uint64_t timeout_seconds;
    cli_words paths, urls;
    cli_destination output, cyborg, log;
} job;

static int parse(job *j) {
    bool ignored_flag = false;
    const char *ignored_value = NULL;
    const cli_option options[] = {
        {"--help", 'h', .flag = &j->wants_help},
        {"--version", 'V', .flag = &j->wants_version},
        {"--json", .flag = &j->wants_json},
        {"--human", .flag = &j->wants_human},
        {"--cyborg", .value = &j->cyborg.path},
        {"--dump", .flag = &j->wants_raw_dump},
        {"--pretty", .flag = &j->is_pretty},
        {"--brief", .flag = &j->is_brief},
        {"--no-color", .flag = &j->refuses_colour},
        {"--output-file", .value = &j->output.path},
        {"--log-file", .value = &j->log.path},
        {"--verbose", .value = &j->level},
        {"--features", .value = &j->features},
        {"--symbols-path", .values = &j->paths},
        {"--symbols-url", .values = &j->urls},
        {"--symbols-cache", .value = &j->cache_folder},
        {"--symbols-download-timeout-secs", .value = &j->timeout},
        {"--evil-json", .value = &j->extra_path},
        /* These two are the spellings of the tool's early versions. */
        {"--symbol-download-timeout-secs", .value = &j->timeout},
        {"--raw-json", .value = &j->extra_path},
        /* Downloads are put together within the cache, and local files are always used. */
        {"--symbols-tmp", .value = &ignored_value},
        {"--use-local-debuginfo", .flag = &ignored_flag},
        {"--no-interactive", .flag = &ignored_flag},
        {"--recover-function-args", .flag = &ignored_flag},
    };
    return cli_parse_options(&j->call, options, USP_COUNT_OF(options));
}

static bool is_among(const char *word, const char *const *choices) {
    while (*choices && strcmp(*choices, word) != 0)
        choices++;
    return *choices != NULL;
}

static bool shows_warnings(const job *j) {
    return is_among(j->level, (const char *[]){"warn", "info", "debug", "trace", NULL});
}

static bool prints_text(const job *j) {
    return j->wants_human || j->is_brief || j->cyborg.path;
}

/* NULL if the arguments make sense. */
static const char *find_misuse(job *j) {
    if (j->wants_raw_dump)
        return "--dump is not supported; LLVM's obj2yaml prints the streams of a minidump";
    if (j->wants_json + j->wants_human + (j->cyborg.path != NULL) > 1)
        return "give only one of --json, --human and --cyborg";
    if (j->is_brief && j->wants_json)
        return "--brief shortens the text, so it does not go with --json";
    if (j->is_pretty && prints_text(j) && !j->cyborg.path)
        return "--pretty indents the JSON, so it does not go with --human or --brief";
    if (!is_among(j->features,
                  (const char *[]){"stable-basic", "stable-all", "unstable-all", NULL}))
        return "--features takes stable-basic, stable-all or unstable-all";
    if (!shows_warnings(j) && !is_among(j->level, (const char *[]){"off", "error", NULL}))
        return "--verbose takes off, error, warn, info, debug or trace";
    if (!usp_parse_decimal(usp_bytes_of_string(j->timeout), &j->timeout_seconds))
        return "--symbols-download-timeout-secs takes a number of seconds";
    return j->call.operands.count == 0 ? "give a minidump" : NULL;
}

/* Scripts name folders that may not be there, and the tool passes over those. */
static bool add_paths(cli_words *places, const cli_words *paths, size_t first) {
    for (size_t i = first; i < paths->count; i++) {
        if (usp_path_kind(paths->items[i]) == USP_FILE_ABSENT)
            cli_warn("%s: there is no such file or folder of symbols", paths->items[i]);
        else if (!usp_vector_push(NULL, places, paths->items[i]))
            return false;
    }
    return true;
}

static usp_status create_context(job *j, usp_error *err) {
    cli_words places = {0};
    bool is_listed = add_paths(&places, &j->paths, 0) && add_paths(&places, &j->call.operands, 1) &&
                     usp_vector_append(NULL, &places, j->urls.items, j->urls.count);
    usp_context_options options = {.cache_folder = j->cache_folder};
    usp_status status = is_listed ? cli_create_context_with(options, &places, &j->call.context, err)
                                  : usp_fail_memory(err);
    usp_vector_deinit(NULL, &places);
    if (status == USP_OK)
        cli_limit_downloads(j->call.context, j->timeout_seconds);
    return status;
}

/* The report is worth having without the .extra file, so a failure is printed and the run goes
 * on. */
static void add_extra(usp_snapshot *snapshot, const char *path) {
    usp_error err;
    usp_buffer text = {0};
    if (usp_read_all(NULL, path, &text, &err) != USP_OK ||
        usp_snapshot_add_extra(snapshot, usp_buffer_bytes(&text), &err) != USP_OK) {
        usp_error_add_subject(&err, "%s", path);
        cli_fail(&err);
    }
    usp_vector_deinit(NULL, &text);
}

static int write_json(const job *j, cli_destination *to, const usp_stacks *stacks) {
    usp_error err;
    if (cli_destination_open(to, &err) != USP_OK)
        return cli_fail(&err);
    size_t place_count = j->paths.count + j->urls.count + j->call.operands.count - 1;
    usp_json_style style = {
        .is_pretty = j->is_pretty, .is_stand_in = true, .has_no_symbol_places = place_count == 0};
    usp_write_styled_stacks_json(to->stream, stacks, &style);
    return cli_destination_close(to, true, CLI_EXIT_OK);
}

static int write_text(job *j, const usp_stacks *stacks) {
    usp_error err;
    if (cli_destination_open(&j->output, &err) != USP_OK)
        return cli_fail(&err);
    FILE *out = j->output.stream;
    bool is_coloured = !j->refuses_colour && cli_wants_colour(out);
    (j->is_brief ? usp_write_crash_text : usp_write_stacks_text)(out, stacks, is_coloured);
    return cli_destination_close(&j->output, true, CLI_EXIT_OK);
}

static int write_reports(job *j, const usp_stacks *stacks) {
    if (!prints_text(j))
        return write_json(j, &j->output, stacks);
    int status = write_text(j, stacks);
    return status == CLI_EXIT_OK && j->cyborg.path ? write_json(j, &j->cyborg, stacks) : status;
}

static int walk(job *j, const usp_snapshot *snapshot) {
    cli_warn_of_snapshot(snapshot);
    usp_error err;
    usp_stack_maker maker;
    usp_stacks stacks = {0};
    bool is_walked = usp_stack_maker_init(&maker, j->call.context, &err) == USP_OK &&
                     usp_stacks_init(&stacks, &maker, snapshot, &err) == USP_OK;
    int status = is_walked ? write_reports(j, &stacks) : cli_fail(&err);
    usp_stacks_deinit(&stacks);
    usp_stack_maker_deinit(&maker);
    return status;
}

static int process(job *j) {
    usp_error err;
    usp_snapshot *snapshot = NULL;
    bool is_open =
        create_context(j, &err) == USP_OK &&
        usp_snapshot_open(j->call.context, j->call.operands.items[0], &snapshot, &err) == USP_OK;
    if (is_open && j->extra_path)
        add_extra(snapshot, j->extra_path);
    int status = is_open ? walk(j, snapshot) : cli_fail(&err);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(j->call.context);
    return status;
}

static int process_with_log(job *j) {
    usp_error err;
    if (j->log.path && cli_destination_open(&j->log, &err) != USP_OK)
        return cli_fail(&err);
    cli_set_log(j->log.stream, shows_warnings(j));
    int status = process(j);
    cli_set_log(NULL, true);
    return j->log.path ? cli_destination_close(&j->log, true, status) : status;
}

static int run(job *j) {
    int status = parse(j);
    if (status != CLI_EXIT_OK)
        return status;
    const char *misuse = find_misuse(j);
    if (j->wants_help)
        fputs(help, stdout);
    else if (j->wants_version)
        printf("minidump-stackwalk (unspool) %s\n", usp_version());
    else
        status = misuse ? cli_fail_usage(&j->call, "%s", misuse) : process_with_log(j);
    return status;
}

int cli_run_minidump_stackwalk(int argument_count, char **arguments) {
    job j = {
        .call = {.command = &command,
                 .argument_count = argument_count - 1,
                 .arguments = arguments + 1},
        .features = "stable-basic",
        .level = "error",
        .timeout = "1000",
    };
    int status = run(&j);
    usp_vector_deinit(NULL, &j.call.operands);
    usp_vector_deinit(NULL, &j.paths);
    usp_vector_deinit(NULL, &j.urls);
    return status;
}
