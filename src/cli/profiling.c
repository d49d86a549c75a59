#include "cli/profiling.h"

#include "os/output_file.h"
#include "output/profile_formats.h"

int cli_profiling_start(cli_profiling *profiling, const cli_call *call, bool is_live) {
    usp_error err;
    for (size_t i = 0; i < profiling->outputs.count; i++) {
        const char *path = profiling->outputs.items[i];
        if (!usp_profile_writer_for(path))
            return cli_fail_usage(call, "%s: the name of an output must end in .folded", path);
        if (usp_output_file_check(path, &err) != USP_OK)
            return cli_fail(&err);
    }
    usp_profiler_options options = {profiling->event, profiling->kallsyms, !profiling->no_inline};
    if (usp_perf_session_create(call->context, is_live, &profiling->session, &err) != USP_OK ||
        usp_profiler_create(profiling->session, &options, &profiling->profiler, &err) != USP_OK)
        return cli_fail(&err);
    return CLI_EXIT_OK;
}

int cli_profiling_finish(cli_profiling *profiling, const char *input, FILE *summary) {
    usp_error err;
    const usp_profile *profile = NULL;
    if (usp_profiler_finish(profiling->profiler, &profile, &err) != USP_OK) {
        usp_error_add_subject(&err, "%s", input);
        return cli_fail(&err);
    }
    int status = CLI_EXIT_OK;
    for (size_t i = 0; i < profiling->outputs.count; i++) {
        const char *path = profiling->outputs.items[i];
        if (usp_write_profile_file(path, usp_profile_writer_for(path), profile, &err) != USP_OK)
            status = cli_fail(&err);
    }
    usp_write_profile_summary(summary, profile, cli_wants_colour(summary));
    return status;
}

void cli_profiling_deinit(cli_profiling *profiling) {
    usp_profiler_destroy(profiling->profiler);
    usp_perf_session_destroy(profiling->session);
    usp_vector_deinit(NULL, &profiling->outputs);
}
