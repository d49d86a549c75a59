#include "base/text.h"
#include "cli/linux/following.h"
#include "cli/linux/pprof_server.h"
#include "cli/linux/sampling.h"
#include "cli/profiling.h"
#include "cli/wasm.h"
#include "instrument/instrument.h"
#include "source/wasm/guest.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_FREQUENCY 100000

enum {
    DEFAULT_FREQUENCY = 1000,
    DEFAULT_INTERVAL = 64 << 10,
    SERVER_INTERVAL = 512 << 10, /* when allocations are sampled only in case a client asks */
};

static const char placeholder[] = "{}";

typedef struct recording {
    cli_profiling profiling;
    bool wants_allocations;
    const char *http;
    uint32_t frequency, interval;
    char **given_command;

    usp_module *module;
    usp_wasm_plan plan;
    char folder[USP_PATH_SIZE], copy[USP_PATH_SIZE]; /* empty unless they were made */
    USP_VECTOR(char *) command;
    usp_guest_options guest;
    usp_sample_sink profiler_sink;
    cli_pprof_server *server;
    uint32_t pid;
    bool has_failed; /* after it had begun to sample */
    int command_status;
} recording;

/* Options may follow the module, so the command is set aside first. */
static void take_command(cli_call *call, recording *r) {
    for (int i = 0; i < call->argument_count; i++) {
        if (strcmp(call->arguments[i], "--") == 0) {
            r->given_command = &call->arguments[i + 1];
            call->arguments[i] = NULL;
            call->argument_count = i;
        }
    }
}

/* On false, `call->exit_status` is set. */
static bool parse_arguments(cli_call *call, recording *r) {
    const char *frequency = NULL;
    const char *interval = NULL;
    const cli_option options[] = {
        {"--output", 'o', .values = &r->profiling.outputs},
        {"--frequency", 'F', .value = &frequency},
        {"--alloc", .flag = &r->wants_allocations},
        {"--alloc-interval", .value = &interval},
        {"--http", .value = &r->http},
        {"--no-inline", .flag = &r->profiling.no_inline},
        CLI_VIEW_OPTIONS(&r->profiling.view),
    };
    take_command(call, r);
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return false;
    r->frequency = DEFAULT_FREQUENCY;
    r->interval = r->wants_allocations ? DEFAULT_INTERVAL : SERVER_INTERVAL;
    const char *mistake = NULL;
    if (call->operands.count != 1 || !r->given_command || !r->given_command[0])
        mistake = "name one module, and then a command after --";
    else if (interval && !r->wants_allocations && !r->http)
        mistake = "--alloc-interval goes with --alloc";
    else if (!cli_parse_number(frequency, MAX_FREQUENCY, &r->frequency))
        mistake =
            "-F takes a whole number of samples a second, up to " USP_DIGITS_OF(MAX_FREQUENCY);
    else if (!cli_parse_number(interval, INT32_MAX, &r->interval))
        mistake = "--alloc-interval takes a number of bytes, such as 4096";
    if (mistake)
        call->exit_status = cli_fail_usage(call, "%s", mistake);
    return !mistake;
}

/* Writes the instrumented copy into a temporary folder. The copy keeps the module's name, which
 * guests may see. */
static usp_status make_copy(recording *r, usp_error *err) {
    const char *parent = cli_temporary_folder();
    if (!usp_format(r->folder, sizeof r->folder, "%s/unspool-XXXXXX", parent) ||
        !mkdtemp(r->folder)) {
        r->folder[0] = '\0';
        usp_status status = usp_fail_system(err, errno, "no temporary folder can be made there");
        usp_error_add_subject(err, "%s", parent);
        return status;
    }
    usp_format(r->copy, sizeof r->copy, "%s/%s", r->folder, usp_module_name(r->module));
    return usp_wasm_instrument(&r->plan, true, r->copy, err);
}

/* `word` with `path` in place of each {}. NULL when memory runs out. */
static char *substitute(const char *word, const char *path) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (const char *mark; (mark = strstr(word, placeholder)); word = mark + strlen(placeholder))
        fprintf(out, "%.*s%s", (int)(mark - word), word, path);
    fputs(word, out);
    fclose(out);
    return text;
}

static usp_status prepare_command(recording *r, usp_error *err) {
    for (char **word = r->given_command; *word; word++) {
        if (!r->copy[0] && strstr(*word, placeholder))
            USP_TRY(make_copy(r, err));
        if (!usp_vector_reserve(NULL, &r->command, r->command.count + 2) ||
            !(r->command.items[r->command.count] = substitute(*word, r->copy)))
            return usp_fail_memory(err);
        r->command.items[++r->command.count] = NULL;
    }
    return USP_OK;
}

static usp_status prepare(const cli_call *call, recording *r, usp_error *err) {
    const char *path = call->operands.items[0];
    USP_TRY(cli_wasm_open(call, path, &r->module, &r->plan, err));
    if (r->wants_allocations && !r->plan.sees_allocations) {
        usp_status status = usp_fail(err, USP_E_MISSING,
                                     "no allocator was found in it; malloc and its like are known "
                                     "by their names, so keep the name section or export them");
        usp_error_add_subject(err, "%s", path);
        return status;
    }
    if (r->http) {
        USP_TRY(cli_pprof_server_create(r->http, call->context, !r->profiling.no_inline, &r->server,
                                        err));
        fprintf(stderr, "Serving %s/debug/pprof/\n", cli_pprof_server_url(r->server));
    }
    return prepare_command(r, err);
}

static const usp_measure *wanted_measure(const recording *r) {
    const usp_source *source = r->profiling.source;
    return r->wants_allocations ? usp_guest_allocation_measure(source)
                                : usp_guest_cpu_measure(source);
}

/* The server takes samples of both measures, and the profile only those of the wanted one. */
static usp_status share_out(void *state, usp_sample *samples, size_t count, usp_error *err) {
    recording *r = state;
    for (size_t i = 0; i < count; i++) {
        if (r->server)
            USP_TRY(cli_pprof_server_add(r->server, &samples[i], err));
        if (samples[i].measure == wanted_measure(r))
            USP_TRY(usp_sample_sink_take(&r->profiler_sink, &samples[i], err));
    }
    return USP_OK;
}

static void serve(void *server, uint64_t wait_ns) {
    cli_pprof_server_wait(server, wait_ns);
}

static usp_status open_source(recording *r, usp_error *err) {
    bool samples_allocations = r->plan.sees_allocations && (r->http || r->wants_allocations);
    r->guest = (usp_guest_options){.module = r->module,
                                   .mailbox = r->plan.mailbox,
                                   .code_offset = (uint32_t)r->plan.wasm->code_offset,
                                   .samples_time = r->http || !r->wants_allocations,
                                   .interval_bytes = samples_allocations ? r->interval : 0,
                                   .sees_frees = r->plan.sees_frees,
                                   .with_inlines = !r->profiling.no_inline,
                                   .wait = r->server ? serve : NULL,
                                   .wait_context = r->server};
    usp_source_options *options = &r->profiling.source_options;
    r->profiler_sink = options->sink;
    options->sink = (usp_sample_sink){.consume = share_out, .state = r};
    options->pids = &r->pid;
    options->pid_count = 1;
    options->frequency = r->frequency;
    options->guest = &r->guest;
    USP_TRY(cli_profiling_open_source(&r->profiling, &usp_source_guest, err));
    r->profiling.source->account.measure = wanted_measure(r);
    if (r->server)
        cli_pprof_server_set_source(r->server, r->profiling.source);
    return USP_OK;
}

static usp_status run_command(recording *r, usp_error *err) {
    cli_child child;
    USP_TRY(cli_child_prepare(&child, r->command.items, err));
    cli_catch_interruptions();
    r->pid = (uint32_t)child.pid;
    usp_status status = open_source(r, err);
    if (status != USP_OK) {
        cli_child_abandon(&child);
        return status;
    }
    USP_TRY(cli_child_release(&child, NULL, err));
    /* A stopped guest spins for as long as we oversleep. */
    cli_ask_to_wake_promptly();
    prctl(PR_SET_TIMERSLACK, 1);
    r->has_failed = !cli_follow_command(&r->profiling, &child, UINT64_MAX);
    r->has_failed |= !cli_stop_following(&r->profiling);
    cli_child_await(&child);
    r->command_status = child.exit_status;
    return USP_OK;
}

static int report(recording *r) {
    if (usp_guest_instance_count(r->profiling.source) == 0) {
        usp_error err;
        usp_fail(&err, USP_E_MISSING,
                 "no instrumented copy of it was seen running; put {} in the command, or give the "
                 "host the output of 'unspool wasm instrument'");
        usp_error_add_subject(&err, "%s", usp_module_path(r->module));
        int status = cli_fail(&err);
        return r->command_status ? r->command_status : status;
    }
    int status = cli_profiling_finish(&r->profiling);
    return status == CLI_EXIT_OK && !r->has_failed ? r->command_status : CLI_EXIT_FAILURE;
}

static int record(cli_call *call, recording *r) {
    if (!parse_arguments(call, r))
        return call->exit_status;
    usp_error err;
    cli_words *outputs = &r->profiling.outputs;
    if (outputs->count == 0 && !r->http && !usp_vector_push(NULL, outputs, "profile.html"))
        return cli_fail_memory();
    int status = cli_profiling_prepare(&r->profiling, call);
    if (status != CLI_EXIT_OK)
        return status;
    if (prepare(call, r, &err) != USP_OK)
        return cli_fail(&err);
    if (run_command(r, &err) != USP_OK)
        return cli_profiling_fail(&r->profiling, &err);
    return report(r);
}

int cli_wasm_record(cli_call *call) {
    /* A guest's unwinder is not thread-safe, so its sites are named on this thread. */
    recording r = {.profiling = {.is_live = true, .naming_time = USP_NAME_LATE}};
    int status = record(call, &r);
    cli_pprof_server_destroy(r.server);
    if (r.copy[0])
        unlink(r.copy);
    if (r.folder[0])
        rmdir(r.folder);
    for (size_t i = 0; i < r.command.count; i++)
        free(r.command.items[i]);
    usp_vector_deinit(NULL, &r.command);
    cli_profiling_deinit(&r.profiling);
    usp_wasm_plan_deinit(&r.plan);
    usp_module_release(r.module);
    return status;
}
