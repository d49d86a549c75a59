#include "cli/linux/agent_options.h"

#include "module/context.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A prime, so that sampling does not keep step with a timer of the program's. */
    DEFAULT_FREQUENCY = 19,
    DEFAULT_INTERVAL_SECONDS = 15,
    SHORTEST_INTERVAL_MS = 100,
    LONGEST_INTERVAL_SECONDS = 60 * 60,
    DEFAULT_FOLDER_SIZE = 1 << 30,
    DEFAULT_QUEUE_SIZE = 8 << 20,
    DEFAULT_DEBUG_DATA = 40 << 20,
    DEFAULT_MODULE_BUDGET = 32 << 20,
};

/* The agent's own options as they were given. They are checked once all have been read. */
typedef struct texts {
    const char *interval, *debug_data, *keep, *queue;
    bool no_inline;
} texts;

/* A key that Prometheus, Pyroscope and OpenTelemetry all take. */
static bool is_key(const char *key) {
    for (const char *at = key; *at; at++)
        if (!isalpha((unsigned char)*at) && *at != '_' &&
            (at == key || (!isdigit((unsigned char)*at) && *at != '.')))
            return false;
    return key[0] && !usp_starts_with(key, "__");
}

static bool is_reserved(const char *key) {
    static const char *const keys[] = {"process", "thread", "pid", "tid"};
    for (size_t i = 0; i < USP_COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* The value of the label with that key, or NULL. */
static const char *find_label(const cli_agent_options *options, const char *key) {
    for (size_t i = 0; i < options->labels.count; i++)
        if (strcmp(options->labels.items[i].key, key) == 0)
            return options->labels.items[i].value;
    return NULL;
}

/* Returns an exit status, as do parse_target, parse_amounts and check_destinations. */
static int parse_labels(const cli_call *call, cli_agent_options *options) {
    for (size_t i = 0; i < options->label_texts.count; i++) {
        const char *text = options->label_texts.items[i];
        size_t key_size = strcspn(text, "=");
        const char *key = usp_arena_copy(&options->keys, text, key_size);
        if (!key || !text[key_size] || !text[key_size + 1] || !is_key(key))
            return cli_fail_usage(
                call,
                "--label takes KEY=VALUE, such as region=north; a key has letters, digits, '_' "
                "and '.', and starts with a letter");
        if (is_reserved(key))
            return cli_fail_usage(
                call,
                "--label cannot set process, thread, pid or tid, which each sample has already");
        if (find_label(options, key))
            return cli_fail_usage(call, "--label gives one key twice");
        options->labels.items[options->labels.count++] = (usp_label){key, text + key_size + 1};
    }
    options->chosen.labels = options->labels.items;
    options->chosen.label_count = options->labels.count;
    return CLI_EXIT_OK;
}

static int parse_target(const cli_call *call, cli_agent_options *options) {
    usp_source_options *source = &options->chosen.source;
    const cli_sampling_texts *given = &options->sampling_texts;
    if (call->operands.count > 0)
        return cli_fail_usage(call,
                              "the agent starts no command; name a running process with --pid");
    if ((given->pids.count > 0) + (source->cgroup != NULL) + source->is_machine_wide != 1)
        return cli_fail_usage(call, "give one of --pid, --cgroup and --all");
    int status = cli_parse_sampling_options(call, given, &options->pids, source);
    source->pids = options->pids.items;
    source->pid_count = options->pids.count;
    return status;
}

static bool parse_size(const char *text, size_t *size) {
    return !text || (cli_parse_bytes(text, size) && *size > 0);
}

static int parse_amounts(const cli_call *call, usp_agent_options *chosen, const texts *given) {
    size_t folder_size = DEFAULT_FOLDER_SIZE;
    size_t *debug_data = &chosen->source.context->files.debug_data_limit;
    *debug_data = DEFAULT_DEBUG_DATA;
    if (!cli_parse_seconds(given->interval, &chosen->interval_ns) ||
        chosen->interval_ns < SHORTEST_INTERVAL_MS * USP_NS_PER_MS ||
        chosen->interval_ns > LONGEST_INTERVAL_SECONDS * USP_NS_PER_SECOND)
        return cli_fail_usage(call, "--interval takes a number of seconds from %g to %d",
                              SHORTEST_INTERVAL_MS / 1000.0, LONGEST_INTERVAL_SECONDS);
    if (!parse_size(given->keep, &folder_size))
        return cli_fail_usage(call, "--keep takes a number of bytes, such as 500M");
    chosen->folder_size = folder_size;
    if (!parse_size(given->queue, &chosen->queue_size))
        return cli_fail_usage(call, "--queue takes a number of bytes, such as 8M");
    if (!parse_size(given->debug_data, debug_data))
        return cli_fail_usage(call, "--debug-data takes a number of bytes, such as 500M");
    return CLI_EXIT_OK;
}

static bool has_stray_secrets(const usp_receiver_options *receiver) {
    return !receiver->url && (receiver->headers_file || receiver->token_file);
}

static int check_destinations(const cli_call *call, const usp_agent_options *chosen,
                              const texts *given) {
    if (!chosen->folder && !chosen->http && !chosen->pyroscope.url && !chosen->otlp.url)
        return cli_fail_usage(call,
                              "say where the profiles go: --dir, --http, --pyroscope or --otlp");
    if (chosen->folder && !chosen->folder[0])
        return cli_fail_usage(call, "--dir takes a folder");
    if (given->keep && !chosen->folder)
        return cli_fail_usage(call, "--keep needs --dir");
    if (has_stray_secrets(&chosen->pyroscope))
        return cli_fail_usage(call, "--pyroscope-token and --pyroscope-headers need --pyroscope");
    if (has_stray_secrets(&chosen->otlp))
        return cli_fail_usage(call, "--otlp-token and --otlp-headers need --otlp");
    return CLI_EXIT_OK;
}

/* systemctl and /proc/PID/cgroup give a cgroup's path without the place where it is mounted. */
static void find_cgroup(cli_agent_options *options) {
    static const char *const mounts[] = {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
                                         "/sys/fs/cgroup"};
    const char **path = &options->chosen.source.cgroup;
    char listing[USP_PATH_SIZE];
    if (!*path || !**path ||
        (usp_format(listing, sizeof listing, "%s/cgroup.procs", *path) &&
         usp_path_kind(listing) != USP_FILE_ABSENT))
        return;
    for (size_t i = 0; i < USP_COUNT_OF(mounts); i++) {
        if (usp_format(options->cgroup, sizeof options->cgroup, "%s/%s", mounts[i],
                       *path + strspn(*path, "/")) &&
            usp_path_kind(options->cgroup) == USP_FILE_FOLDER) {
            *path = options->cgroup;
            return;
        }
    }
}

/* Names the service after the first process, or after the cgroup. With --all the name stays
 * empty. */
static void name_after_target(cli_agent_options *options) {
    const usp_source_options *source = &options->chosen.source;
    char folder[USP_PATH_SIZE];
    usp_buffer name = {0};
    if (source->cgroup && usp_path_resolve(source->cgroup, folder, sizeof folder))
        usp_format(options->service, sizeof options->service, "%s", usp_base_name(folder));
    if (source->pid_count > 0 &&
        usp_live_read_file(NULL, source->pids[0], "comm", &name, NULL) == USP_OK && name.count > 0)
        usp_format(options->service, sizeof options->service, "%.*s", (int)name.count - 1,
                   (const char *)name.items);
    usp_vector_deinit(NULL, &name);
}

static void choose_names(cli_agent_options *options) {
    gethostname(options->host, sizeof options->host - 1);
    name_after_target(options);
    const char *names[] = {find_label(options, "service_name"), find_label(options, "service.name"),
                           getenv("OTEL_SERVICE_NAME"), options->service, "machine"};
    const char **name = names;
    while (!*name || !**name)
        name++;
    options->chosen.service = *name;
    options->chosen.host = options->host;
}

static bool take_arguments(cli_call *call, cli_agent_options *options, texts *given) {
    usp_agent_options *chosen = &options->chosen;
    const cli_option known[] = {
        {"--pid", 'p', .values = &options->sampling_texts.pids},
        {"--cgroup", .value = &chosen->source.cgroup},
        {"--all", .flag = &chosen->source.is_machine_wide},
        {"--frequency", 'F', .value = &options->sampling_texts.frequency},
        {"--interval", .value = &given->interval},
        {"--label", .values = &options->label_texts},
        {"--frames", .value = &options->sampling_texts.frames},
        {"--no-inline", .flag = &given->no_inline},
        {"--no-bpf", .flag = &chosen->source.forgoes_bpf},
        {"--stack-size", .value = &options->sampling_texts.stack_size},
        {"--debug-data", .value = &given->debug_data},
        {"--dir", .value = &chosen->folder},
        {"--keep", .value = &given->keep},
        {"--http", .value = &chosen->http},
        {"--pyroscope", .value = &chosen->pyroscope.url},
        {"--pyroscope-token", .value = &chosen->pyroscope.token_file},
        {"--pyroscope-headers", .value = &chosen->pyroscope.headers_file},
        {"--otlp", .value = &chosen->otlp.url},
        {"--otlp-token", .value = &chosen->otlp.token_file},
        {"--otlp-headers", .value = &chosen->otlp.headers_file},
        {"--ca-file", .value = &chosen->authorities},
        {"--queue", .value = &given->queue},
    };
    call->usual_module_budget = DEFAULT_MODULE_BUDGET;
    if (!cli_start(call, known, USP_COUNT_OF(known)))
        return false;
    if (usp_vector_reserve(NULL, &options->labels, options->label_texts.count))
        return true;
    call->exit_status = cli_fail_memory();
    return false;
}

bool cli_parse_agent_options(cli_call *call, cli_agent_options *options) {
    usp_agent_options *chosen = &options->chosen;
    *chosen = (usp_agent_options){.source.frequency = DEFAULT_FREQUENCY,
                                  .interval_ns = DEFAULT_INTERVAL_SECONDS * USP_NS_PER_SECOND,
                                  .queue_size = DEFAULT_QUEUE_SIZE};
    texts given = {0};
    if (!take_arguments(call, options, &given))
        return false;
    chosen->source.context = call->context;
    chosen->with_inlines = !given.no_inline;
    int status = parse_target(call, options);
    if (status == CLI_EXIT_OK)
        status = parse_labels(call, options);
    if (status == CLI_EXIT_OK)
        status = parse_amounts(call, chosen, &given);
    if (status == CLI_EXIT_OK)
        status = check_destinations(call, chosen, &given);
    call->exit_status = status;
    if (status != CLI_EXIT_OK)
        return false;
    find_cgroup(options);
    choose_names(options);
    return true;
}

void cli_agent_options_deinit(cli_agent_options *options) {
    usp_vector_deinit(NULL, &options->sampling_texts.pids);
    usp_vector_deinit(NULL, &options->label_texts);
    usp_vector_deinit(NULL, &options->pids);
    usp_vector_deinit(NULL, &options->labels);
    usp_arena_deinit(&options->keys);
}
