#include "cli/linux/following.h"

#include "os/thread.h"
#include "source/process/processes.h"

static bool poll_source(usp_source *source, bool *has_ended) {
    usp_error err;
    if (usp_source_poll(source, has_ended, &err) == USP_OK)
        return true;
    cli_fail(&err);
    return false;
}

static bool runs_loaded_program(const usp_source *source) {
    return source->processes && usp_processes_has_loaded_program(source->processes);
}

/* The last poll comes after the command's end, so that all which it started is known. */
bool cli_follow_command(cli_profiling *profiling, cli_child *child, uint64_t deadline) {
    usp_source *source = profiling->source;
    for (bool has_command_ended = false; usp_monotonic_ns() < deadline;) {
        source->is_hurried = !has_command_ended && cli_child_has_ended(child);
        has_command_ended |= source->is_hurried;
        bool has_ended = false;
        if (!poll_source(source, &has_ended))
            return false;
        if (has_command_ended &&
            (has_ended || cli_is_interrupted() || !runs_loaded_program(source)))
            break;
    }
    return true;
}

/* Wine's services outlive a program that started them, and are of no interest by themselves. */
static bool are_only_services_left(const usp_source *source) {
    for (size_t i = 0; i < source->options.pid_count; i++)
        if (!usp_processes_has_finished_loaded_program(source->processes, source->options.pids[i]))
            return false;
    return !runs_loaded_program(source);
}

bool cli_follow_processes(cli_profiling *profiling, uint64_t deadline) {
    for (bool has_ended = false;
         !has_ended && !cli_is_interrupted() && usp_monotonic_ns() < deadline;) {
        if (!poll_source(profiling->source, &has_ended))
            return false;
        has_ended |= are_only_services_left(profiling->source);
    }
    return true;
}

bool cli_stop_following(cli_profiling *profiling) {
    profiling->source->is_hurried = false;
    usp_error err;
    if (usp_source_stop(profiling->source, &err) == USP_OK)
        return true;
    cli_fail(&err);
    return false;
}
