#include "cli/inputs.h"

#include "cli/input_list.h"
#include "format/perf/description.h"
#include "os/heap.h"
#include "os/input.h"
#include "profile/combiner.h"
#include "profile/late_naming.h"
#include "saved/read.h"

enum {
    LARGE_RECORDING = 64 << 20,
    HEAP_FOR_NAMES = 10 << 20,
    HEAP_FOR_DEBUG_DATA = 20 << 20,
};

/* The profiler is created before the heap is given large pages, since most of the profiler's room
 * for frames is never touched. */
static usp_status drain_recording(cli_profiling *profiling, usp_profile *profile, usp_error *err) {
    USP_TRY(cli_profiling_create_profiler(profiling, err));
    usp_file_stamp stamp;
    if (usp_file_describe(profiling->source_options.input->file, &stamp) == USP_FILE_REGULAR &&
        stamp.size >= LARGE_RECORDING)
        usp_heap_expect(profiling->no_inline && profiling->detail == USP_DETAIL_NAMES
                            ? HEAP_FOR_NAMES
                            : HEAP_FOR_DEBUG_DATA);
    USP_TRY(cli_profiling_open_source(profiling, &usp_source_recording, err));
    USP_TRY(usp_source_drain(profiling->source, err));
    return cli_profiling_take(profiling, profile, err);
}

static usp_status read_recording(cli_profiling *profiling, const char *path, usp_input *input,
                                 usp_profile *profile, usp_error *err) {
    profiling->source_options.path = path;
    profiling->source_options.input = input;
    usp_status status = drain_recording(profiling, profile, err);
    usp_profiler_destroy(profiling->profiler);
    usp_source_destroy(profiling->source);
    profiling->profiler = NULL;
    profiling->source = NULL;
    profiling->source_options.input = NULL;
    return status;
}

static usp_status name_input(const char *path, usp_status status, usp_error *err) {
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", usp_input_name(path));
    return status;
}

static usp_status read_saved(const cli_profiling *profiling, const char *path, usp_input *input,
                             usp_profile *profile, usp_error *err) {
    usp_buffer contents = {0};
    usp_error warning = {0};
    usp_status status = usp_input_read_all(NULL, input, &contents, err);
    if (status == USP_OK)
        status = usp_read_profile(NULL, usp_buffer_bytes(&contents), profile, &warning, err);
    usp_vector_deinit(NULL, &contents);
    USP_TRY(name_input(path, status, err));
    name_input(path, warning.status, &warning);
    cli_warn_of(&warning);
    const char *event = profiling->source_options.event;
    if (event && strcmp(event, profile->event) != 0)
        cli_warn("%s: --event is for perf recordings; --value picks a saved profile's column",
                 usp_input_name(path));
    status = usp_profile_name_addresses(profiling->call->context, profile, err);
    if (status != USP_OK)
        usp_profile_deinit(profile);
    return name_input(path, status, err);
}

static usp_status read_input(cli_profiling *profiling, const char *path, usp_profile *profile,
                             usp_error *err) {
    usp_input input;
    USP_TRY(name_input(path, usp_input_open(path, &input, err), err));
    usp_status status = usp_perf_has_magic(usp_input_head(&input))
                            ? read_recording(profiling, path, &input, profile, err)
                            : read_saved(profiling, path, &input, profile, err);
    usp_input_close(&input);
    return status;
}

/* Reads the list's next input, and moves `*next` past it. An agent may remove a file from its
 * folder at any moment, and a power cut may damage one, so an unreadable file is skipped unless the
 * user named it. `*is_read` is false if no input is left. */
static usp_status read_next(cli_profiling *profiling, const usp_file_list *list, size_t *next,
                            usp_profile *profile, bool *is_read, usp_error *err) {
    for (*is_read = false; !*is_read && *next < list->files.count;) {
        const usp_listed_file *file = &list->files.items[(*next)++];
        usp_status status = read_input(profiling, file->path, profile, err);
        if (status != USP_OK && (file->was_named || status == USP_E_MEMORY))
            return status;
        if (status != USP_OK && status != USP_E_MISSING)
            cli_warn_of(err);
        *is_read = status == USP_OK;
    }
    return USP_OK;
}

/* `part` is the input before `next`, which has been read. */
static usp_status add_inputs(cli_profiling *profiling, const usp_file_list *list, size_t next,
                             usp_profile *part, usp_combiner *combiner, usp_error *err) {
    for (bool is_read = true; is_read;) {
        usp_status status = usp_combiner_add(combiner, part, err);
        usp_profile_deinit(part);
        USP_TRY(name_input(list->files.items[next - 1].path, status, err));
        USP_TRY(read_next(profiling, list, &next, part, &is_read, err));
    }
    return usp_combiner_finish(combiner, err);
}

static bool has_inlined_frames(const usp_profile *profile) {
    for (size_t i = 0; i < profile->frames.count; i++)
        if (profile->frames.items[i].kind == USP_FRAME_IS_INLINED)
            return true;
    return false;
}

static usp_status read_inputs(cli_profiling *profiling, const usp_file_list *list,
                              usp_profile *profile, usp_error *err) {
    size_t next = 0;
    bool is_read = false;
    if (list->files.count > 1 && profiling->detail < USP_DETAIL_LINES)
        profiling->detail = USP_DETAIL_LINES;
    USP_TRY(read_next(profiling, list, &next, profile, &is_read, err));
    if (!is_read)
        return usp_fail(err, USP_E_MALFORMED, "none of the profiles can be read");
    if (list->files.count == 1 && !(profiling->no_inline && has_inlined_frames(profile)))
        return USP_OK;
    usp_profile part = *profile;
    bool has_memory = usp_profile_init(profile, NULL, USP_DETAIL_LINES);
    usp_combiner combiner;
    usp_combiner_init(&combiner, profile, !profiling->no_inline);
    usp_status status = has_memory ? add_inputs(profiling, list, next, &part, &combiner, err)
                                   : usp_fail_memory(err);
    usp_combiner_deinit(&combiner);
    if (!has_memory)
        usp_profile_deinit(&part);
    if (status != USP_OK)
        usp_profile_deinit(profile);
    return status;
}

int cli_read_inputs(cli_profiling *profiling, const char *const *paths, size_t count,
                    usp_view *view, usp_profile *profile) {
    cli_outlive_cut_files();
    usp_file_list list = {0};
    usp_error err;
    usp_status status = cli_list_inputs(paths, count, view, &list, &err);
    if (status == USP_OK)
        status = read_inputs(profiling, &list, profile, &err);
    usp_file_list_deinit(&list);
    return status == USP_OK ? CLI_EXIT_OK : cli_fail(&err);
}
