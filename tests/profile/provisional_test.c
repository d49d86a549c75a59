/* A profile that is named in parts equals one that is named at the end, or is not used. */
#include "profile/provisional.h"

#include "base/text.h"
#include "module/module.h"
#include "support/unit.h"

#include <unistd.h>

enum {
    DEPTH = 6,
    PLACES = 4,
    SAMPLES_IN_A_PART = 300,
    INTERVAL = 1000,
    LONGER_THAN_A_PART_MS = 110
};

static const usp_measure ticks = {.columns = {{"samples", "count", false}},
                                  .column_count = 1,
                                  .interval_ns = INTERVAL,
                                  .has_times = true};

typedef struct world {
    char folder[USP_PATH_SIZE], binary[USP_PATH_SIZE];
    usp_context *context;
    usp_module *module;
    usp_background background;
    usp_idle_time idle;
    usp_tally *all;
    usp_provisional_profile *provisional;
    uint64_t time;
} world;

static usp_merger *create_merger(const world *w) {
    usp_merger *merger = NULL;
    require(usp_merger_create(w->context, USP_DETAIL_TIMES, true, &merger, NULL) == USP_OK);
    require(
        usp_profile_add_column(&merger->profile, (usp_profile_column){"samples", "count", false}));
    return merger;
}

static void add(world *w, uint32_t tid, uint64_t places) {
    usp_entry entries[DEPTH];
    for (size_t i = 0; i < DEPTH; i++, places /= PLACES)
        entries[i] = (usp_entry){{w->module}, places % PLACES, USP_OWNER_MODULE, USP_METHOD_TABLE};
    usp_stack stack = {.entries = entries, .count = DEPTH, .end = USP_END_ROOT};
    usp_sample sample = {.measure = &ticks,
                         .process_name = "game",
                         .tid = tid,
                         .time = w->time,
                         .count = 1,
                         .values = {1}};
    require(usp_tally_add(w->all, &sample, &stack));
    require(usp_provisional_profile_add(w->provisional, w->all, &sample, &stack));
}

/* One thread is all over the place, and the other stays in one stack. */
static void add_part(world *w) {
    for (size_t i = 0; i < SAMPLES_IN_A_PART; i++, w->time += INTERVAL) {
        add(w, 1, usp_hash_u64(w->time) >> 32);
        add(w, 2, 0);
    }
}

/* The module's binary is missing while the first part is named. */
static int record(void **state) {
    world *w = *state = calloc(1, sizeof *w);
    require(w && usp_format(w->folder, sizeof w->folder, "/tmp/unspool-XXXXXX") &&
            mkdtemp(w->folder));
    require(usp_format(w->binary, sizeof w->binary, "%s/toy", w->folder));
    require(usp_context_create(NULL, &w->context, NULL) == USP_OK);
    require(usp_module_declare(w->context, &(usp_module_spec){.path = w->binary}, &w->module,
                               NULL) == USP_OK);
    usp_background_init(&w->background, true);
    usp_idle_time_init(&w->idle);
    w->idle.next_check_time = UINT64_MAX; /* so that a busy machine makes no difference */
    w->all = usp_tally_create(NULL, USP_DETAIL_TIMES);
    w->provisional = usp_provisional_profile_create(create_merger(w), &w->background, &w->idle);
    require(w->all && w->provisional);
    add_part(w);
    usp_sleep_ms(LONGER_THAN_A_PART_MS);
    add_part(w);
    usp_background_await_all(&w->background);
    return 0;
}

static int finish(void **state) {
    world *w = *state;
    usp_background_deinit(&w->background);
    usp_provisional_profile_destroy(w->provisional);
    usp_tally_destroy(w->all);
    usp_idle_time_deinit(&w->idle);
    usp_module_release(w->module);
    usp_context_destroy(w->context);
    unlink(w->binary);
    rmdir(w->folder);
    free(w);
    return 0;
}

static void assert_same_stack(const usp_profile *a, uint32_t in_a, const usp_profile *b,
                              uint32_t in_b) {
    assert_int_equal(usp_call_tree_values(&a->tree, in_a)[0],
                     usp_call_tree_values(&b->tree, in_b)[0]);
    for (size_t i = 0; i <= DEPTH; i++) {
        assert_string_equal(
            usp_profile_text(a, usp_profile_name_of(a, usp_profile_frame_of(a, in_a))),
            usp_profile_text(b, usp_profile_name_of(b, usp_profile_frame_of(b, in_b))));
        in_a = a->tree.nodes.items[in_a].parent;
        in_b = b->tree.nodes.items[in_b].parent;
    }
}

static void it_has_the_stacks_and_runs_of_late_naming(void **state) {
    world *w = *state;
    usp_merger *early = create_merger(w);
    usp_merger *late = create_merger(w);
    bool is_confirmed = false;
    require(usp_provisional_profile_confirm(w->provisional, &early, &is_confirmed, NULL) == USP_OK);
    require(is_confirmed && usp_merger_add(late, w->all, NULL) == USP_OK);
    const usp_profile *ours = &early->profile;
    const usp_profile *theirs = &late->profile;
    assert_int_equal(ours->sample_count, 4 * SAMPLES_IN_A_PART);
    assert_int_equal(ours->tree.nodes.count, theirs->tree.nodes.count);
    require(ours->timeline.count == theirs->timeline.count);
    for (size_t i = 0; i < ours->timeline.count; i++) {
        const usp_timed_sample *our = &ours->timeline.items[i];
        const usp_timed_sample *their = &theirs->timeline.items[i];
        require(our->time == their->time && our->repeats == their->repeats);
        assert_same_stack(ours, our->node, theirs, their->node);
    }
    usp_merger_destroy(early);
    usp_merger_destroy(late);
}

static void it_is_not_used_once_a_missing_file_has_come(void **state) {
    world *w = *state;
    require(symlink("/proc/self/exe", w->binary) == 0);
    usp_merger *merger = create_merger(w);
    bool is_confirmed = true;
    require(usp_provisional_profile_confirm(w->provisional, &merger, &is_confirmed, NULL) ==
            USP_OK);
    assert_false(is_confirmed);
    require(usp_merger_add(merger, w->all, NULL) == USP_OK);
    assert_int_equal(merger->profile.sample_count, 4 * SAMPLES_IN_A_PART);
    assert_true(merger->profile.modules.items[0].has_binary);
    usp_merger_destroy(merger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(it_has_the_stacks_and_runs_of_late_naming, record, finish),
        cmocka_unit_test_setup_teardown(it_is_not_used_once_a_missing_file_has_come, record,
                                        finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
