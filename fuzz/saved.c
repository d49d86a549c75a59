#include "saved.h"

#include "output/profile_formats.h"
#include "profile/columns.h"
#include "profile/combiner.h"
#include "profile/late_naming.h"
#include "profile/viewing.h"
#include "saved/read.h"

enum { MESSAGE_SIZE = 1024, LARGEST_WRITTEN_TREE = 5000 };

static void use_error(const usp_error *err) {
    char message[MESSAGE_SIZE];
    FUZZ_REQUIRE(err->status != USP_E_MEMORY);
    fuzz_use_text(usp_error_format(err, message, sizeof message));
}

static void check_written(const usp_profile *profile, usp_bytes written) {
    usp_profile again;
    usp_error warning;
    usp_error err;
    usp_status status = usp_read_profile(NULL, written, &again, &warning, &err);
    if (status == USP_E_LIMIT) /* cleaning a name of invalid bytes makes it longer */
        return;
    FUZZ_REQUIRE(status == USP_OK);
    FUZZ_REQUIRE(again.columns.count == profile->columns.count);
    for (size_t i = 0; i < profile->columns.count; i++)
        FUZZ_REQUIRE(usp_profile_whole(&again, i) == usp_profile_whole(profile, i));
    usp_profile_deinit(&again);
}

static void write_as(const usp_presentation *shown, const char *extension, bool keeps_columns) {
    usp_profile_format format = *usp_profile_format_of(extension);
    format.is_compressed = false;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    FUZZ_REQUIRE(out && usp_write_profile(out, &format, shown, NULL) == USP_OK && fclose(out) == 0);
    if (keeps_columns)
        check_written(shown->profile, (usp_bytes){(const uint8_t *)text, size});
    free(text);
}

static void write_all(const usp_profile *profile) {
    usp_view view = {0};
    usp_table table;
    usp_presentation shown = {profile, &view, .table = &table};
    FUZZ_REQUIRE(usp_table_init(&table, profile, profile->main_column, &view.rows));
    FUZZ_REQUIRE(usp_write_profile_summary(fuzz_sink(), &shown, true, NULL) == USP_OK);
    write_as(&shown, ".pb.gz", true);
    write_as(&shown, ".html", true);
    write_as(&shown, ".folded", false);
    write_as(&shown, ".json", false);
    write_as(&shown, ".svg", false);
    usp_table_deinit(&table);
}

static void compare(const usp_profile *before, const usp_profile *after, bool sorts_by_total) {
    static const char *const extensions[] = {".html", ".svg", ".folded", ".pb.gz"};
    const usp_profile *const profiles[] = {before, after};
    const char *const names[] = {"before", "after"};
    usp_view view = {.rows.sorts_by_total = sorts_by_total};
    usp_comparison comparison;
    usp_presentation shown = {&comparison.profile, &view, .comparison = &comparison};
    usp_error err;
    if (usp_comparison_init(&comparison, profiles, names, &view.rows, &err) == USP_OK) {
        usp_write_comparison_summary(fuzz_sink(), &shown, true);
        for (size_t i = 0; i < USP_COUNT_OF(extensions); i++)
            write_as(&shown, extensions[i], false);
    } else {
        use_error(&err);
    }
    usp_comparison_deinit(&comparison);
}

static void double_and_filter(const usp_profile *profile, bool with_inlines) {
    usp_profile sum;
    usp_combiner combiner;
    usp_error err;
    FUZZ_REQUIRE(usp_profile_init(&sum, NULL, USP_DETAIL_LINES));
    usp_combiner_init(&combiner, &sum, with_inlines);
    FUZZ_REQUIRE(usp_combiner_add(&combiner, profile, &err) == USP_OK);
    if (usp_combiner_add(&combiner, profile, &err) == USP_OK) {
        FUZZ_REQUIRE(usp_combiner_finish(&combiner, &err) == USP_OK);
        FUZZ_REQUIRE(sum.sample_count == 2 * profile->sample_count);
        usp_view later_part = {.since = {USP_TIME_AFTER_START, profile->duration_ns / 2}};
        if (usp_view_apply(&later_part, &sum, &err) != USP_OK)
            use_error(&err);
        write_all(&sum);
        compare(profile, &sum, !with_inlines);
    } else {
        FUZZ_REQUIRE(err.status == USP_E_LIMIT);
    }
    usp_combiner_deinit(&combiner);
    usp_profile_deinit(&sum);
}

void fuzz_read_saved(usp_bytes input) {
    usp_profile profile;
    usp_error warning;
    usp_error err;
    if (usp_read_profile(NULL, input, &profile, &warning, &err) != USP_OK) {
        use_error(&err);
        return;
    }
    use_error(&warning);
    usp_context *context = fuzz_context_create();
    FUZZ_REQUIRE(usp_context_add_symbols(context, fuzz_companion("saved/bin"), NULL) == USP_OK);
    FUZZ_REQUIRE(usp_profile_name_addresses(context, &profile, &err) == USP_OK);
    usp_context_destroy(context);
    if (profile.tree.nodes.count <= LARGEST_WRITTEN_TREE) {
        write_all(&profile);
        compare(&profile, &profile, input.size % 2);
        double_and_filter(&profile, input.size % 2);
    }
    usp_profile_deinit(&profile);
}
