#include "cli/linux/alloc_library.h"
#include "cli/linux/following.h"
#include "cli/linux/sampling.h"
#include "module/search.h"
#include "os/thread.h"

static const char help[] =
    "Usage: unspool record [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "       unspool record [OPTION]... --pid PID...\n\n"
    "Samples a program, with all its threads and the processes that it starts, and unwinds each\n"
    "sample at once. The profile is written when the command ends, after Ctrl-C too. The exit\n"
    "status is the command's.\n\n"
    "Examples:\n"
    "  unspool record -- python3 script.py\n"
    "  unspool record -F 4000 -o build.folded -- make -j8\n"
    "  unspool record -e page-faults -o - -- ./server > faults.folded\n"
    "  unspool record --pid 4242 --duration 10\n"
    "  unspool record --off-cpu --pid 4242 --duration 10\n"
    "  unspool record --alloc --value in-use -- ./server\n"
    "  unspool record --wall -- wine game.exe\n\n"
    "Options:\n"
    "  -o, --output FILE    write the profile; may be repeated (default: profile.html)\n"
    "  -F, --frequency HZ   samples for each second of CPU time (default: 1000, and 100 for\n"
    "                       Python where its threads are stopped for each sample)\n"
    "  -e, --event NAME     sample this event, such as page-faults, cache-misses or\n"
    "                       sched:sched_switch, and weigh each sample by its count\n"
    "  --wall               sample by the clock instead, waiting threads too, with ptrace\n"
    "  --off-cpu            count only the time that threads wait, and end each stack with\n"
    "                       the system call, such as [futex]\n"
    "  --alloc              count a command's memory instead: what it allocates, what is in\n"
    "                       use at its end, and what was at its peak; --value picks one\n"
    "  --alloc-interval BYTES\n"
    "                       one sample for so many bytes (default: 65536); 1 is exact\n"
    "  -p, --pid PID        sample a running process and its descendants; may be repeated\n"
    "  --duration SECONDS   stop sampling after this long; a command goes on\n"
    "  --stack-size BYTES   how much of the stack a sample sees, up to " CLI_LARGEST_STACK_COPY "\n"
    "                       (default: as much as the buffers allow)\n"
    "  --frames WHICH       mixed (the default) shows Python, Java and JavaScript among the\n"
    "                       native frames; native and language show one kind alone\n"
    "  --no-bpf             stop Python's threads even where BPF could read them\n"
    "  --no-inline          leave inlined calls out\n" CLI_VIEW_HELP CLI_OUTPUT_FORMATS_HELP;

enum { DEFAULT_FREQUENCY = 1000, DEFAULT_ALLOC_INTERVAL = 65536 };

typedef struct recording {
    cli_profiling profiling;
    cli_sampling_texts given;
    usp_thread_ids pids;
    uint64_t duration_ns; /* 0 for no limit */
    bool is_by_clock, is_off_cpu, is_of_allocations;
} recording;

/* Makes room for a command's process id, and names the default output. */
static bool complete_lists(recording *r) {
    cli_words *outputs = &r->profiling.outputs;
    return usp_vector_reserve(NULL, &r->pids, 1) &&
           (outputs->count > 0 || usp_vector_push(NULL, outputs, "profile.html"));
}

/* Returns an exit status. `*is_done` says that there is nothing more to do, as after --help. */
static int parse_arguments(cli_call *call, recording *r, bool *is_done) {
    usp_source_options *source = &r->profiling.source_options;
    cli_sampling_texts *given = &r->given;
    const char *duration = NULL;
    const char *alloc_interval = NULL;
    const cli_option options[] = {
        {"--output", 'o', .values = &r->profiling.outputs},
        {"--frequency", 'F', .value = &given->frequency},
        {"--event", 'e', .value = &source->event},
        {"--pid", 'p', .values = &given->pids},
        {"--duration", .value = &duration},
        {"--stack-size", .value = &given->stack_size},
        {"--frames", .value = &given->frames},
        {"--no-bpf", .flag = &source->forgoes_bpf},
        {"--wall", .flag = &r->is_by_clock},
        {"--off-cpu", .flag = &r->is_off_cpu},
        {"--alloc", .flag = &r->is_of_allocations},
        {"--alloc-interval", .value = &alloc_interval},
        {"--no-inline", .flag = &r->profiling.no_inline},
        CLI_VIEW_OPTIONS(&r->profiling.view),
    };
    *is_done = !cli_start(call, options, USP_COUNT_OF(options));
    if (*is_done)
        return call->exit_status;
    if (!complete_lists(r))
        return cli_fail_memory();
    source->is_frequency_chosen = given->frequency != NULL;
    const char *mistake = NULL;
    if (!call->trailing == (given->pids.count == 0))
        mistake = "give either a command after --, or --pid";
    else if (source->event && r->is_by_clock)
        mistake = "give either -e or --wall";
    else if (r->is_off_cpu && (source->event || r->is_by_clock))
        mistake = "--off-cpu goes with neither -e nor --wall";
    else if (r->is_of_allocations && !call->trailing)
        mistake = "--alloc needs a command after --: a running process cannot be joined";
    else if (r->is_of_allocations && (source->event || r->is_by_clock || r->is_off_cpu ||
                                      given->frequency || given->stack_size))
        mistake = "--alloc goes with none of -e, -F, --wall, --off-cpu and --stack-size";
    else if (alloc_interval && !r->is_of_allocations)
        mistake = "--alloc-interval needs --alloc";
    if (mistake)
        return cli_fail_usage(call, "%s", mistake);
    if (!cli_parse_number(alloc_interval, USP_LONGEST_ALLOC_INTERVAL, &source->alloc_interval))
        return cli_fail_usage(call, "--alloc-interval takes a number of bytes from 1 to %d",
                              USP_LONGEST_ALLOC_INTERVAL);
    int status = cli_parse_sampling_options(call, given, &r->pids, source);
    if (status == CLI_EXIT_OK && !cli_parse_seconds(duration, &r->duration_ns))
        return cli_fail_usage(call, "--duration takes a number of seconds, such as 10 or 0.5");
    return status;
}

static const usp_source_kind *choose_source(const recording *r) {
    if (r->is_of_allocations)
        return &usp_source_allocations;
    if (r->is_off_cpu)
        return &usp_source_off_cpu;
    if (r->is_by_clock)
        return &usp_source_wall_clock;
    if (r->profiling.source_options.event || !usp_source_perf_events.is_forbidden())
        return &usp_source_perf_events;
    fputs("unspool: perf events are forbidden here (by kernel.perf_event_paranoid, or a "
          "container), so sampling\nas --wall does: waiting threads count too.\n",
          stderr);
    return &usp_source_wall_clock;
}

/* Returns an exit status. */
static int start_sampling(recording *r) {
    cli_catch_interruptions();
    cli_outlive_cut_files();
    cli_allow_more_descriptors();
    usp_search_skip_servers(true);
    r->profiling.source_options.pids = r->pids.items;
    r->profiling.source_options.pid_count = r->pids.count;
    usp_error err;
    if (cli_profiling_open_source(&r->profiling, choose_source(r), &err) == USP_OK)
        return CLI_EXIT_OK;
    return cli_profiling_fail(&r->profiling, &err);
}

static uint64_t deadline_of(const recording *r) {
    return r->duration_ns ? usp_monotonic_ns() + r->duration_ns : UINT64_MAX;
}

/* What was sampled before a failure is still written. Returns an exit status. A command that could
 * not be watched has run all the same, so it keeps its own status. */
static int finish(recording *r, bool has_sampled_all) {
    usp_search_skip_servers(false);
    if (r->profiling.source->account.has_seen_nothing) {
        cli_warn("no profile is written");
        return CLI_EXIT_OK;
    }
    int status = cli_profiling_finish(&r->profiling);
    return has_sampled_all ? status : CLI_EXIT_FAILURE;
}

static int record_command(const cli_call *call, recording *r) {
    usp_error err;
    cli_child child;
    if (cli_child_prepare(&child, call->trailing, &err) != USP_OK)
        return cli_fail(&err);
    r->pids.items[r->pids.count++] = (uint32_t)child.pid;
    r->profiling.source_options.waits_for_exec = true;
    r->profiling.source_options.command = child.name;
    int status = start_sampling(r);
    if (status != CLI_EXIT_OK) {
        cli_child_abandon(&child);
        return status;
    }
    if (cli_child_release(&child, r->profiling.source->settings, &err) != USP_OK)
        return cli_fail(&err);
    bool has_sampled_all = cli_follow_command(&r->profiling, &child, deadline_of(r));
    has_sampled_all &= cli_stop_following(&r->profiling);
    if (cli_profiling_uses_standard_output(&r->profiling))
        cli_child_await(&child);
    status = finish(r, has_sampled_all);
    if (!cli_child_has_ended(&child) && cli_is_terminal(stderr))
        fputs("The recording is over, and the command goes on.\n", stderr);
    cli_child_await(&child);
    return status == CLI_EXIT_OK ? child.exit_status : status;
}

static int record_processes(recording *r) {
    int status = start_sampling(r);
    if (status != CLI_EXIT_OK)
        return status;
    if (cli_is_terminal(stderr))
        fputs("Recording; Ctrl-C stops.\n", stderr);
    bool has_sampled_all = cli_follow_processes(&r->profiling, deadline_of(r));
    has_sampled_all &= cli_stop_following(&r->profiling);
    return finish(r, has_sampled_all);
}

static int record(cli_call *call, recording *r) {
    bool is_done = false;
    int status = parse_arguments(call, r, &is_done);
    if (status == CLI_EXIT_OK && !is_done)
        status = cli_profiling_prepare(&r->profiling, call);
    if (status != CLI_EXIT_OK || is_done)
        return status;
    return call->trailing ? record_command(call, r) : record_processes(r);
}

static int run(cli_call *call) {
    recording r = {.profiling = {.is_live = true,
                                 .naming_time = USP_NAME_LATE_AND_APART,
                                 .source_options = {.frequency = DEFAULT_FREQUENCY,
                                                    .alloc_interval = DEFAULT_ALLOC_INTERVAL,
                                                    .alloc_library = cli_alloc_library()}}};
    int status = record(call, &r);
    cli_profiling_deinit(&r.profiling);
    usp_vector_deinit(NULL, &r.given.pids);
    usp_vector_deinit(NULL, &r.pids);
    return status;
}

const cli_command cli_record = {.name = "record",
                                .summary = "profile a command or a running process",
                                .help = help,
                                .runs_program = true,
                                .run = run};
