#include "profile/viewing.h"

#include "base/text.h"
#include "profile/combiner.h"
#include "profile/endings.h"
#include "profile/filter.h"

enum { LIST_SIZE = 256 };

static bool has_range(const usp_view *view) {
    return view->since.origin != USP_TIME_IS_OPEN || view->until.origin != USP_TIME_IS_OPEN;
}

static bool has_filters(const usp_view *view) {
    return view->focus.count || view->ignore.count || view->threads.count || view->state ||
           has_range(view);
}

usp_profile_detail usp_view_detail(const usp_view *view) {
    if (has_range(view))
        return USP_DETAIL_TIMELINE;
    return view->threads.count ? USP_DETAIL_LINES : USP_DETAIL_NAMES;
}

static usp_status fail_column(const char *wanted, const usp_profile_column *columns, size_t count,
                              usp_error *err) {
    char list[LIST_SIZE] = "";
    for (size_t i = 0; i < count; i++) {
        const char *name = columns[i].type;
        for (size_t j = 0; j < USP_COUNT_OF(usp_memory_measures); j++)
            if (strcmp(name, usp_memory_measures[j].bytes_column) == 0)
                name = usp_memory_measures[j].name;
        size_t used = strlen(list);
        usp_format(list + used, sizeof list - used, "%s%s", i ? ", " : "", name);
    }
    usp_fail(err, USP_E_ARG, "give one of those to --value");
    usp_error_add_subject(err, "the profile has no column '%s', only %s", wanted, list);
    return USP_E_ARG;
}

static usp_status check_column(const usp_view *view, const usp_profile_column *columns,
                               size_t count, usp_error *err) {
    if (view->value && usp_find_column(columns, count, view->value) == USP_NO_COLUMN)
        return fail_column(view->value, columns, count, err);
    return USP_OK;
}

static usp_status fail_times(usp_status status, usp_error *err) {
    return usp_fail(err, status,
                    "the profile does not tell when its samples were taken, which --since and "
                    "--until need; perf's recordings and the pages of CPU or wall-clock time do");
}

static usp_status fail_states(usp_status status, usp_error *err) {
    return usp_fail(err, status,
                    "the profile does not tell running from waiting, which --state needs; 'unspool "
                    "record --wall' does, and keeps that in .pb.gz and .html");
}

usp_status usp_view_check(const usp_view *view, const usp_measure *measure, usp_error *err) {
    usp_profile_column columns[USP_MAX_COLUMNS] = {0};
    bool counts_waiting = false;
    for (size_t i = 0; i < measure->column_count; i++) {
        const usp_column *column = &measure->columns[i];
        columns[i] = (usp_profile_column){.type = column->type, .unit = column->unit};
        counts_waiting |= usp_column_goes_by_clock(&columns[i]);
    }
    if (has_range(view) && !measure->has_times)
        return fail_times(USP_E_ARG, err);
    if (view->state && !counts_waiting)
        return fail_states(USP_E_ARG, err);
    return check_column(view, columns, measure->column_count, err);
}

/* The timeline's weights are in the main column, so each stack's are scaled to the new one. */
static bool choose_column(usp_profile *profile, size_t column) {
    bool is_number = column == 0 && usp_profile_counts_samples(profile);
    if (column != profile->main_column && profile->timeline.count && !is_number) {
        const usp_call_tree *tree = &profile->tree;
        uint64_t *weights = usp_alloc(tree->allocator, tree->nodes.count, sizeof *weights);
        if (!weights)
            return false;
        usp_timed_sample *timeline = profile->timeline.items;
        for (size_t i = 0; i < profile->timeline.count; i++)
            weights[timeline[i].node] += timeline[i].weight;
        for (size_t i = 0; i < profile->timeline.count; i++) {
            const uint64_t *values = usp_call_tree_values(tree, timeline[i].node);
            timeline[i].weight =
                values ? usp_scale(values[column], timeline[i].weight, weights[timeline[i].node])
                       : 0;
        }
        usp_free(tree->allocator, weights);
    }
    profile->main_column = column;
    return true;
}

/* The frames, threads and names of dropped stacks would otherwise still be written. */
static usp_status drop_what_is_unused(usp_profile *profile, usp_error *err) {
    usp_profile copy;
    bool has_memory = usp_profile_init(&copy, profile->tree.allocator, USP_DETAIL_LINES);
    usp_combiner combiner;
    usp_combiner_init(&combiner, &copy, true);
    usp_status status =
        has_memory ? usp_combiner_add(&combiner, profile, err) : usp_fail_memory(err);
    if (status == USP_OK)
        status = usp_combiner_finish(&combiner, err);
    usp_combiner_deinit(&combiner);
    usp_profile_deinit(status == USP_OK ? profile : &copy);
    if (status == USP_OK)
        *profile = copy;
    return status;
}

/* Entries that stand for different numbers of samples are as much evidence as a smaller number of
 * equal samples: Kish's effective sample size. Returns how many samples the profile counts beyond
 * that size. */
static uint64_t count_estimated_samples(const usp_profile *profile) {
    double sum = 0;
    double squares = 0;
    bool is_thinned = false;
    for (size_t i = 0; i < profile->timeline.count; i++) {
        const usp_timed_sample *entry = &profile->timeline.items[i];
        double count = (double)usp_timed_count(entry);
        sum += count;
        squares += count * count / (double)(1 + entry->repeats);
        is_thinned |= entry->left_out > 0;
    }
    return is_thinned ? usp_max((uint64_t)((double)profile->sample_count * (1 - sum / squares)), 1)
                      : 0;
}

static usp_status filter_and_count(const usp_view *view, usp_profile *profile, usp_error *err) {
    uint64_t samples = profile->sample_count;
    uint64_t first_column = usp_profile_whole(profile, 0);
    uint64_t weight = usp_profile_whole(profile, profile->main_column);
    USP_TRY(usp_filter_stacks(view, profile, err));
    /* The first column may hold weights, so a number of samples is found in proportion to it. */
    profile->sample_count = usp_scale(samples, usp_profile_whole(profile, 0), first_column);
    profile->quality.estimated_samples =
        has_range(view)
            ? count_estimated_samples(profile)
            : usp_scale(profile->quality.estimated_samples, profile->sample_count, samples);
    if (!usp_profile_count_endings(profile))
        return usp_fail_memory(err);
    /* The copy also sorts the timeline, in which a run that was cut now starts later. */
    if (profile->detail != USP_DETAIL_NAMES)
        USP_TRY(drop_what_is_unused(profile, err));
    profile->quality.is_filtered = profile->quality.lacks_stacks = true;
    profile->quality.unfiltered_samples = samples;
    profile->quality.unfiltered_weight = weight;
    return USP_OK;
}

usp_status usp_view_apply(const usp_view *view, usp_profile *profile, usp_error *err) {
    bool is_empty = profile->tree.nodes.count == 0;
    USP_TRY(check_column(view, profile->columns.items, profile->columns.count, err));
    if (has_range(view) && !is_empty && profile->timeline.count == 0)
        return fail_times(USP_E_MISSING, err);
    if (view->state && !is_empty && !usp_profile_has_state(profile, USP_STATE_RUNNING) &&
        !usp_profile_has_state(profile, USP_STATE_WAITING))
        return fail_states(USP_E_MISSING, err);
    if (view->value && !choose_column(profile, usp_profile_find_column(profile, view->value)))
        return usp_fail_memory(err);
    return has_filters(view) ? filter_and_count(view, profile, err) : USP_OK;
}
