#include "cli/inputs.h"

#include "cli/downloads.h"
#include "format/perf/description.h"
#include "os/input.h"
#include "profile/combiner.h"
#include "profile/profiler.h"
#include "saved/read.h"
#include "source/source.h"

enum { MESSAGE_SIZE = 1024 };

static usp_status take_profile(usp_source *source, usp_profiler *profiler, usp_profile *profile,
                               usp_error *err) {
    USP_TRY(usp_source_drain(source, err));
    cli_let_interruptions_cancel_downloads();
    for (size_t i = 0; i < source->account.warnings.count; i++)
        cli_warn("%s", source->account.warnings.items[i]);
    return usp_profiler_take(profiler, &source->account, profile, err);
}

static usp_status read_recording(const cli_input_options *options, const char *path,
                                 usp_input *input, usp_profile *profile, usp_error *err) {
    usp_profile_options wanted = {options->detail, !options->no_inline, USP_NAME_EARLY};
    usp_profiler *profiler = NULL;
    USP_TRY(usp_profiler_create(options->context, &wanted, &profiler, err));
    usp_source_options source_options = {.context = options->context,
                                         .sink = usp_profiler_sink(profiler),
                                         .event = options->event,
                                         .path = path,
                                         .input = input,
                                         .kallsyms = options->kallsyms};
    usp_source *source = NULL;
    usp_status status = usp_source_create(&usp_source_recording, &source_options, &source, err);
    if (status == USP_OK)
        status = take_profile(source, profiler, profile, err);
    usp_profiler_destroy(profiler);
    usp_source_destroy(source);
    return status;
}

static usp_status name_input(const char *path, usp_status status, usp_error *err) {
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", usp_input_name(path));
    return status;
}

static usp_status read_saved(const cli_input_options *options, const char *path, usp_input *input,
                             usp_profile *profile, usp_error *err) {
    usp_buffer contents = {0};
    usp_error warning = {0};
    usp_status status = usp_input_read_all(NULL, input, &contents, err);
    if (status == USP_OK)
        status = usp_read_profile(NULL, usp_buffer_bytes(&contents), profile, &warning, err);
    usp_vector_deinit(NULL, &contents);
    USP_TRY(name_input(path, status, err));
    char message[MESSAGE_SIZE];
    if (name_input(path, warning.status, &warning) != USP_OK)
        cli_warn("%s", usp_error_format(&warning, message, sizeof message));
    if (options->event && strcmp(options->event, profile->event) != 0)
        cli_warn("%s: --event is for perf recordings; --value picks a saved profile's column",
                 usp_input_name(path));
    return USP_OK;
}

static usp_status read_input(const cli_input_options *options, const char *path,
                             usp_profile *profile, usp_error *err) {
    usp_input input;
    USP_TRY(name_input(path, usp_input_open(path, &input, err), err));
    usp_status status = usp_perf_has_magic(usp_input_head(&input))
                            ? read_recording(options, path, &input, profile, err)
                            : read_saved(options, path, &input, profile, err);
    usp_input_close(&input);
    return status;
}

/* `part` is the first input, which has been read. */
static usp_status add_inputs(const cli_input_options *options, const char *const *paths,
                             size_t count, usp_profile *part, usp_combiner *combiner,
                             usp_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            USP_TRY(read_input(options, paths[i], part, err));
        usp_status status = usp_combiner_add(combiner, part, err);
        usp_profile_deinit(part);
        USP_TRY(name_input(paths[i], status, err));
    }
    return usp_combiner_finish(combiner, err);
}

static bool has_inlined_frames(const usp_profile *profile) {
    for (size_t i = 0; i < profile->frames.count; i++)
        if (profile->frames.items[i].kind == USP_FRAME_IS_INLINED)
            return true;
    return false;
}

static usp_status read_inputs(const cli_input_options *options, const char *const *paths,
                              size_t count, usp_profile *profile, usp_error *err) {
    USP_TRY(read_input(options, paths[0], profile, err));
    if (count == 1 && !(options->no_inline && has_inlined_frames(profile)))
        return USP_OK;
    usp_profile part = *profile;
    bool has_memory = usp_profile_init(profile, NULL, USP_DETAIL_LINES);
    usp_combiner combiner;
    usp_combiner_init(&combiner, profile, !options->no_inline);
    usp_status status =
        has_memory ? add_inputs(options, paths, count, &part, &combiner, err) : usp_fail_memory(err);
    usp_combiner_deinit(&combiner);
    if (!has_memory)
        usp_profile_deinit(&part);
    if (status != USP_OK)
        usp_profile_deinit(profile);
    return status;
}

int cli_read_inputs(const cli_input_options *options, const char *const *paths, size_t count,
                    usp_profile *profile) {
    cli_input_options settled = *options;
    if (count > 1 && settled.detail < USP_DETAIL_LINES)
        settled.detail = USP_DETAIL_LINES;
    cli_outlive_cut_files();
    usp_error err;
    return read_inputs(&settled, paths, count, profile, &err) == USP_OK ? CLI_EXIT_OK
                                                                        : cli_fail(&err);
}
