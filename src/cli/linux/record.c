#include "base/text.h"
#include "cli/linux/child.h"
#include "cli/profiling.h"
#include "os/thread.h"
#include "source/process/processes.h"

#include <stdlib.h>
#include <sys/resource.h>

static const char help[] =
    "Usage: unspool record [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "       unspool record [OPTION]... --pid PID [--duration SECONDS]\n\n"
    "Samples a program, with all its threads and the processes that it starts, and unwinds each\n"
    "sample at once. Ctrl-C ends the recording and still writes the profile. The exit status is\n"
    "the command's.\n\n"
    "Examples:\n"
    "  unspool record -- python3 script.py\n"
    "  unspool record -F 4000 -o build.folded -- make -j8\n"
    "  unspool record --pid 4242 --duration 10\n"
    "  unspool record --wall -- wine game.exe\n\n"
    "Options:\n"
    "  -o, --output FILE    write the profile; may be repeated (default: profile.html)\n"
    "  -F, --frequency HZ   samples for each second of CPU time (default: 1000)\n"
    "  --wall               sample by the clock instead, waiting threads too, with ptrace\n"
    "  -p, --pid PID        sample a running process\n"
    "  --duration SECONDS   with --pid: stop after this long\n"
    "  --stack-size BYTES   how much of the stack a sample sees, up to 65528\n"
    "                       (default: as much as the buffers allow)\n"
    "  --no-inline          leave inlined calls out\n" CLI_OUTPUT_FORMATS_HELP;

enum { DEFAULT_FREQUENCY = 1000, LONGEST_DURATION = 1000000000 };

typedef struct recording {
    cli_profiling profiling;
    uint32_t pid;
    uint64_t duration_ns; /* 0 for no limit */
    bool is_by_clock;
    int command_status;
} recording;

/* Leaves `value` alone if the option was not given. */
static bool parse_number(const char *text, uint32_t most, uint32_t *value) {
    uint64_t number = 0;
    if (!text)
        return true;
    if (!usp_parse_decimal(usp_bytes_of_string(text), &number) || number == 0 || number > most)
        return false;
    *value = (uint32_t)number;
    return true;
}

static bool parse_duration(const char *text, uint64_t *duration_ns) {
    if (!text)
        return true;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 1e-3 && seconds <= LONGEST_DURATION))
        return false;
    *duration_ns = (uint64_t)(seconds * 1e9);
    return true;
}

/* On false, `call->exit_status` is set. */
static bool parse_arguments(cli_call *call, recording *r) {
    const char *frequency = NULL;
    const char *pid = NULL;
    const char *duration = NULL;
    const char *stack_size = NULL;
    const cli_option options[] = {
        {"--output", 'o', .values = &r->profiling.outputs},
        {"--frequency", 'F', .value = &frequency},
        {"--pid", 'p', .value = &pid},
        {"--duration", .value = &duration},
        {"--stack-size", .value = &stack_size},
        {"--wall", .flag = &r->is_by_clock},
        {"--no-inline", .flag = &r->profiling.no_inline},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return false;
    const char *mistake = NULL;
    if (!call->trailing == !pid)
        mistake = "give either a command after --, or --pid";
    else if (duration && !pid)
        mistake = "--duration goes with --pid";
    else if (!parse_number(frequency, INT32_MAX, &r->profiling.source_options.frequency))
        mistake = "-F takes a whole number of samples a second, such as 1000";
    else if (!parse_number(pid, INT32_MAX, &r->pid))
        mistake = "--pid takes a process id";
    else if (!parse_number(stack_size, UINT16_MAX + 1, &r->profiling.source_options.stack_size))
        mistake = "--stack-size takes a number of bytes up to 65528";
    else if (!parse_duration(duration, &r->duration_ns))
        mistake = "--duration takes a number of seconds, such as 10 or 0.5";
    if (mistake)
        call->exit_status = cli_fail_usage(call, "%s", mistake);
    return !mistake;
}

/* Each thread takes a descriptor for each CPU, or two when sampling by the clock. */
static void allow_more_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static usp_status start_sampling(recording *r, usp_error *err) {
    cli_catch_interruptions();
    allow_more_descriptors();
    if (!r->is_by_clock && usp_source_perf_events.is_forbidden()) {
        fputs("unspool: perf events are forbidden here (by kernel.perf_event_paranoid, or a "
              "container), so sampling\nas --wall does: waiting threads count too.\n",
              stderr);
        r->is_by_clock = true;
    }
    r->profiling.source_options.pids = &r->pid;
    r->profiling.source_options.pid_count = 1;
    return cli_profiling_open_source(
        &r->profiling, r->is_by_clock ? &usp_source_wall_clock : &usp_source_perf_events, err);
}

/* A Windows program may outlive the command that started it, as do Wine's services. */
static usp_status follow_windows_programs(recording *r, usp_error *err) {
    bool has_ended = false;
    do
        USP_TRY(usp_source_poll(r->profiling.source, &has_ended, err));
    while (!has_ended && !cli_is_interrupted() &&
           usp_processes_has_loaded_program(r->profiling.source->processes));
    return USP_OK;
}

static usp_status record_command(recording *r, char **command, usp_error *err) {
    cli_child child;
    /* First, so that the child keeps the signal actions and limits that we inherited. */
    USP_TRY(cli_child_prepare(&child, command, err));
    r->pid = (uint32_t)child.pid;
    r->profiling.source_options.waits_for_exec = true;
    usp_status status = start_sampling(r, err);
    if (status != USP_OK) {
        cli_child_abandon(&child);
        return status;
    }
    USP_TRY(cli_child_release(&child, err));
    for (bool has_ended = false; !cli_child_has_ended(&child, &r->command_status);)
        USP_TRY(usp_source_poll(r->profiling.source, &has_ended, err));
    USP_TRY(follow_windows_programs(r, err));
    return usp_source_stop(r->profiling.source, err);
}

static usp_status record_process(recording *r, usp_error *err) {
    USP_TRY(start_sampling(r, err));
    if (cli_is_terminal(stderr))
        fprintf(stderr, "Recording process %u; Ctrl-C stops.\n", r->pid);
    usp_processes *processes = r->profiling.source->processes;
    uint64_t deadline = r->duration_ns ? usp_monotonic_ns() + r->duration_ns : UINT64_MAX;
    bool has_ended = false;
    while (!has_ended && !cli_is_interrupted() && usp_monotonic_ns() < deadline) {
        USP_TRY(usp_source_poll(r->profiling.source, &has_ended, err));
        has_ended |= usp_processes_has_finished_loaded_program(processes, r->pid) &&
                     !usp_processes_has_loaded_program(processes);
    }
    return usp_source_stop(r->profiling.source, err);
}

static int record(cli_call *call, recording *r) {
    if (!parse_arguments(call, r))
        return call->exit_status;
    usp_error err;
    cli_words *outputs = &r->profiling.outputs;
    if (outputs->count == 0 && !usp_vector_push(NULL, outputs, "profile.html")) {
        usp_fail_memory(&err);
        return cli_fail(&err);
    }
    int status = cli_profiling_prepare(&r->profiling, call);
    if (status != CLI_EXIT_OK)
        return status;
    if ((call->trailing ? record_command(r, call->trailing, &err) : record_process(r, &err)) !=
        USP_OK)
        return cli_fail(&err);

    status = cli_profiling_finish(&r->profiling);
    return status == CLI_EXIT_OK ? r->command_status : status;
}

static int run(cli_call *call) {
    recording r = {.profiling = {.is_live = true,
                                 .naming_time = USP_NAME_LATE_AND_APART,
                                 .source_options.frequency = DEFAULT_FREQUENCY}};
    int status = record(call, &r);
    cli_profiling_deinit(&r.profiling);
    return status;
}

const cli_command cli_record = {.name = "record",
                                .summary = "profile a command or a running process",
                                .help = help,
                                .runs_program = true,
                                .run = run};
