#include "cli/profiling.h"

#include "base/text.h"
#include "cli/downloads.h"
#include "os/background.h"
#include "os/file.h"
#include "os/output_file.h"
#include "os/workers.h"
#include "output/profile_formats.h"
#include "output/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0;
}

static const usp_profile_format *format_of(const char *path) {
    return usp_profile_format_of(is_standard_output(path) ? ".folded" : path);
}

int cli_profiling_check(cli_profiling *profiling, const cli_call *call) {
    profiling->call = call;
    int status = cli_view_parse(&profiling->view, call);
    if (status != CLI_EXIT_OK)
        return status;
    profiling->detail = usp_view_detail(&profiling->view.chosen);
    usp_error err;
    for (size_t i = 0; i < profiling->outputs.count; i++) {
        const char *path = profiling->outputs.items[i];
        const usp_profile_format *format = format_of(path);
        if (profiling->compares && !(format && format->compare))
            return cli_fail_usage(
                call, "%s: a comparison's name must end in .html, .svg, .folded or .pb.gz", path);
        if (!format)
            return cli_fail_usage(
                call,
                "%s: an output's name must end in .html, .svg, .folded, .pb.gz, .json or .json.gz",
                path);
        if (!is_standard_output(path) && usp_output_file_check(path, &err) != USP_OK)
            return cli_fail(&err);
        if (format->detail > profiling->detail && !profiling->compares)
            profiling->detail = format->detail;
    }
    return CLI_EXIT_OK;
}

usp_status cli_profiling_create_profiler(cli_profiling *profiling, usp_error *err) {
    usp_context *context = profiling->call->context;
    usp_profile_options options = {profiling->detail, !profiling->no_inline,
                                   profiling->naming_time};
    USP_TRY(usp_profiler_create(context, &options, &profiling->profiler, err));
    profiling->source_options.context = context;
    profiling->source_options.sink = usp_profiler_sink(profiling->profiler);
    return USP_OK;
}

int cli_profiling_prepare(cli_profiling *profiling, const cli_call *call) {
    usp_error err;
    int status = cli_profiling_check(profiling, call);
    if (status == CLI_EXIT_OK && cli_profiling_create_profiler(profiling, &err) != USP_OK)
        return cli_fail(&err);
    return status;
}

usp_status cli_profiling_open_source(cli_profiling *profiling, const usp_source_kind *kind,
                                     usp_error *err) {
    USP_TRY(usp_source_create(kind, &profiling->source_options, &profiling->source, err));
    const usp_measure *measure = profiling->source->account.measure;
    return profiling->is_live && measure ? usp_view_check(&profiling->view.chosen, measure, err)
                                         : USP_OK;
}

int cli_profiling_fail(const cli_profiling *profiling, const usp_error *err) {
    if (err->status != USP_E_ARG)
        return cli_fail(err);
    return cli_fail_usage(profiling->call, "%s%s%s", err->subject, err->subject[0] ? ": " : "",
                          err->why);
}

bool cli_profiling_uses_standard_output(const cli_profiling *profiling) {
    for (size_t i = 0; i < profiling->outputs.count; i++)
        if (is_standard_output(profiling->outputs.items[i]))
            return true;
    return false;
}

static void announce(const char *path) {
    fputs("Wrote ", stderr);
    usp_write_plain(stderr, path, "");
    fputc('\n', stderr);
}

/* The command may have removed the output's folder, or filled its disk. */
static void save_elsewhere(const char *wanted, const usp_presentation *shown) {
    char path[USP_PATH_SIZE];
    if (usp_format(path, sizeof path, "%s/unspool-%" PRIu64 "-%s", cli_temporary_folder(),
                   usp_calendar_ns(), usp_base_name(wanted)) &&
        usp_write_profile_file(path, shown, NULL) == USP_OK)
        cli_warn("the profile is saved as %s instead", path);
}

typedef struct output {
    const char *path;
    bool is_stream; /* streams are written in turn, since two may lead to one reader */
    usp_status status;
    usp_error error;
} output;

typedef struct writing {
    const usp_presentation *shown;
    output *outputs;
    size_t count;
    atomic_size_t next;
} writing;

/* The stream is flushed and checked at once, while errno still tells why a write failed. */
static usp_status write_standard_output(const usp_presentation *shown, usp_error *err) {
    USP_TRY(usp_write_profile(stdout, format_of("-"), shown, err));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return USP_OK;
    usp_status status = usp_fail_system(err, errno, "standard output cannot be written");
    clearerr(stdout);
    return status;
}

static void write_output(output *o, const usp_presentation *shown) {
    o->status = is_standard_output(o->path) ? write_standard_output(shown, &o->error)
                                            : usp_write_profile_file(o->path, shown, &o->error);
}

static void write_files(void *argument) {
    writing *w = argument;
    for (size_t i; (i = atomic_fetch_add(&w->next, 1)) < w->count;)
        if (!w->outputs[i].is_stream)
            write_output(&w->outputs[i], w->shown);
}

static int write_outputs(const cli_profiling *profiling, const usp_presentation *shown) {
    size_t count = profiling->outputs.count;
    writing w = {.shown = shown, .outputs = usp_alloc(NULL, count, sizeof(output)), .count = count};
    if (!w.outputs)
        return cli_fail_memory();
    for (size_t i = 0; i < count; i++) {
        const char *path = w.outputs[i].path = profiling->outputs.items[i];
        w.outputs[i].is_stream = is_standard_output(path) || usp_path_kind(path) == USP_FILE_STREAM;
    }
    usp_run_workers(write_files, &w, (size_t)usp_min(count, usp_worker_count()), 0);
    int status = CLI_EXIT_OK;
    for (output *o = w.outputs; o < w.outputs + count; o++) {
        if (o->is_stream)
            write_output(o, shown);
        if (o->status == USP_OK)
            continue;
        cli_fail(&o->error);
        status = CLI_EXIT_FAILURE;
        if (profiling->is_live && !is_standard_output(o->path))
            save_elsewhere(o->path, shown);
    }
    usp_free(NULL, w.outputs);
    return status;
}

/* `status` is that of writing the outputs. */
static int summarise(const cli_profiling *profiling, const usp_presentation *shown, int status) {
    const cli_words *outputs = &profiling->outputs;
    FILE *summary =
        profiling->is_live || cli_profiling_uses_standard_output(profiling) ? stderr : stdout;
    usp_error err;
    if (shown->comparison)
        usp_write_comparison_summary(summary, shown, cli_wants_colour(summary));
    else if (usp_write_profile_summary(summary, shown, cli_wants_colour(summary), &err) != USP_OK)
        return cli_fail(&err);
    for (size_t i = 0; profiling->is_live && status == CLI_EXIT_OK && i < outputs->count; i++)
        if (!is_standard_output(outputs->items[i]))
            announce(outputs->items[i]);
    return status;
}

int cli_profiling_write(const cli_profiling *profiling, const usp_presentation *shown) {
    return summarise(profiling, shown, write_outputs(profiling, shown));
}

usp_status cli_profiling_take(cli_profiling *profiling, usp_profile *profile, usp_error *err) {
    cli_let_interruptions_cancel_downloads();
    const usp_account *account = &profiling->source->account;
    for (size_t i = 0; i < account->warnings.count; i++)
        cli_warn("%s", account->warnings.items[i]);
    USP_TRY(usp_profiler_take(profiling->profiler, account, profile, err));
    /* The writers can then use the memory that the profiler had. */
    usp_profiler_destroy(profiling->profiler);
    profiling->profiler = NULL;
    return USP_OK;
}

static bool writes_page(const cli_profiling *profiling) {
    for (size_t i = 0; i < profiling->outputs.count; i++)
        if (format_of(profiling->outputs.items[i])->present == usp_write_flame_graph)
            return true;
    return false;
}

/* A profile is worth writing without its sources, so what goes wrong here is only a warning. */
static int quote_and_write(const cli_profiling *profiling, usp_presentation shown) {
    const char *folder = shown.view->source_folder;
    if (folder && !writes_page(profiling))
        cli_warn("--source adds to a page only; write one with -o NAME.html");
    if (!folder || !writes_page(profiling))
        return write_outputs(profiling, &shown);
    usp_excerpts excerpts;
    usp_error err;
    if (usp_excerpts_init(&excerpts, shown.profile, folder, &err) != USP_OK)
        cli_warn("%s: %s, so the page has no sources", folder, err.why);
    else if (excerpts.hot_file_count == 0)
        cli_warn("the profile has no lines, so the page has no sources; build with -g");
    else if (excerpts.found_file_count == 0)
        cli_warn("%s holds none of the hot lines' files, so the page has no sources", folder);
    else if (excerpts.lines.count == 0)
        cli_warn("the hot lines' files in %s are too short to be the ones that were built, are no "
                 "readable UTF-8 text, or are over " USP_DIGITS_OF(
                     USP_LARGEST_SOURCE_MIB) " MiB, so the page has no sources",
                 folder);
    shown.excerpts = &excerpts;
    int status = write_outputs(profiling, &shown);
    usp_excerpts_deinit(&excerpts);
    return status;
}

typedef struct tabulation {
    const usp_presentation *shown;
    usp_table table;
    bool has_memory;
} tabulation;

static void tabulate(void *argument) {
    tabulation *t = argument;
    const usp_profile *profile = t->shown->profile;
    t->has_memory = usp_table_init(&t->table, profile, profile->main_column, &t->shown->view->rows);
}

/* Only the summary needs the table's rows, so they are computed while the outputs are written. */
static int tabulate_and_write(const cli_profiling *profiling, const usp_profile *profile) {
    usp_table outline = usp_table_outline(profile, profile->main_column);
    usp_presentation shown = {profile, &profiling->view.chosen, .table = &outline};
    tabulation t = {.shown = &shown};
    usp_background background;
    usp_job job = {0};
    usp_background_init(&background, profiling->outputs.count > 0 && usp_worker_count() > 1);
    usp_background_add(&background, &job, tabulate, &t);
    int status = quote_and_write(profiling, shown);
    usp_background_deinit(&background);
    shown.table = &t.table;
    status = t.has_memory ? summarise(profiling, &shown, status) : cli_fail_memory();
    usp_table_deinit(&t.table);
    return status;
}

int cli_profiling_present(const cli_profiling *profiling, usp_profile *profile) {
    usp_error err;
    if (usp_view_apply(&profiling->view.chosen, profile, &err) == USP_OK)
        return tabulate_and_write(profiling, profile);
    int status = cli_profiling_fail(profiling, &err);
    if (profiling->is_live) {
        cli_warn("the profile is written without its filters");
        tabulate_and_write(profiling, profile);
    }
    return status;
}

int cli_profiling_finish(cli_profiling *profiling) {
    usp_error err;
    usp_profile profile;
    if (cli_profiling_take(profiling, &profile, &err) != USP_OK)
        return cli_fail(&err);
    int status = cli_profiling_present(profiling, &profile);
    usp_profile_deinit(&profile);
    return status;
}

void cli_profiling_deinit(cli_profiling *profiling) {
    usp_profiler_destroy(profiling->profiler);
    usp_source_destroy(profiling->source);
    cli_view_deinit(&profiling->view);
    usp_vector_deinit(NULL, &profiling->outputs);
}
