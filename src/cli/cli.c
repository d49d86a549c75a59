#include "cli/cli.h"

#include "base/text.h"
#include "cli/downloads.h"
#include "machine/arch.h"
#include "os/workers.h"
#include "output/text.h"
#include "source/snapshot.h"
#include "stack/problems.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

enum { MESSAGE_SIZE = 2048 };

#define USUAL_CACHE_SIZE ((size_t)2 << 30)

static const char common_help[] =
    "\nOptions of every command:\n"
    "  --symbols PLACE  where binaries and debug files are: a file, a folder, a store or a\n"
    "                   server's URL; may be repeated\n"
    "  --sysroot DIR    prefix the paths that the input records\n"
    "  --module-budget BYTES\n"
    "                   memory for the symbols of builds that are no longer in use, in case\n"
    "                   they return; K, M or G may follow (default: 128M; the agent 32M)\n"
    "  --jobs N         threads that share a large task (default: one for each processor)\n"
    "  --no-cache       neither read nor write the disk cache of debug data\n"
    "  -h, --help       show this text\n";

static FILE *log_stream; /* NULL for standard error */
static bool mutes_warnings;
static bool forgoes_disk_cache;

void cli_set_log(FILE *stream, bool shows_warnings) {
    log_stream = stream;
    mutes_warnings = !shows_warnings;
}

static USP_PRINTF(2, 0) void say(const char *kind, const char *format, va_list arguments) {
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    fflush(stdout);
    FILE *out = log_stream ? log_stream : stderr;
    fprintf(out, "unspool: %s", kind);
    usp_write_plain(out, message, "");
    fputc('\n', out);
}

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...) {
    if (mutes_warnings)
        return;
    va_list arguments;
    va_start(arguments, format);
    say("warning: ", format, arguments);
    va_end(arguments);
}

int cli_fail(const usp_error *err) {
    char message[MESSAGE_SIZE];
    cli_say("%s", usp_error_format(err, message, sizeof message));
    return CLI_EXIT_FAILURE;
}

int cli_fail_memory(void) {
    usp_error err;
    usp_fail_memory(&err);
    return cli_fail(&err);
}

int cli_fail_usage(const cli_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    bool is_own_program = call && call->command->is_own_program;
    fprintf(stderr, "Try '%s%s%s--help'.\n", is_own_program ? "" : "unspool ",
            call ? call->command->name : "", call ? " " : "");
    return CLI_EXIT_USAGE;
}

bool cli_can_redraw(FILE *stream) {
    const char *terminal = getenv("TERM");
    return cli_is_terminal(stream) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool cli_wants_colour(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    return cli_can_redraw(stream) && !(refusal && refusal[0]);
}

/* `attached` receives the value in "--name=value" or "-nvalue", or NULL. */
static const cli_option *find_option(const cli_option *options, size_t count, const char *word,
                                     const char **attached) {
    for (size_t i = 0; i < count; i++) {
        const cli_option *option = &options[i];
        size_t length = strlen(option->name);
        if (usp_starts_with(word, option->name) && (word[length] == '\0' || word[length] == '=')) {
            *attached = word[length] ? word + length + 1 : NULL;
            return option;
        }
        if (option->letter && word[1] == option->letter) {
            *attached = word[2] ? word + 2 : NULL;
            return option;
        }
    }
    return NULL;
}

static int add_word(cli_words *words, const char *word) {
    return usp_vector_push(NULL, words, word) ? CLI_EXIT_OK : cli_fail_memory();
}

/* Takes the option at `*at`, and moves `*at` to the last word that it used. */
static int take_option(cli_call *call, const cli_option *option, const char *value, int *at) {
    const char *word = call->arguments[*at];
    if (!option)
        return cli_fail_usage(call, "unknown option '%s'", word);
    if (option->flag) {
        *option->flag = true;
        return value ? cli_fail_usage(call, "%s takes no value", option->name) : CLI_EXIT_OK;
    }
    if (!value && !(value = call->arguments[++*at]))
        return cli_fail_usage(call, "%s needs a value", word);
    if (option->values)
        return add_word(option->values, value);
    *option->value = value;
    return CLI_EXIT_OK;
}

static int parse(cli_call *call, const cli_option *own, size_t own_count, const cli_option *common,
                 size_t common_count) {
    bool options_ended = false;
    int status = CLI_EXIT_OK;
    for (int at = 0; at < call->argument_count && status == CLI_EXIT_OK; at++) {
        const char *word = call->arguments[at];
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            if (call->command->runs_program) {
                call->trailing = &call->arguments[at];
                break;
            }
            status = add_word(&call->operands, word);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            const char *value = NULL;
            const cli_option *option = find_option(own, own_count, word, &value);
            if (!option)
                option = find_option(common, common_count, word, &value);
            status = take_option(call, option, value, &at);
        }
    }
    return status;
}

int cli_parse_options(cli_call *call, const cli_option *options, size_t option_count) {
    return parse(call, options, option_count, NULL, 0);
}

void cli_warn_of(const usp_error *problem) {
    char message[MESSAGE_SIZE];
    if (problem && problem->status != USP_OK)
        cli_warn("%s", usp_error_format(problem, message, sizeof message));
}

void cli_warn_of_problems(usp_module *module) {
    usp_problems problems = usp_module_list_problems(module);
    for (size_t i = 0; i < problems.count; i++)
        if (!problems.items[i].was_announced)
            cli_warn_of(problems.items[i].error);
}

void cli_warn_of_snapshot(const usp_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->warnings.count; i++)
        cli_warn("%s: %s", snapshot->name, snapshot->warnings.items[i]);
}

static void show_warning(void *listener, const usp_error *problem) {
    (void)listener;
    cli_warn_of(problem);
}

bool cli_parse_bytes(const char *text, size_t *bytes) {
    enum { BITS_OF_A_STEP = 10 };
    static const char units[] = "KMG";
    usp_bytes digits = {(const uint8_t *)text, strspn(text, "0123456789")};
    const char *suffix = text + digits.size;
    const char *unit = suffix[0] ? strchr(units, toupper((unsigned char)suffix[0])) : NULL;
    uint64_t number = 0;
    if (!usp_parse_decimal(digits, &number) || (suffix[0] && (!unit || suffix[1])))
        return false;
    size_t shift = unit ? BITS_OF_A_STEP * (size_t)(unit - units + 1) : 0;
    *bytes = number > SIZE_MAX >> shift ? SIZE_MAX : (size_t)number << shift;
    return true;
}

bool cli_parse_count(const char *text, uint64_t *value) {
    return !text || (usp_parse_decimal(usp_bytes_of_string(text), value) && *value > 0);
}

bool cli_parse_number(const char *text, uint32_t most, uint32_t *value) {
    uint64_t number = 0;
    if (!cli_parse_count(text, &number) || number > most)
        return false;
    if (text)
        *value = (uint32_t)number;
    return true;
}

int cli_parse_cpu(const cli_call *call, const char *name, usp_cpu *cpu) {
    *cpu = name ? usp_cpu_from_name(name) : USP_CPU_UNKNOWN;
    if (name && *cpu == USP_CPU_UNKNOWN)
        return cli_fail_usage(call, "unknown CPU '%s': use x86_64, x86, aarch64 or arm", name);
    return CLI_EXIT_OK;
}

static void choose_disk_cache(usp_context_options *options) {
    const char *size = getenv("UNSPOOL_CACHE_SIZE");
    const char *folder = getenv("UNSPOOL_CACHE_DIR");
    options->disk_cache_folder = folder && folder[0] ? folder : NULL;
    if (!size || !size[0])
        options->disk_cache_size = USUAL_CACHE_SIZE;
    else if (!cli_parse_bytes(size, &options->disk_cache_size))
        cli_warn("UNSPOOL_CACHE_SIZE is not a number of bytes, such as 512M, so the cache is off");
}

usp_status cli_create_context(const char *sysroot, const cli_words *symbols, size_t module_budget,
                              usp_context **context, usp_error *err) {
    usp_context_options options = {.sysroot = sysroot, .module_budget = module_budget};
    return cli_create_context_with(options, symbols, context, err);
}

usp_status cli_create_context_with(usp_context_options options, const cli_words *symbols,
                                   usp_context **context, usp_error *err) {
    options.size = sizeof options;
    options.on_warning = show_warning;
    if (!forgoes_disk_cache)
        choose_disk_cache(&options);
    cli_watch_downloads(&options, cli_can_redraw(stderr));
    USP_TRY(usp_context_create(&options, context, err));
    cli_log_requests(*context);
    cli_guard_files(*context);
    for (size_t i = 0; i < symbols->count; i++)
        USP_TRY(usp_context_add_symbols(*context, symbols->items[i], err));
    return usp_context_add_symbols_from_environment(*context, err);
}

static bool choose_jobs(const char *text) {
    uint64_t count = 0;
    if (!cli_parse_count(text, &count))
        return false;
    usp_choose_worker_count((size_t)usp_min(count, USP_MAX_WORKERS));
    return true;
}

bool cli_start(cli_call *call, const cli_option *options, size_t option_count) {
    bool wants_help = false;
    const char *sysroot = NULL;
    const char *budget_text = NULL;
    const char *jobs_text = NULL;
    size_t budget = call->usual_module_budget ? call->usual_module_budget : CLI_MODULE_BUDGET;
    cli_words symbols = {0};
    const cli_option common[] = {
        {"--help", 'h', .flag = &wants_help}, {"--symbols", .values = &symbols},
        {"--sysroot", .value = &sysroot},     {"--module-budget", .value = &budget_text},
        {"--jobs", .value = &jobs_text},      {"--no-cache", .flag = &forgoes_disk_cache},
    };
    call->exit_status = parse(call, options, option_count, common, USP_COUNT_OF(common));
    if (call->exit_status == CLI_EXIT_OK && budget_text && !cli_parse_bytes(budget_text, &budget))
        call->exit_status =
            cli_fail_usage(call, "--module-budget takes a number of bytes, such as 512M");
    if (call->exit_status == CLI_EXIT_OK && jobs_text && !choose_jobs(jobs_text))
        call->exit_status = cli_fail_usage(call, "--jobs takes a number of threads, from 1");
    usp_error err;
    if (call->exit_status == CLI_EXIT_OK && wants_help)
        printf("%s%s", call->command->help, common_help);
    else if (call->exit_status == CLI_EXIT_OK &&
             cli_create_context(sysroot, &symbols, budget, &call->context, &err) != USP_OK)
        call->exit_status = cli_fail(&err);
    usp_vector_deinit(NULL, &symbols);
    return call->exit_status == CLI_EXIT_OK && !wants_help;
}

const char *cli_temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : "/tmp";
}
