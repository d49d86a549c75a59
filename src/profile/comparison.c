#include "profile/comparison.h"

#include "base/sorted.h"
#include "base/text.h"
#include "profile/frame_matching.h"
#include "profile/function_sums.h"
#include "profile/measures.h"
#include "profile/noise.h"

/* A stack's variance can be too large for a column. The column therefore holds the stack's fraction
 * of its side's whole variance, multiplied by this number. */
#define WHOLE_VARIANCE 0x1p52

/* Shares add up to 1, so what one function gains, others lose. Of two changes that are this close,
 * the growth is more likely the cause, and comes first. */
#define WEIGHT_OF_A_FALL 0.9

#define MOST_GIB_OF_NAMES 1

enum { COLUMN_COUNT = 2 * USP_SIDE_COUNT, MOST_BYTES_OF_NAMES = MOST_GIB_OF_NAMES << 30 };

static size_t variance_column(usp_side side) {
    return USP_SIDE_COUNT + side;
}

static bool add_columns(usp_profile *joint, const usp_profile *after, size_t column) {
    usp_profile_column weight = after->columns.items[column];
    usp_profile_column variance = {.type = "variance", .unit = "count"};
    weight.counts_calls = false;
    joint->main_column = USP_AFTER;
    joint->event = after->event;
    joint->noun = after->noun;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (!usp_profile_add_column(joint, i < USP_SIDE_COUNT ? weight : variance))
            return false;
    return usp_profile_keep_words(joint, &joint->event) &&
           usp_profile_keep_words(joint, &joint->noun);
}

static void describe_side(usp_comparison *comparison, usp_side side, const usp_profile *profile,
                          const usp_sampling *sampling) {
    const usp_call_tree *tree = &profile->tree;
    comparison->wholes[side] = usp_profile_whole(profile, sampling->column);
    if (sampling->samples_column != USP_NO_COLUMN)
        comparison->sample_counts[side] = usp_profile_whole(profile, sampling->samples_column);
    comparison->is_estimate[side] = profile->quality.estimated_samples > 0;
    if (sampling->bytes_column == USP_NO_COLUMN)
        comparison->guessed_sample_weights[side] = (uint64_t)sampling->sample_weight;
    for (size_t i = 0; i < tree->values.count; i += tree->column_count)
        comparison->variances[side] += usp_sampling_variance(sampling, &tree->values.items[i]);
}

static bool add_stacks(usp_comparison *comparison, usp_side side, const usp_profile *profile,
                       size_t column, const uint32_t *frames) {
    usp_sampling sampling;
    if (!usp_find_sampling(profile, column, &sampling))
        return false;
    describe_side(comparison, side, profile, &sampling);
    const usp_call_tree *tree = &profile->tree;
    usp_call_tree *joint = &comparison->profile.tree;
    double scale =
        comparison->variances[side] > 0 ? WHOLE_VARIANCE / comparison->variances[side] : 0;
    uint32_t *nodes = usp_alloc(tree->allocator, tree->nodes.count, sizeof *nodes);
    bool has_memory = nodes != NULL;
    for (uint32_t i = 0; has_memory && i < tree->nodes.count; i++) {
        const usp_call_node *node = &tree->nodes.items[i];
        const uint64_t *theirs = usp_call_tree_values(tree, i);
        nodes[i] = node->parent == USP_NO_NODE ? USP_NO_NODE : nodes[node->parent];
        has_memory = usp_call_tree_descend(joint, &nodes[i], frames[node->frame]);
        if (!has_memory || !theirs || theirs[column] == 0)
            continue;
        uint64_t values[COLUMN_COUNT] = {0};
        values[side] = theirs[column];
        values[variance_column(side)] =
            (uint64_t)(usp_sampling_variance(&sampling, theirs) * scale);
        has_memory = usp_call_tree_add(joint, nodes[i], values);
    }
    usp_free(tree->allocator, nodes);
    return has_memory;
}

static bool join(usp_comparison *comparison, const usp_profile *const profiles[USP_SIDE_COUNT],
                 const size_t columns[USP_SIDE_COUNT]) {
    const usp_allocator *allocator = comparison->profile.tree.allocator;
    uint32_t *const frames[USP_SIDE_COUNT] = {
        usp_alloc(allocator, profiles[USP_BEFORE]->frames.count, sizeof(uint32_t)),
        usp_alloc(allocator, profiles[USP_AFTER]->frames.count, sizeof(uint32_t))};
    bool has_memory = frames[USP_BEFORE] && frames[USP_AFTER] &&
                      add_columns(&comparison->profile, profiles[USP_AFTER], columns[USP_AFTER]) &&
                      usp_match_frames(profiles, &comparison->profile, frames);
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++) {
        has_memory =
            has_memory && add_stacks(comparison, side, profiles[side], columns[side], frames[side]);
        usp_free(allocator, frames[side]);
    }
    return has_memory;
}

static usp_share share_of(const usp_comparison *comparison, usp_side side, const uint64_t *values) {
    double variance = comparison->variances[side];
    return (usp_share){(double)values[side],
                       (double)values[variance_column(side)] / WHOLE_VARIANCE * variance,
                       (double)comparison->wholes[side], variance};
}

bool usp_comparison_is_beyond_chance(const usp_comparison *comparison, const uint64_t *values) {
    usp_share before = share_of(comparison, USP_BEFORE, values);
    usp_share after = share_of(comparison, USP_AFTER, values);
    return usp_shares_differ(&before, &after, comparison->sum_of_shares);
}

static void gather(const usp_function_sums sums[COLUMN_COUNT], uint32_t function,
                   const usp_row_choice *choice, uint64_t values[COLUMN_COUNT]) {
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        values[i] = usp_function_sum_of(&sums[i], function, choice);
}

static void add_up_shares(usp_comparison *comparison, const usp_function_sums sums[COLUMN_COUNT],
                          const usp_row_choice *choice) {
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        for (uint32_t function = 0; function < comparison->profile.functions.count; function++)
            comparison->sum_of_shares +=
                (double)usp_function_sum_of(&sums[side], function, choice) /
                (double)comparison->wholes[side] / 2;
}

/* A rank packs three keys, of which the first counts most: whether chance explains the change, its
 * size, and the size of the change in the function's self time. With callees counted, a function's
 * callers change as much as it does, and the third key puts them after it. */
static uint64_t rank_of(const usp_comparison *comparison, const usp_change *change) {
    double difference = usp_change_in_points(change) / 100;
    double size = difference > 0 ? difference : -difference * WEIGHT_OF_A_FALL;
    double own = (double)change->self[USP_AFTER] / (double)comparison->wholes[USP_AFTER] -
                 (double)change->self[USP_BEFORE] / (double)comparison->wholes[USP_BEFORE];
    return (uint64_t)!change->is_beyond_chance << 63 | (uint64_t)((1 - size) * 0x1p40) << 20 |
           (uint64_t)((1 - (own > 0 ? own : -own)) * 0x1p19);
}

static bool list_changes(usp_comparison *comparison, const usp_function_sums sums[COLUMN_COUNT],
                         const usp_row_choice *choice) {
    const usp_allocator *allocator = comparison->profile.tree.allocator;
    for (uint32_t function = 0; function < comparison->profile.functions.count; function++) {
        uint64_t values[COLUMN_COUNT];
        gather(sums, function, choice, values);
        usp_change change = {.function = function,
                             .is_beyond_chance =
                                 usp_comparison_is_beyond_chance(comparison, values)};
        for (usp_side side = 0; side < USP_SIDE_COUNT; side++) {
            change.self[side] = sums[side].functions[function].self;
            change.total[side] = sums[side].functions[function].total;
            change.shares[side] = (double)values[side] / (double)comparison->wholes[side];
        }
        change.rank = rank_of(comparison, &change);
        comparison->changed_count += change.is_beyond_chance;
        if ((change.total[USP_BEFORE] || change.total[USP_AFTER]) &&
            !usp_vector_push(allocator, &comparison->changes, change))
            return false;
    }
    comparison->printed_count =
        (size_t)usp_min(comparison->changed_count, choice->top ? choice->top : SIZE_MAX);
    return usp_vector_sort(allocator, &comparison->changes);
}

static bool judge(usp_comparison *comparison, const usp_row_choice *choice) {
    usp_function_sums sums[COLUMN_COUNT];
    bool has_memory = true;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        has_memory &= usp_function_sums_init(&sums[i], &comparison->profile, i, NULL, choice);
    if (has_memory)
        add_up_shares(comparison, sums, choice);
    has_memory = has_memory && list_changes(comparison, sums, choice);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        usp_function_sums_deinit(&sums[i]);
    return has_memory;
}

static usp_status refuse_units(const usp_profile *const profiles[USP_SIDE_COUNT],
                               const char *const names[USP_SIDE_COUNT], usp_error *err) {
    char before[USP_MEASURE_TEXT_SIZE];
    char after[USP_MEASURE_TEXT_SIZE];
    usp_fail(err, USP_E_UNSUPPORTED,
             "profiles of different units cannot be compared; record both in the same way");
    usp_error_add_subject(err, "%s counts %s, and %s counts %s", names[USP_BEFORE],
                          usp_describe_measure(profiles[USP_BEFORE], before), names[USP_AFTER],
                          usp_describe_measure(profiles[USP_AFTER], after));
    return USP_E_UNSUPPORTED;
}

/* One profile may go by its number of samples, and the other by their weights. */
static bool choose_columns(const usp_profile *const profiles[USP_SIDE_COUNT],
                           size_t columns[USP_SIDE_COUNT]) {
    const usp_profile *leader =
        profiles[usp_profile_goes_by_number(profiles[USP_BEFORE]) ? USP_AFTER : USP_BEFORE];
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        columns[side] =
            usp_find_same_column(profiles[side], &leader->columns.items[leader->main_column]);
    return usp_profiles_measure_alike(profiles[USP_BEFORE], profiles[USP_AFTER]) &&
           columns[USP_BEFORE] != USP_NO_COLUMN && columns[USP_AFTER] != USP_NO_COLUMN;
}

/* Matching reads the names of every frame, and a small file can give many frames one huge name. */
static uint64_t count_bytes_of_names(const usp_profile *profile) {
    const usp_bytes *texts = profile->text.entries.items;
    uint64_t size = 0;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const usp_profile_function *function =
            &profile->functions.items[profile->frames.items[i].function];
        size += texts[function->name].size + texts[function->module_name].size;
    }
    return size;
}

static usp_status check_side(const usp_profile *profile, size_t column, usp_error *err) {
    if (count_bytes_of_names(profile) > MOST_BYTES_OF_NAMES)
        return usp_fail(
            err, USP_E_LIMIT,
            "the names of its frames add up to more than " USP_DIGITS_OF(MOST_GIB_OF_NAMES) " GiB");
    if (usp_profile_whole(profile, column))
        return USP_OK;
    usp_fail(err, USP_E_MISSING,
             profile->quality.is_filtered
                 ? "the filters keep none, so there are no shares to compare"
                 : "the profile has none, so there are no shares to compare");
    usp_error_add_subject(err, "%s", profile->columns.items[column].type);
    return USP_E_MISSING;
}

usp_status usp_comparison_init(usp_comparison *comparison,
                               const usp_profile *const profiles[USP_SIDE_COUNT],
                               const char *const names[USP_SIDE_COUNT],
                               const usp_row_choice *choice, usp_error *err) {
    *comparison = (usp_comparison){.names = {names[USP_BEFORE], names[USP_AFTER]}};
    if (!usp_profile_init(&comparison->profile, profiles[USP_AFTER]->tree.allocator,
                          USP_DETAIL_LINES))
        return usp_fail_memory(err);
    size_t columns[USP_SIDE_COUNT];
    if (!choose_columns(profiles, columns))
        return refuse_units(profiles, names, err);
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++) {
        usp_status status = check_side(profiles[side], columns[side], err);
        if (status != USP_OK) {
            usp_error_add_subject(err, "%s", names[side]);
            return status;
        }
    }
    return join(comparison, profiles, columns) && judge(comparison, choice) ? USP_OK
                                                                            : usp_fail_memory(err);
}

void usp_comparison_deinit(usp_comparison *comparison) {
    usp_vector_deinit(comparison->profile.tree.allocator, &comparison->changes);
    usp_profile_deinit(&comparison->profile);
}

/* Time in Linux's task switches and interrupts depends on what else the machine is doing, and
 * varies by several points between two runs of one program. */
static bool depends_on_other_programs(const usp_profile *profile, uint32_t function) {
    static const char *const prefixes[] = {"finish_task_switch", "irqentry_",
                                           "asm_sysvec_",        "sysvec_",
                                           "__do_softirq",       "handle_softirqs"};
    const char *name = usp_profile_text(profile, profile->functions.items[function].name);
    for (size_t i = 0; i < USP_COUNT_OF(prefixes); i++)
        if (usp_starts_with(name, prefixes[i]))
            return true;
    return false;
}

const usp_change *usp_comparison_largest_growth(const usp_comparison *comparison,
                                                bool is_beyond_chance) {
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const usp_change *change = &comparison->changes.items[i];
        if (change->is_beyond_chance == is_beyond_chance && usp_change_in_points(change) > 0 &&
            !depends_on_other_programs(&comparison->profile, change->function))
            return change;
    }
    return NULL;
}
