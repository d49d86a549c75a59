#include "sources.h"

#include "output/profile_formats.h"
#include "output/stacks.h"
#include "output/trace_summary.h"
#include "source/perf/reader.h"

#include <unistd.h>

enum { PIPE_CAPACITY = 64 << 10, MESSAGE_SIZE = 1024, DETAIL_COUNT = USP_DETAIL_TIMELINE + 1 };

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

static void print_snapshot(usp_context *context, const usp_snapshot *snapshot) {
    usp_tracer tracer;
    usp_stacks stacks;
    FUZZ_REQUIRE(usp_tracer_init(&tracer, context, NULL) == USP_OK);
    FUZZ_REQUIRE(usp_stacks_init(&stacks, &tracer, snapshot, NULL) == USP_OK);
    for (size_t i = 0; i < snapshot->warnings.count; i++)
        fuzz_use_text(usp_snapshot_warning(snapshot, i));
    usp_write_stacks_text(fuzz_sink(), &stacks, true);
    usp_write_stacks_json(fuzz_sink(), &stacks);
    usp_stacks_deinit(&stacks);
    usp_tracer_deinit(&tracer);
}

void fuzz_print_stacks(usp_bytes input, const char *named_file) {
    usp_context *context = create_context("sources/bin");
    if (named_file)
        FUZZ_REQUIRE(usp_context_add_symbols(context, fuzz_companion(named_file), NULL) == USP_OK);
    const char *path = fuzz_file(input.data, input.size);
    usp_snapshot *snapshot = NULL;
    usp_error err;
    if (usp_snapshot_open(context, path, &snapshot, &err) == USP_OK) {
        print_snapshot(context, snapshot);
    } else {
        FUZZ_REQUIRE(strstr(err.subject, path));
        use_error(&err);
    }
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
}

static void write_profile(const usp_profile *profile) {
    static const char *const extensions[] = {".folded", ".html", ".pb.gz", ".json"};
    for (size_t i = 0; i < USP_COUNT_OF(extensions); i++) {
        const usp_profile_format *format = usp_profile_format_of(extensions[i]);
        if (format->detail <= profile->detail)
            FUZZ_REQUIRE(format->write(fuzz_sink(), profile, NULL) == USP_OK);
    }
}

static uint64_t whole_weight(const usp_profile *profile) {
    uint64_t weight = 0;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        weight += usp_profile_weight(profile, node);
    return weight;
}

static usp_status report_samples(usp_profiler *profiler, usp_error *err) {
    const usp_profile *profile = NULL;
    USP_TRY(usp_profiler_finish(profiler, &profile, err));
    FUZZ_REQUIRE(whole_weight(profile) == profile->sample_count);
    write_profile(profile);
    usp_write_profile_summary(fuzz_sink(), profile, true);
    return USP_OK;
}

static usp_status report_trace(usp_pt_recording *trace, const usp_profiler_options *options,
                               usp_error *err) {
    usp_traced_profile result;
    usp_status status = usp_trace_profile(trace, options, &result, err);
    if (status == USP_OK) {
        FUZZ_REQUIRE(whole_weight(&result.profile) == result.instruction_count);
        write_profile(&result.profile);
        usp_write_trace_summary(fuzz_sink(), &result, true);
    }
    usp_profile_deinit(&result.profile);
    return status;
}

/* The input's size picks between a file and a pipe, so that each of its bytes is the recording's.
 */
static usp_status read_recording(usp_bytes input, usp_perf_session *session,
                                 usp_pt_recording *trace, usp_error *err) {
    usp_error cut;
    if (input.size > PIPE_CAPACITY || input.size / 8 % 2 == 0)
        return usp_perf_read_or_index(session, fuzz_file(input.data, input.size), trace, &cut, err);
    int ends[2];
    char path[32];
    FUZZ_REQUIRE(pipe(ends) == 0 && write(ends[1], input.data, input.size) == (ssize_t)input.size);
    close(ends[1]);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    usp_status status = usp_perf_read_or_index(session, path, trace, &cut, err);
    close(ends[0]);
    return status;
}

void fuzz_report(usp_bytes input, bool wants_trace) {
    usp_context *context = create_context("sources/bin");
    usp_profiler_options options = {.kallsyms = fuzz_companion("sources/kallsyms"),
                                    .with_inlines = true,
                                    .detail = (usp_profile_detail)(input.size % DETAIL_COUNT)};
    usp_perf_session *session = NULL;
    usp_profiler *profiler = NULL;
    FUZZ_REQUIRE(usp_perf_session_create(context, false, &session, NULL) == USP_OK);
    FUZZ_REQUIRE(usp_profiler_create(session, &options, &profiler, NULL) == USP_OK);
    usp_pt_recording trace;
    usp_pt_recording_init(&trace, session, NULL);

    usp_error err;
    usp_status status = read_recording(input, session, wants_trace ? &trace : NULL, &err);
    if (status == USP_OK)
        status = trace.file ? report_trace(&trace, &options, &err) : report_samples(profiler, &err);
    if (status != USP_OK)
        use_error(&err);

    usp_pt_recording_deinit(&trace);
    usp_profiler_destroy(profiler);
    usp_perf_session_destroy(session);
    usp_context_destroy(context);
}
