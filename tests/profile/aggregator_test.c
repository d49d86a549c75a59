/* From samples to a profile and its summary. Frames are in a module with no file, so each is named
 * after its offset: "toy+0x1". */
#include "profile/aggregator.h"

#include "base/text.h"
#include "module/context.h"
#include "module/spec.h"
#include "profile/summary.h"
#include "profile/table.h"
#include "profile/tally.h"
#include "profile/thinning.h"
#include "support/unit.h"

enum { MAX_DEPTH = 32, TEXT_SIZE = 512, INTERVAL = 1000 };

static const usp_measure faults = {
    .event = "page-faults",
    .noun = "sample",
    .columns = {{"samples", "count", false}, {"faults", "count", false}},
    .column_count = 2,
    .main_column = 1,
    .interval_ns = INTERVAL,
    .has_times = true,
};

/* A source, and the aggregator that takes its samples. */
typedef struct world {
    usp_context *context;
    usp_module *module;
    usp_measure measure;
    usp_account account;
    usp_aggregator *aggregator;
    usp_sample sample; /* what the next one is like */
    usp_stack_end end;
} world;

static world *start(usp_profile_detail detail, usp_naming_time naming_time) {
    world *w = calloc(1, sizeof *w);
    require(w && usp_context_create(NULL, &w->context, NULL) == USP_OK);
    require(usp_module_declare(w->context, &(usp_module_spec){.path = "/absent/toy"}, &w->module,
                               NULL) == USP_OK);
    w->measure = faults;
    w->account.measure = &w->measure;
    w->sample = (usp_sample){.measure = &w->measure, .process_name = "game", .count = 1};
    w->end = USP_END_ROOT;
    usp_profile_options options = {.detail = detail, .naming_time = naming_time};
    require(usp_aggregator_create(w->context, &options, &w->aggregator, NULL) == USP_OK);
    return w;
}

static void finish(world *w) {
    usp_aggregator_destroy(w->aggregator);
    usp_account_deinit(&w->account);
    usp_module_release(w->module);
    usp_context_destroy(w->context);
    free(w);
}

/* Each digit is the offset of a frame, outermost first. */
static usp_stack stack_of(const world *w, const char *digits, usp_entry entries[MAX_DEPTH]) {
    usp_stack stack = {.entries = entries, .count = strlen(digits), .end = w->end};
    for (size_t i = 0; i < stack.count; i++)
        entries[i] = (usp_entry){
            {w->module}, (uint64_t)(digits[i] - '0'), USP_OWNER_MODULE, USP_METHOD_TABLE};
    return stack;
}

static void add(world *w, const char *digits, uint64_t weight) {
    usp_entry entries[MAX_DEPTH];
    usp_stack stack = stack_of(w, digits, entries);
    w->sample.values[0] = w->sample.count;
    w->sample.values[1] = weight;
    require(usp_aggregator_add(w->aggregator, &w->sample, &stack, NULL) == USP_OK);
    w->sample.time += w->sample.count * INTERVAL;
}

static usp_profile *view(world *w) {
    usp_profile *profile = NULL;
    require(usp_aggregator_view(w->aggregator, &w->account, &profile, NULL) == USP_OK);
    return profile;
}

static const char *name_of(const usp_profile *profile, uint32_t node) {
    return usp_profile_text(profile,
                            usp_profile_name_of(profile, usp_profile_frame_of(profile, node)));
}

static bool is_stack(const usp_profile *profile, uint32_t node, const char *digits) {
    for (size_t i = strlen(digits); i-- > 0; node = profile->tree.nodes.items[node].parent) {
        char name[] = {'t', 'o', 'y', '+', '0', 'x', digits[i], '\0'};
        if (strcmp(name_of(profile, node), name) != 0)
            return false;
    }
    return !usp_frame_is_code(usp_profile_frame_of(profile, node));
}

static uint64_t weight_of(const usp_profile *profile, const char *digits) {
    uint64_t weight = 0;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        if (usp_profile_weight(profile, node) && is_stack(profile, node, digits))
            weight += usp_profile_weight(profile, node);
    return weight;
}

static void a_tally_trusts_unchanged_entries_only_under_the_same_root(void **state) {
    (void)state;
    world *w = start(USP_DETAIL_NAMES, USP_NAME_LATE);
    usp_tally *tally = usp_tally_create(NULL, USP_DETAIL_NAMES);
    require(tally);
    static const struct {
        const char *process, *digits;
        size_t unchanged_count, node_count;
    } rows[] = {{"a", "123", 0, 4}, {"a", "124", 2, 5}, {"b", "124", 3, 9}, {"b", "12", 2, 9}};
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        usp_entry entries[MAX_DEPTH];
        usp_stack stack = stack_of(w, rows[i].digits, entries);
        stack.unchanged_count = rows[i].unchanged_count;
        w->sample.process_name = i > 0 && *rows[i].process == *rows[i - 1].process
                                     ? w->sample.process_name
                                     : rows[i].process;
        require(usp_tally_add(tally, &w->sample, &stack));
        assert_int_equal(tally->tree.nodes.count, rows[i].node_count);
    }

    /* The source does not know that the tally was cleared. */
    usp_tally_clear(tally);
    usp_entry entries[MAX_DEPTH];
    usp_stack stack = stack_of(w, "12", entries);
    stack.unchanged_count = 2;
    require(usp_tally_add(tally, &w->sample, &stack));
    assert_int_equal(tally->tree.nodes.count, 3);
    assert_int_equal(usp_entry_keys_resolve(&tally->keys, tally->tree.nodes.items[2].frame).place,
                     2);
    usp_tally_destroy(tally);
    finish(w);
}

/* Two stacks take turns, so a choice at a fixed stride would see only one. The third comes late. */
static void a_thinned_timeline_is_bounded_and_keeps_its_shares(void **state) {
    (void)state;
    enum { SAMPLES = 1000000, IDLE_SAMPLES = 5000000 };
    static const char *const stacks[] = {"1", "2", "3"};
    static const uint64_t weights[] = {SAMPLES / 2 * 3, SAMPLES / 4, SAMPLES / 4};
    world *w = start(USP_DETAIL_TIMES, USP_NAME_LATE);
    w->sample.count = IDLE_SAMPLES;
    add(w, "4", IDLE_SAMPLES);
    w->sample.count = 1;
    for (unsigned i = 0; i < SAMPLES; i++) {
        add(w, stacks[i % 2 == 0 ? 0 : 1 + (i >= SAMPLES / 2)], i % 2 == 0 ? 3 : 1);
        if (i % 300000 == 0)
            view(w); /* which moves the tally's entries into the profile */
    }
    const usp_profile *profile = view(w);
    const usp_timed_sample *entries = profile->timeline.items;
    assert_in_range(profile->timeline.count, USP_THIN_TIMELINE_SIZE / 4, USP_THIN_TIMELINE_SIZE);
    assert_true(entries[0].repeats == IDLE_SAMPLES - 1 && entries[0].left_out == 0);
    uint64_t count = 0;
    uint64_t sums[USP_COUNT_OF(stacks)] = {0};
    for (size_t i = 1; i < profile->timeline.count; i++) {
        count += usp_timed_count(&entries[i]);
        for (size_t j = 0; j < USP_COUNT_OF(stacks); j++)
            sums[j] += is_stack(profile, entries[i].node, stacks[j]) ? entries[i].weight : 0;
    }
    assert_int_equal(count, SAMPLES);
    for (size_t j = 0; j < USP_COUNT_OF(stacks); j++) {
        assert_int_equal(weight_of(profile, stacks[j]), weights[j]);
        assert_in_range(sums[j], weights[j] * 96 / 100, weights[j] * 104 / 100);
    }
    finish(w);
}

/* There are enough distinct stacks to fill a tally at any naming time. */
static void every_naming_time_gives_the_same_profile(void **state) {
    (void)state;
    enum { SAMPLES = 100000 };
    static const usp_naming_time times[] = {USP_NAME_EARLY, USP_NAME_LATE, USP_NAME_LATE_AND_APART};
    size_t node_count = 0;
    for (size_t t = 0; t < USP_COUNT_OF(times); t++) {
        world *w = start(USP_DETAIL_TIMELINE, times[t]);
        uint64_t seed = 1;
        for (unsigned i = 0; i < SAMPLES; i++) {
            char digits[MAX_DEPTH] = "";
            for (size_t depth = 0; depth + 1 < MAX_DEPTH; depth++)
                digits[depth] = (char)('0' + next_random(&seed) % 10);
            add(w, i % 10 == 0 ? "12" : digits, i % 10 == 0 ? 7 : 1);
        }
        const usp_profile *profile = view(w);
        assert_int_equal(profile->sample_count, SAMPLES);
        assert_int_equal(weight_of(profile, "12"), SAMPLES / 10 * 7);
        assert_int_equal(profile->timeline.count, SAMPLES);
        for (size_t i = 0; i < SAMPLES; i++)
            assert_int_equal(is_stack(profile, profile->timeline.items[i].node, "12"), i % 10 == 0);
        assert_true(profile->tree.nodes.count > 2 << 20);
        assert_true(t == 0 || profile->tree.nodes.count == node_count);
        node_count = profile->tree.nodes.count;
        finish(w);
    }
}

static void viewing_keeps_the_samples_and_taking_and_resetting_drop_them(void **state) {
    (void)state;
    world *w = start(USP_DETAIL_NAMES, USP_NAME_LATE_AND_APART);
    add(w, "12", 3);
    assert_int_equal(view(w)->sample_count, 1);
    add(w, "12", 4);
    usp_profile taken;
    require(usp_aggregator_take(w->aggregator, &w->account, &taken, NULL) == USP_OK);
    add(w, "13", 5);
    assert_int_equal(weight_of(&taken, "12"), 7);
    assert_int_equal(weight_of(&taken, "13"), 0);
    assert_int_equal(view(w)->sample_count, 1);
    assert_int_equal(weight_of(view(w), "12"), 0);
    add(w, "14", 6);
    require(usp_aggregator_reset(w->aggregator, NULL) == USP_OK);
    assert_int_equal(view(w)->tree.nodes.count, 0);
    usp_profile_deinit(&taken);
    finish(w);
}

static void a_stack_that_stays_is_one_run_which_can_be_cut(void **state) {
    (void)state;
    world *w = start(USP_DETAIL_TIMELINE, USP_NAME_LATE);
    for (uint64_t round = 0; round < 100; round++) {
        for (w->sample.tid = 1; w->sample.tid <= 2; w->sample.tid++) {
            w->sample.time = round * INTERVAL;
            add(w, round == 50 && w->sample.tid == 2 ? "2" : "1", 7);
        }
    }
    const usp_profile *profile = view(w);
    assert_int_equal(profile->timeline.count, 4);
    usp_timed_sample run = profile->timeline.items[0];
    assert_int_equal(usp_profile_run_weight(profile, &run), 100);
    assert_true(usp_profile_clip_run(profile, &run, INTERVAL + 1, (uint64_t)5 * INTERVAL));
    assert_true(run.time == (uint64_t)2 * INTERVAL && run.repeats == 2 && run.weight == 21);
    assert_false(usp_profile_clip_run(profile, &run, (uint64_t)4 * INTERVAL + 1, UINT64_MAX));
    finish(w);
}

static void samples_of_one_weight_go_by_their_number(void **state) {
    (void)state;
    world *w = start(USP_DETAIL_TIMELINE, USP_NAME_LATE);
    add(w, "1", 50);
    w->sample.count = 3;
    add(w, "2", 150);
    const usp_profile *profile = view(w);
    assert_string_equal(usp_profile_weight_unit(profile), "samples");
    assert_int_equal(weight_of(profile, "2"), 3);
    assert_int_equal(profile->timeline.count, 2);
    assert_int_equal(usp_profile_run_weight(profile, &profile->timeline.items[1]), 3);
    add(w, "2", 30);
    profile = view(w);
    assert_string_equal(usp_profile_weight_unit(profile), "faults");
    assert_int_equal(weight_of(profile, "2"), 180);
    finish(w);
}

static void a_taken_profile_outlives_its_source(void **state) {
    (void)state;
    struct {
        char process[8], thread[8], event[8], noun[8], type[8], unit[8], key[8], value[8];
    } text = {"game", "worker", "misses", "hit", "lines", "count", "state", "waiting"};
    world *w = start(USP_DETAIL_LINES, USP_NAME_LATE);
    w->measure.event = text.event;
    w->measure.noun = text.noun;
    w->measure.columns[1] = (usp_column){text.type, text.unit, false};
    w->sample.process_name = text.process;
    w->sample.thread_name = text.thread;
    w->sample.labels = &(usp_label){text.key, text.value};
    w->sample.label_count = 1;
    usp_account_remark(&w->account, "a remark");
    add(w, "1", 1);
    usp_profile profile;
    require(usp_aggregator_take(w->aggregator, &w->account, &profile, NULL) == USP_OK);
    assert_int_equal(usp_module_registry_count(&w->context->registry), 1);
    finish(w);
    memset(&text, 0, sizeof text);

    size_t count = 0;
    const usp_profile_label *label =
        usp_profile_labels_of(&profile, usp_profile_frame_of(&profile, 0), &count);
    char all[TEXT_SIZE];
    usp_format(all, sizeof all, "%s %s %s %s %s/%s %zu %s=%s %s %s; %s", name_of(&profile, 0),
               usp_profile_text(&profile, profile.threads.items[0].name), profile.event,
               profile.noun, profile.columns.items[1].type, profile.columns.items[1].unit, count,
               usp_profile_text(&profile, label->key), usp_profile_text(&profile, label->value),
               name_of(&profile, 1), profile.modules.items[0].path,
               profile.quality.remarks.items[0]);
    assert_string_equal(
        all, "game worker misses hit lines/count 1 state=waiting toy+0x1 /absent/toy; a remark");
    assert_non_null(strstr(profile.quality.problems.items[0], "/absent/toy"));
    usp_profile_deinit(&profile);
}

static void the_hottest_go_by_own_weight_and_recursion_counts_once(void **state) {
    (void)state;
    world *w = start(USP_DETAIL_LINES, USP_NAME_LATE);
    add(w, "1222", 10);
    add(w, "1223", 30);
    add(w, "1", 2);
    add(w, "43", 5);
    const usp_profile *profile = view(w);
    usp_table table;
    require(usp_table_init(&table, profile, profile->main_column, &(usp_row_choice){0}));
    static const struct {
        const char *name;
        uint64_t self, total;
    } rows[] = {{"toy+0x3", 35, 35}, {"toy+0x2", 10, 40}, {"toy+0x1", 2, 42}};
    assert_int_equal(table.whole, 47);
    assert_int_equal(table.printed_count, USP_COUNT_OF(rows));
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        const usp_row *hot = &table.rows.items[i];
        assert_string_equal(usp_profile_text(profile, profile->functions.items[hot->function].name),
                            rows[i].name);
        assert_int_equal(hot->self, rows[i].self);
        assert_int_equal(hot->total, rows[i].total);
    }
    usp_table_deinit(&table);
    finish(w);
}

static void advice_on_a_cut_stack_fits_the_source(void **state) {
    (void)state;
    static const struct {
        usp_stack_end end;
        usp_stack_supply supply;
        bool is_recorded_by_perf;
        const char *advice;
    } rows[] = {
        {USP_END_STACK_EXHAUSTED, USP_STACK_COPY_IS_SHORT, false, "larger stack copy"},
        {USP_END_STACK_EXHAUSTED, USP_STACK_COPY_IS_LARGEST, false, "--wall"},
        {USP_END_STACK_EXHAUSTED, USP_STACKS_ARE_WHOLE, false, NULL},
        {USP_END_NO_BINARY, USP_STACKS_ARE_WHOLE, false, "--symbols"},
        {USP_END_OF_CHAIN, USP_STACK_COPY_IS_SHORT, true, "--call-graph dwarf"},
        {USP_END_OF_CHAIN, USP_STACK_COPY_IS_SHORT, false, NULL},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        world *w = start(USP_DETAIL_NAMES, USP_NAME_LATE);
        w->account.stack_supply = rows[i].supply;
        w->account.is_recorded_by_perf = rows[i].is_recorded_by_perf;
        add(w, "1", 1);
        w->end = rows[i].end;
        add(w, "1", 1);
        add(w, "2", 1);
        usp_summary summary;
        require(usp_summary_init(&summary, view(w), &(usp_row_choice){0}));
        const usp_summary_reason *reason = &summary.reasons[0];
        assert_true(summary.complete_samples == 1 && summary.reason_count == 1);
        assert_true(reason->end == rows[i].end && reason->samples == 2);
        assert_string_equal(reason->modules[0], "toy");
        if (rows[i].advice ? !reason->advice || !strstr(reason->advice, rows[i].advice)
                           : reason->advice != NULL)
            fail_msg("row %zu has the advice: %s", i, reason->advice ? reason->advice : "none");
        usp_summary_deinit(&summary);
        finish(w);
    }
}

static void findings_come_only_where_much_is_at_stake(void **state) {
    (void)state;
    static const struct {
        uint64_t samples;
        usp_profile_quality quality;
        const char *finding;
    } rows[] = {
        {100, {.lost_samples = 0}, NULL},
        {0, {.lost_samples = 0}, "Nothing ran for long enough"},
        {0, {.lost_samples = 1234}, "1,234 more were lost"},
        {100, {.samples_in_unnamed_jit_code = 10}, NULL},
        {100, {.samples_in_unnamed_jit_code = 11}, "11 pass through generated code"},
        {100, {.cpu_ns = 200000, .sampled_cpu_ns = 100000}, "50% of the CPU time"},
        {100, {.cpu_ns = 105000, .sampled_cpu_ns = 100000}, NULL},
        {2, {.cpu_ns = 4000, .sampled_cpu_ns = 2000}, NULL},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        usp_profile profile;
        require(usp_profile_init(&profile, NULL, USP_DETAIL_NAMES) &&
                usp_profile_add_column(&profile, (usp_profile_column){"samples", "count", false}));
        profile.interval_ns = INTERVAL;
        profile.sample_count = rows[i].samples;
        profile.quality = rows[i].quality;
        usp_summary summary;
        require(usp_summary_init(&summary, &profile, &(usp_row_choice){0}));
        if (summary.finding_count != (rows[i].finding != NULL) ||
            (rows[i].finding && !usp_starts_with(summary.findings[0], rows[i].finding)))
            fail_msg("row %zu has %zu findings, or another one", i, summary.finding_count);
        usp_summary_deinit(&summary);
        usp_profile_deinit(&profile);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_trusts_unchanged_entries_only_under_the_same_root),
        cmocka_unit_test(a_thinned_timeline_is_bounded_and_keeps_its_shares),
        cmocka_unit_test(every_naming_time_gives_the_same_profile),
        cmocka_unit_test(viewing_keeps_the_samples_and_taking_and_resetting_drop_them),
        cmocka_unit_test(a_stack_that_stays_is_one_run_which_can_be_cut),
        cmocka_unit_test(samples_of_one_weight_go_by_their_number),
        cmocka_unit_test(a_taken_profile_outlives_its_source),
        cmocka_unit_test(the_hottest_go_by_own_weight_and_recursion_counts_once),
        cmocka_unit_test(advice_on_a_cut_stack_fits_the_source),
        cmocka_unit_test(findings_come_only_where_much_is_at_stake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
