#include "agent/linux/agent.h"

#include "cli/downloads.h"
#include "cli/linux/agent_options.h"
#include "cli/linux/sampling.h"
#include "cli/linux/signals.h"
#include "os/heap.h"
#include "os/workers.h"

#include <signal.h>

static const char help[] =
    "Usage: unspool agent (--pid PID | --cgroup PATH | --all) [OPTION]...\n\n"
    "Profiles a service or a whole machine all the time, at little cost, and without ever "
    "stopping\n"
    "a thread. The profile of each interval goes to a folder, to Pyroscope or to an OpenTelemetry\n"
    "receiver. SIGTERM or Ctrl-C ends the open interval, and then the agent.\n\n"
    "Examples:\n"
    "  unspool agent --pid 4242 --dir profiles\n"
    "  unspool report profiles --since 10m --until 5m -o incident.html\n"
    "  sudo unspool agent --all --http :6060\n"
    "  sudo unspool agent --cgroup /sys/fs/cgroup/system.slice/shop.service \\\n"
    "      --label region=north --pyroscope http://pyroscope:4040\n\n"
    "What to watch:\n"
    "  -p, --pid PID        a running process and its descendants; may be repeated\n"
    "  --cgroup PATH        a cgroup and those below it; needs root or CAP_PERFMON\n"
    "  --all                the whole machine; needs the same\n"
    "  -F, --frequency HZ   samples for each second of CPU time (default: 19)\n"
    "  --interval SECONDS   the length of a profile (default: 15)\n"
    "  --label KEY=VALUE    a label for every sample; may be repeated. Receivers take\n"
    "                       service_name for the name of the service\n"
    "  --frames WHICH       mixed (the default), native or language, as for 'record'\n"
    "  --no-inline          leave inlined calls out\n"
    "  --no-bpf             read Python's frames without BPF, even where that is allowed\n"
    "  --stack-size BYTES   how much of the stack a sample sees, up to " CLI_LARGEST_STACK_COPY "\n"
    "  --debug-data BYTES   how much DWARF to keep open; a binary whose DWARF does not fit\n"
    "                       has names without lines (default: 40M)\n\n"
    "Where the profiles go; at least one is needed:\n"
    "  --dir DIR            a .pb.gz file for each interval, which 'report DIR' merges\n"
    "  --keep BYTES         remove the oldest of those beyond this size (default: 1G)\n"
    "  --http [HOST]:PORT   serve a page at /, /debug/pprof/profile and /metrics;\n"
    "                       on 127.0.0.1 unless a host is given\n"
    "  --pyroscope URL      send to Pyroscope's ingest API\n"
    "  --otlp URL           send to an OTLP/HTTP receiver, such as http://localhost:4318\n"
    "  --pyroscope-token FILE\n"
    "  --otlp-token FILE    send the bearer token that this file holds\n"
    "  --pyroscope-headers FILE\n"
    "  --otlp-headers FILE  send the headers that this file holds, one to a line\n"
    "  --ca-file FILE       trust these certificates for https, instead of the system's\n"
    "  --queue BYTES        how much may wait for each destination (default: 8M)\n\n"
    "Secrets also come from PYROSCOPE_AUTH_TOKEN, PYROSCOPE_BASIC_AUTH_USER and _PASSWORD,\n"
    "PYROSCOPE_TENANT_ID and OTEL_EXPORTER_OTLP_HEADERS.\n";

/* The lock keeps the lines of several threads apart. */
static void say(bool is_warning, const char *message) {
    flockfile(stderr);
    if (is_warning)
        cli_warn("%s", message);
    else
        cli_say("%s", message);
    funlockfile(stderr);
}

static void summarise(const usp_agent_totals *totals) {
    char first[USP_GROUPED_NUMBER_SIZE];
    char second[USP_GROUPED_NUMBER_SIZE];
    uint64_t unsampled_ns = totals->cpu_ns - usp_min(totals->cpu_ns, totals->sampled_cpu_ns);
    cli_say("%s samples in %s profile%s", usp_format_grouped(totals->samples, first),
            usp_format_grouped(totals->profiles, second), totals->profiles == 1 ? "" : "s");
    if (totals->cpu_ns)
        cli_say("%s of %s of CPU time went unsampled (%.0f%%)",
                usp_format_amount(unsampled_ns, "nanoseconds", first),
                usp_format_amount(totals->cpu_ns, "nanoseconds", second),
                100 * (double)unsampled_ns / (double)totals->cpu_ns);
    if (unsampled_ns > totals->cpu_ns / 4 && unsampled_ns > USP_NS_PER_SECOND / 2)
        cli_say("processes that end before their first sample need a higher -F, or --cgroup");
    if (totals->lost_samples)
        cli_say("%s more samples were lost: they could not be taken in time",
                usp_format_grouped(totals->lost_samples, first));
    if (totals->torn_reads)
        cli_say("torn reads of Python's frames that were dropped: %s",
                usp_format_grouped(totals->torn_reads, first));
}

/* What was sampled before a failure is still published. Returns an exit status. */
static int watch(usp_agent *agent) {
    usp_error err;
    int status = CLI_EXIT_OK;
    bool has_ended = false;
    while (!has_ended && !cli_is_interrupted() && status == CLI_EXIT_OK)
        if (usp_agent_poll(agent, &has_ended, &err) != USP_OK)
            status = cli_fail(&err);
    if (has_ended && status == CLI_EXIT_OK)
        say(false, "all the watched processes have ended");
    usp_agent_totals totals;
    if (usp_agent_finish(agent, &totals, &err) != USP_OK)
        status = cli_fail(&err);
    flockfile(stderr);
    summarise(&totals);
    funlockfile(stderr);
    return status;
}

static int run_agent(const cli_call *call, usp_agent_options *options) {
    cli_catch_interruptions();
    cli_let_interruptions_cancel_downloads();
    signal(SIGPIPE, SIG_IGN); /* the reader of the log may go away */
    cli_outlive_cut_files();
    cli_allow_more_descriptors();
    usp_heap_stay_small();
    options->say = say;
    usp_error err;
    usp_agent *agent = NULL;
    if (usp_agent_create(options, &agent, &err) != USP_OK)
        return err.status == USP_E_ARG ? cli_fail_usage(call, "%s %s", err.subject, err.why)
                                       : cli_fail(&err);
    if (usp_agent_url(agent))
        fprintf(stderr, "Serving %s/\n", usp_agent_url(agent));
    if (cli_is_terminal(stderr))
        fputs("Watching; Ctrl-C stops.\n", stderr);
    /* A runtime's frames are read from the running process, so a late read may find them
     * changed. */
    cli_ask_to_wake_promptly();
    int status = watch(agent);
    usp_agent_destroy(agent);
    return status;
}

static int run(cli_call *call) {
    cli_agent_options options = {0};
    usp_choose_worker_count(1); /* leaves the processors to the service; --jobs overrides this */
    int status = cli_parse_agent_options(call, &options) ? run_agent(call, &options.chosen)
                                                         : call->exit_status;
    cli_agent_options_deinit(&options);
    return status;
}

const cli_command cli_agent = {.name = "agent",
                               .summary = "profile a service or a machine all the time",
                               .help = help,
                               .run = run};
