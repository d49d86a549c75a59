/* Does what a command does with a file again and again, failing each allocation in turn, and prints
 * how many of the runs reported that. Exits with 1 on any other error or a leak:
 * starve (stack | report | saved | symbols | wasm) FILE SYSROOT [SYMBOLS] */
#include "instrument/instrument.h"
#include "module/context.h"
#include "os/read_all.h"
#include "os/workers.h"
#include "output/inspection.h"
#include "output/profile_formats.h"
#include "output/stacks.h"
#include "output/sym.h"
#include "profile/combiner.h"
#include "profile/late_naming.h"
#include "profile/profiler.h"
#include "saved/read.h"
#include "source/wasm/guest_stacks.h"
#include "support/failing_heap.h"

static usp_status print_stacks(usp_context *context, const usp_snapshot *snapshot, FILE *out) {
    usp_stack_maker maker;
    usp_status status = usp_stack_maker_init(&maker, context, NULL);
    if (status == USP_OK) {
        usp_stacks stacks;
        status = usp_stacks_init(&stacks, &maker, snapshot, NULL);
        if (status == USP_OK) {
            usp_write_stacks_text(out, &stacks, false);
            usp_write_stacks_json(out, &stacks);
        }
        usp_stacks_deinit(&stacks);
    }
    usp_stack_maker_deinit(&maker);
    return status;
}

static usp_status stack(usp_context *context, const char *path, FILE *out) {
    usp_snapshot *snapshot = NULL;
    USP_TRY(usp_snapshot_open(context, path, &snapshot, NULL));
    usp_status status = print_stacks(context, snapshot, out);
    usp_snapshot_destroy(snapshot);
    return status;
}

static usp_status write_formats(const usp_presentation *shown, FILE *out) {
    static const char *const extensions[] = {".folded", ".html", ".svg", ".pb.gz", ".json"};
    for (size_t i = 0; i < USP_COUNT_OF(extensions); i++)
        USP_TRY(usp_write_profile(out, usp_profile_format_of(extensions[i]), shown, NULL));
    return usp_write_profile_summary(out, shown, false, NULL);
}

static const usp_profile_options profile_options = {.detail = USP_DETAIL_TIMELINE,
                                                    .with_inlines = true};

static usp_status compare_with_itself(const usp_profile *profile, FILE *out) {
    const usp_profile *const profiles[] = {profile, profile};
    const char *const names[] = {"before", "after"};
    usp_view view = {0};
    usp_comparison comparison;
    usp_presentation shown = {&comparison.profile, &view, .comparison = &comparison};
    usp_status status = usp_comparison_init(&comparison, profiles, names, &view.rows, NULL);
    if (status == USP_OK)
        status = usp_write_folded_comparison(out, &shown, NULL);
    usp_comparison_deinit(&comparison);
    return status;
}

static usp_status present(const usp_profile *profile, FILE *out) {
    usp_view view = {0};
    usp_table table;
    usp_status status =
        usp_table_init(&table, profile, profile->main_column, &view.rows)
            ? write_formats(&(usp_presentation){profile, &view, .table = &table}, out)
            : USP_E_MEMORY;
    if (status == USP_OK && table.whole)
        status = compare_with_itself(profile, out);
    usp_table_deinit(&table);
    return status;
}

static usp_status write_results(usp_profiler *profiler, const usp_account *account, FILE *out) {
    usp_profile profile;
    USP_TRY(usp_profiler_take(profiler, account, &profile, NULL));
    usp_status status = present(&profile, out);
    usp_profile_deinit(&profile);
    return status;
}

static usp_status present_twice_over(const usp_profile *profile, FILE *out) {
    usp_profile sum;
    usp_combiner combiner;
    usp_status status =
        usp_profile_init(&sum, profile->tree.allocator, USP_DETAIL_LINES) ? USP_OK : USP_E_MEMORY;
    usp_combiner_init(&combiner, &sum, true);
    for (size_t i = 0; i < 2 && status == USP_OK; i++)
        status = usp_combiner_add(&combiner, profile, NULL);
    if (status == USP_OK)
        status = usp_combiner_finish(&combiner, NULL);
    if (status == USP_OK)
        status = present(&sum, out);
    usp_combiner_deinit(&combiner);
    usp_profile_deinit(&sum);
    return status;
}

static usp_status report_saved(usp_context *context, const char *path, FILE *out) {
    usp_buffer contents = {0};
    usp_profile profile;
    usp_error warning;
    usp_status status = usp_read_all(context->allocator, path, &contents, NULL);
    if (status == USP_OK)
        status = usp_read_profile(context->allocator, usp_buffer_bytes(&contents), &profile,
                                  &warning, NULL);
    usp_vector_deinit(context->allocator, &contents);
    USP_TRY(status);
    status = usp_profile_name_addresses(context, &profile, NULL);
    if (status == USP_OK)
        status = present_twice_over(&profile, out);
    usp_profile_deinit(&profile);
    return status;
}

static usp_status report(usp_context *context, const char *path, FILE *out) {
    usp_profiler *profiler = NULL;
    usp_source *source = NULL;
    USP_TRY(usp_profiler_create(context, &profile_options, &profiler, NULL));
    usp_source_options options = {
        .context = context, .sink = usp_profiler_sink(profiler), .path = path};
    usp_status status = usp_source_create(&usp_source_recording, &options, &source, NULL);
    if (status == USP_OK)
        status = usp_source_drain(source, NULL);
    if (status == USP_OK)
        status = write_results(profiler, &source->account, out);
    usp_profiler_destroy(profiler);
    usp_source_destroy(source);
    return status;
}

/* dump-syms asks the symbolizer and the unwinder about all of the code. */
static usp_status describe(usp_module *module, FILE *out) {
    usp_sym_subject subject;
    usp_sym_counts counts = {0};
    usp_write_module_report(out, module);
    USP_TRY(usp_sym_subject_init(&subject, module, NULL));
    return usp_write_sym(out, &subject, &counts, NULL);
}

/* Of one sample, in the module's last function. */
static usp_status sample_guest(usp_guest_stacks *stacks, const usp_wasm *wasm) {
    uint32_t call = (uint32_t)(wasm->code_offset + wasm->code.size - 1);
    usp_memory memory = {0};
    usp_guest_stop stop = {
        .state = {.size = sizeof stop.state, .memory = &memory, .calls = &call, .call_count = 1}};
    usp_guest_listener listener = usp_guest_stacks_listener(stacks);
    uint32_t stack = 0;
    USP_TRY(listener.take_stack(listener.context, &stop, &stack, NULL));
    usp_guest_values one = {.of[USP_GUEST_SAMPLES] = 1};
    return listener.add(listener.context, stack, &one) ? USP_OK : USP_E_MEMORY;
}

static usp_status profile_guest(usp_module *module, const usp_wasm *wasm, FILE *out) {
    usp_context *context = usp_module_context(module);
    usp_profiler *profiler = NULL;
    USP_TRY(usp_profiler_create(context, &profile_options, &profiler, NULL));
    usp_guest_options guest = {.module = module, .with_inlines = true};
    usp_source_options options = {
        .context = context, .sink = usp_profiler_sink(profiler), .frequency = 1, .guest = &guest};
    usp_guest_stacks stacks;
    usp_status status = usp_guest_stacks_init(&stacks, &options, NULL);
    if (status == USP_OK)
        status = sample_guest(&stacks, wasm);
    if (status == USP_OK)
        status = write_results(profiler, &(usp_account){.measure = &stacks.cpu}, out);
    usp_profiler_destroy(profiler);
    usp_guest_stacks_deinit(&stacks);
    return status;
}

static usp_status record_guest(usp_module *module, FILE *out) {
    usp_wasm_plan plan;
    usp_status status = usp_wasm_plan_init(&plan, module, NULL);
    if (status == USP_OK)
        status = usp_wasm_instrument(&plan, false, "/dev/null", NULL);
    if (status == USP_OK)
        status = profile_guest(module, plan.wasm, out);
    usp_wasm_plan_deinit(&plan);
    return status;
}

static usp_status run_command(usp_context *context, const char *name, const char *path, FILE *out) {
    if (strcmp(name, "stack") == 0)
        return stack(context, path, out);
    if (strcmp(name, "report") == 0)
        return report(context, path, out);
    if (strcmp(name, "saved") == 0)
        return report_saved(context, path, out);
    usp_module *module = NULL;
    USP_TRY(usp_module_open(context, path, USP_CPU_UNKNOWN, &module, NULL));
    usp_status status = (strcmp(name, "wasm") == 0 ? record_guest : describe)(module, out);
    usp_module_release(module);
    return status;
}

static FILE *sink;

static usp_status run(const usp_allocator *allocator, char **argv) {
    usp_context_options options = {sizeof options, .allocator = allocator, .sysroot = argv[3]};
    usp_context *context = NULL;
    USP_TRY(usp_context_create(&options, &context, NULL));
    usp_status status = argv[4] ? usp_context_add_symbols(context, argv[4], NULL) : USP_OK;
    if (status == USP_OK)
        status = run_command(context, argv[1], argv[2], sink);
    usp_context_destroy(context);
    return status;
}

int main(int argc, char **argv) {
    usp_choose_worker_count(1); /* so that allocations come in the same order each time */
    sink = argc == 4 || argc == 5 ? fopen("/dev/null", "w") : NULL;
    return sink ? starve(run, argv) : 2;
}
