#include "sources.h"

#include "base/text.h"
#include "os/workers.h"
#include "output/profile_formats.h"
#include "output/stacks.h"
#include "profile/profiler.h"
#include "source/source.h"

#include <jansson.h>
#include <unistd.h>

enum { PIPE_CAPACITY = 64 << 10, MESSAGE_SIZE = 1024, DETAIL_COUNT = USP_DETAIL_TIMELINE + 1 };
enum { MAX_PARSED_FRAMES = 1000 }; /* the parser takes kilobytes for each */

static usp_context *create_context(const char *place) {
    usp_context *context = fuzz_context_create();
    FUZZ_REQUIRE(usp_context_add_symbols(context, fuzz_companion(place), NULL) == USP_OK);
    return context;
}

static void use_error(const usp_error *err) {
    char message[MESSAGE_SIZE];
    FUZZ_REQUIRE(err->status != USP_E_MEMORY);
    fuzz_use_text(usp_error_format(err, message, sizeof message));
}

static size_t count_frames(const usp_stacks *stacks) {
    size_t count = 0;
    for (size_t i = 0; i < stacks->snapshot->threads.count; i++)
        count += stacks->stacks[i].frame_count;
    return count;
}

/* Whatever the input has held, another parser must accept the result. */
static void print_json(const usp_stacks *stacks, bool is_pretty) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    FUZZ_REQUIRE(out);
    usp_write_styled_stacks_json(out, stacks, &(usp_json_style){.is_pretty = is_pretty});
    fclose(out);
    json_t *parsed = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
    FUZZ_REQUIRE(json_is_object(parsed) && (is_pretty || strchr(text, '\n') == text + size - 1));
    json_decref(parsed);
    free(text);
}

/* Only the first thread's, since a trace copies what the stacks share. */
static void print_trace(const usp_stacks *stacks) {
    usp_trace *trace = NULL;
    const char *text = NULL;
    FUZZ_REQUIRE(usp_stacks_trace(stacks, 0, &trace, NULL) == USP_OK);
    FUZZ_REQUIRE(usp_trace_text(trace, &text, NULL) == USP_OK);
    fuzz_use_text(text);
    usp_trace_destroy(trace);
}

void fuzz_print_snapshot(usp_context *context, const usp_snapshot *snapshot) {
    usp_stack_maker maker;
    usp_stacks stacks;
    FUZZ_REQUIRE(usp_stack_maker_init(&maker, context, NULL) == USP_OK);
    maker.keeps_registers = snapshot->file->bytes.size % 4 == 3;
    FUZZ_REQUIRE(usp_stacks_init(&stacks, &maker, snapshot, NULL) == USP_OK);
    for (size_t i = 0; i < snapshot->warnings.count; i++)
        fuzz_use_text(usp_snapshot_warning(snapshot, i));
    usp_write_stacks_text(fuzz_sink(), &stacks, true);
    if (count_frames(&stacks) <= MAX_PARSED_FRAMES)
        print_json(&stacks, snapshot->file->bytes.size % 2);
    else
        usp_write_stacks_json(fuzz_sink(), &stacks);
    if (snapshot->threads.count && count_frames(&stacks) <= MAX_PARSED_FRAMES)
        print_trace(&stacks);
    usp_stacks_deinit(&stacks);
    usp_stack_maker_deinit(&maker);
}

void fuzz_print_stacks(usp_bytes input, const char *named_file) {
    usp_context *context = create_context("sources/bin");
    if (named_file)
        FUZZ_REQUIRE(usp_context_add_symbols(context, fuzz_companion(named_file), NULL) == USP_OK);
    const char *path = fuzz_file(input.data, input.size);
    usp_snapshot *snapshot = NULL;
    usp_error err;
    if (usp_snapshot_open(context, path, &snapshot, &err) == USP_OK) {
        fuzz_print_snapshot(context, snapshot);
    } else {
        FUZZ_REQUIRE(strstr(err.subject, path));
        use_error(&err);
    }
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
}

static void write_profile(const usp_profile *profile) {
    static const char *const extensions[] = {".folded", ".html", ".svg", ".pb.gz", ".json"};
    usp_view view = {0};
    usp_table table;
    usp_presentation shown = {profile, &view, .table = &table};
    FUZZ_REQUIRE(usp_table_init(&table, profile, profile->main_column, &view.rows));
    for (size_t i = 0; i < USP_COUNT_OF(extensions); i++) {
        usp_profile_format format = *usp_profile_format_of(extensions[i]);
        format.is_compressed = false;
        if (format.detail <= profile->detail)
            FUZZ_REQUIRE(usp_write_profile(fuzz_sink(), &format, &shown, NULL) == USP_OK);
    }
    FUZZ_REQUIRE(usp_write_profile_summary(fuzz_sink(), &shown, true, NULL) == USP_OK);
    usp_table_deinit(&table);
}

/* The first column counts samples or instructions. */
static uint64_t whole_count(const usp_profile *profile) {
    uint64_t count = 0;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        count += values ? values[0] : 0;
    }
    return count;
}

static usp_status report(usp_profiler *profiler, usp_source *source, usp_error *err) {
    usp_profile profile;
    USP_TRY(usp_source_drain(source, err));
    USP_TRY(usp_profiler_take(profiler, &source->account, &profile, err));
    FUZZ_REQUIRE(whole_count(&profile) == profile.sample_count);
    write_profile(&profile);
    usp_profile_deinit(&profile);
    return USP_OK;
}

/* The input's size picks between a file and a pipe, so that each of its bytes is the recording's.
 * Returns the pipe's descriptor, or -1. */
static int offer_recording(usp_bytes input, char path[USP_PATH_SIZE]) {
    if (input.size > PIPE_CAPACITY || input.size / 8 % 2 == 0) {
        snprintf(path, USP_PATH_SIZE, "%s", fuzz_file(input.data, input.size));
        return -1;
    }
    int ends[2];
    FUZZ_REQUIRE(pipe(ends) == 0 && write(ends[1], input.data, input.size) == (ssize_t)input.size);
    close(ends[1]);
    snprintf(path, USP_PATH_SIZE, "/proc/self/fd/%d", ends[0]);
    return ends[0];
}

void fuzz_report(usp_bytes input) {
    usp_choose_worker_count(1); /* threads would blur the coverage */
    usp_context *context = create_context("sources/bin");
    usp_profile_options profile_options = {
        .detail = (usp_profile_detail)(input.size % DETAIL_COUNT), .with_inlines = true};
    usp_profiler *profiler = NULL;
    FUZZ_REQUIRE(usp_profiler_create(context, &profile_options, &profiler, NULL) == USP_OK);
    char kallsyms[USP_PATH_SIZE];
    char path[USP_PATH_SIZE];
    snprintf(kallsyms, sizeof kallsyms, "%s", fuzz_companion("sources/kallsyms"));
    int pipe_end = offer_recording(input, path);
    usp_source_options options = {.context = context,
                                  .sink = usp_profiler_sink(profiler),
                                  .path = path,
                                  .kallsyms = kallsyms};
    usp_source *source = NULL;
    FUZZ_REQUIRE(usp_source_create(&usp_source_recording, &options, &source, NULL) == USP_OK);

    usp_error err;
    if (report(profiler, source, &err) != USP_OK)
        use_error(&err);

    if (pipe_end >= 0)
        close(pipe_end);
    usp_profiler_destroy(profiler);
    usp_source_destroy(source);
    usp_context_destroy(context);
}
