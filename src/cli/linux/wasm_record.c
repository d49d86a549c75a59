#include "cli/linux/child.h"
#include "cli/linux/pprof_server.h"
#include "cli/profiling.h"
#include "cli/wasm.h"
#include "instrument/instrument.h"
#include "output/profile_formats.h"
#include "output/text.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 1000,
    MAX_FREQUENCY = 100000,
    DEFAULT_INTERVAL = 64 << 10,
    SERVER_INTERVAL = 512 << 10, /* when allocations are sampled only in case a client asks */
    SECOND_NS = 1000000000,
    SHORTEST_SLICE_NS = 100000,
};

static const char placeholder[] = "{}";

typedef struct recording {
    cli_words outputs;
    usp_profile_detail detail;
    bool wants_allocations, no_inline;
    const char *http;
    uint32_t frequency, interval;
    char **given_command;

    usp_module *module;
    usp_wasm_plan plan;
    char folder[USP_PATH_SIZE], copy[USP_PATH_SIZE]; /* empty unless they were made */
    USP_VECTOR(char *) command;
    usp_guest_profiler profiler;
    cli_pprof_server *server;
    usp_guest_sampler_counts counts;
    int command_status;
} recording;

static bool parse_count(const char *text, uint32_t most, uint32_t *value) {
    uint64_t number = *value;
    if (text && !usp_parse_decimal(usp_bytes_of_string(text), &number))
        return false;
    *value = (uint32_t)number;
    return number >= 1 && number <= most;
}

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
        {"--output", 'o', .values = &r->outputs},
        {"--frequency", 'F', .value = &frequency},
        {"--alloc", .flag = &r->wants_allocations},
        {"--alloc-interval", .value = &interval},
        {"--http", .value = &r->http},
        {"--no-inline", .flag = &r->no_inline},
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
    else if (!parse_count(frequency, MAX_FREQUENCY, &r->frequency))
        mistake = "-F takes a whole number of samples a second, up to 100000";
    else if (!parse_count(interval, INT32_MAX, &r->interval))
        mistake = "--alloc-interval takes a number of bytes, such as 4096";
    if (mistake)
        call->exit_status = cli_fail_usage(call, "%s", mistake);
    return !mistake;
}

/* It keeps the module's name, which guests may see. */
static usp_status make_copy(recording *r, usp_error *err) {
    const char *parent = getenv("TMPDIR");
    parent = parent && parent[0] ? parent : "/tmp";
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

/* NULL when memory runs out. */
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
    usp_guest_profiler_options options = {.process_name = usp_module_name(r->module),
                                          .interval_ns = SECOND_NS / r->frequency,
                                          .with_inlines = !r->no_inline,
                                          .with_timeline = r->detail == USP_DETAIL_TIMELINE,
                                          .sees_frees = r->plan.sees_frees};
    USP_TRY(usp_guest_profiler_init(&r->profiler, r->module, &options, err));
    if (r->http) {
        USP_TRY(cli_pprof_server_create(r->http, &r->profiler, &r->server, err));
        fprintf(stderr, "Serving %s\n", cli_pprof_server_url(r->server));
    }
    return prepare_command(r, err);
}

/* A stopped guest spins for as long as we oversleep. From Linux 6.12 on, a task that asks for a
 * short time slice is let in ahead of others when it wakes. */
static void ask_to_wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = SHORTEST_SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
}

static usp_status follow(recording *r, cli_child *child, usp_guest_sampler *sampler,
                         usp_error *err) {
    USP_TRY(cli_child_release(child, err));
    ask_to_wake_promptly();
    while (!cli_child_has_ended(child, &r->command_status)) {
        uint64_t wait_ns = 0;
        USP_TRY(usp_guest_sampler_poll(sampler, &wait_ns, err));
        if (r->server)
            cli_pprof_server_wait(r->server, wait_ns);
        else if (wait_ns)
            nanosleep(&(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
    }
    r->counts = usp_guest_sampler_count(sampler);
    return USP_OK;
}

static usp_status run_command(recording *r, usp_error *err) {
    cli_child child;
    USP_TRY(cli_child_prepare(&child, r->command.items, err));
    cli_catch_interruptions();
    usp_guest_sampler_options options = {
        .pid = (uint32_t)child.pid,
        .mailbox = r->plan.mailbox,
        .code_offset = (uint32_t)r->plan.wasm->code_offset,
        .interval_ns = r->http || !r->wants_allocations ? r->profiler.options.interval_ns : 0,
        .interval_bytes =
            r->plan.sees_allocations && (r->http || r->wants_allocations) ? r->interval : 0,
        .sees_frees = r->plan.sees_frees,
        .listener = usp_guest_profiler_listener(&r->profiler),
    };
    usp_guest_sampler *sampler = NULL;
    usp_status status = usp_guest_sampler_create(NULL, &options, &sampler, err);
    if (status == USP_OK)
        status = follow(r, &child, sampler, err);
    else
        cli_child_abandon(&child);
    usp_guest_sampler_destroy(sampler);
    return status;
}

static int report(recording *r) {
    usp_error err;
    if (r->counts.instances == 0) {
        usp_fail(&err, USP_E_MISSING,
                 "no instrumented copy of it was seen running; put {} in the command, or give the "
                 "host the output of 'unspool wasm instrument'");
        usp_error_add_subject(&err, "%s", usp_module_path(r->module));
        int status = cli_fail(&err);
        return r->command_status ? r->command_status : status;
    }
    if (r->counts.timeouts)
        cli_warn("the guest could not wait for the profiler, so parts of its run are missing");
    usp_profile profile;
    usp_guest_view view = r->wants_allocations ? USP_VIEW_ALLOCATED : USP_VIEW_CPU;
    int status = CLI_EXIT_OK;
    if (usp_guest_profiler_build(&r->profiler, view, NULL, r->detail, &profile, &err) == USP_OK) {
        cli_warn_of_problems(r->module);
        status = cli_write_profile_outputs(&r->outputs, &profile);
        usp_write_profile_summary(stderr, &profile, cli_wants_colour(stderr));
    } else {
        status = cli_fail(&err);
    }
    usp_profile_deinit(&profile);
    for (size_t i = 0; status == CLI_EXIT_OK && i < r->outputs.count; i++) {
        fputs("Wrote ", stderr);
        usp_write_plain(stderr, r->outputs.items[i], "");
        fputc('\n', stderr);
    }
    return status == CLI_EXIT_OK ? r->command_status : status;
}

static int record(cli_call *call, recording *r) {
    if (!parse_arguments(call, r))
        return call->exit_status;
    usp_error err;
    if (r->outputs.count == 0 && !r->http && !usp_vector_push(NULL, &r->outputs, "profile.html")) {
        usp_fail_memory(&err);
        return cli_fail(&err);
    }
    int status = cli_check_profile_outputs(call, &r->outputs, &r->detail);
    if (status != CLI_EXIT_OK)
        return status;
    if (prepare(call, r, &err) != USP_OK || run_command(r, &err) != USP_OK)
        return cli_fail(&err);
    return report(r);
}

int cli_wasm_record(cli_call *call) {
    recording r = {0};
    int status = record(call, &r);
    cli_pprof_server_destroy(r.server);
    if (r.copy[0])
        unlink(r.copy);
    if (r.folder[0])
        rmdir(r.folder);
    for (size_t i = 0; i < r.command.count; i++)
        free(r.command.items[i]);
    usp_vector_deinit(NULL, &r.command);
    usp_vector_deinit(NULL, &r.outputs);
    usp_guest_profiler_deinit(&r.profiler);
    usp_wasm_plan_deinit(&r.plan);
    usp_module_release(r.module);
    return status;
}
