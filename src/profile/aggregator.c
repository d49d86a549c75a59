#include "profile/aggregator.h"

#include "base/sorted.h"
#include "module/context.h"
#include "os/workers.h"
#include "profile/naming_queue.h"

enum { EARLY_NODES = 32000, EARLY_NODES_FOR_NAMES = 16000, LATE_NODES = 2 << 20 };

/* What the samples since the last fresh start have in common. */
typedef struct overview {
    const usp_measure *measure; /* NULL before the first sample */
    bool has_samples;           /* other than corrections */
    uint64_t first_time, last_time;
    uint64_t first_weight; /* of one sample */
    bool has_uneven_weights;
} overview;

struct usp_aggregator {
    usp_context *context;
    usp_profile_options options;
    overview seen;
    usp_tally *tally;
    usp_naming_queue naming;
};

usp_status usp_aggregator_create(usp_context *context, const usp_profile_options *options,
                                 usp_aggregator **aggregator, usp_error *err) {
    usp_aggregator *created = usp_alloc(context->allocator, 1, sizeof *created);
    *aggregator = NULL;
    if (!created)
        return usp_fail_memory(err);
    created->context = context;
    created->options = *options;
    bool wants_thread = options->naming_time == USP_NAME_LATE_AND_APART ||
                        (options->naming_time == USP_NAME_EARLY && usp_worker_count() > 1);
    usp_naming_queue_init(&created->naming, context, options->detail, options->with_inlines,
                          wants_thread, options->naming_time == USP_NAME_LATE_AND_APART);
    created->tally = usp_tally_create(context->allocator, options->detail);
    usp_status status = created->tally ? usp_aggregator_reset(created, err) : usp_fail_memory(err);
    if (status == USP_OK)
        *aggregator = created;
    else
        usp_aggregator_destroy(created);
    return status;
}

void usp_aggregator_destroy(usp_aggregator *aggregator) {
    if (!aggregator)
        return;
    usp_naming_queue_deinit(&aggregator->naming);
    usp_tally_destroy(aggregator->tally);
    usp_free(aggregator->context->allocator, aggregator);
}

usp_status usp_aggregator_reset(usp_aggregator *aggregator, usp_error *err) {
    aggregator->seen = (overview){0};
    usp_tally_clear(aggregator->tally);
    return usp_naming_queue_reset(&aggregator->naming, err);
}

size_t usp_aggregator_count_unnamed(const usp_aggregator *aggregator) {
    return aggregator->tally->tree.nodes.count;
}

bool usp_aggregator_expect(usp_aggregator *aggregator, const usp_stack *stack) {
    return usp_naming_queue_expect(&aggregator->naming, stack);
}

void usp_aggregator_settle(usp_aggregator *aggregator) {
    usp_background_await_all(&aggregator->naming.background);
}

static bool has_jit_code(const usp_tally *tally) {
    for (size_t i = 0; i < tally->keys.owners.count; i++)
        if (tally->keys.owners.items[i].entry.kind == USP_OWNER_JIT)
            return true;
    return false;
}

/* A JIT's names depend on how far the recording has been read. They would differ from run to run if
 * reading went on during the naming, so this thread names such a tally itself. */
static usp_status name_full_tally(usp_aggregator *aggregator, usp_error *err) {
    bool is_early = aggregator->options.naming_time == USP_NAME_EARLY;
    if (is_early && has_jit_code(aggregator->tally))
        return usp_naming_queue_name_now(&aggregator->naming, aggregator->tally, err);
    return usp_naming_queue_add(&aggregator->naming, &aggregator->tally,
                                is_early ? USP_MAX_QUEUED_TALLIES : 1, err);
}

static bool adopt_measure(usp_aggregator *aggregator, const usp_measure *measure) {
    aggregator->seen.measure = measure;
    for (size_t i = 0; i < measure->column_count; i++) {
        const usp_column *column = &measure->columns[i];
        if (!usp_profile_add_column(
                &aggregator->naming.merger->profile,
                (usp_profile_column){column->type, column->unit, column->counts_calls}))
            return false;
    }
    return true;
}

static void note_sample(overview *seen, const usp_sample *sample) {
    if (sample->count == 0)
        return;
    uint64_t weight = sample->values[sample->measure->main_column];
    uint64_t last_time = sample->time + (sample->count - 1) * sample->measure->interval_ns;
    if (!seen->has_samples) {
        seen->has_samples = true;
        seen->first_time = sample->time;
        seen->first_weight = weight / sample->count;
    }
    seen->first_time = usp_min(seen->first_time, sample->time);
    seen->last_time = usp_max(seen->last_time, last_time);
    seen->has_uneven_weights |= weight != seen->first_weight * sample->count;
}

/* Smaller tallies keep the peak of memory level, and without lines they cost little more time. */
static size_t most_nodes(const usp_profile_options *options) {
    if (options->naming_time != USP_NAME_EARLY)
        return LATE_NODES;
    bool has_only_names = options->detail == USP_DETAIL_NAMES && !options->with_inlines;
    return has_only_names ? EARLY_NODES_FOR_NAMES : EARLY_NODES;
}

usp_status usp_aggregator_add(usp_aggregator *aggregator, const usp_sample *sample,
                              const usp_stack *stack, usp_error *err) {
    if ((!aggregator->seen.measure && !adopt_measure(aggregator, sample->measure)) ||
        !usp_tally_add(aggregator->tally, sample, stack))
        return usp_fail_memory(err);
    note_sample(&aggregator->seen, sample);
    usp_naming_time time = aggregator->options.naming_time;
    if (time != USP_NAME_LATE &&
        !usp_naming_queue_prepare(&aggregator->naming, aggregator->tally, sample, stack))
        return usp_fail_memory(err);
    return usp_tally_is_full(aggregator->tally, most_nodes(&aggregator->options))
               ? name_full_tally(aggregator, err)
               : USP_OK;
}

/* Where all samples weigh the same, their number is the main column, being easier to read. */
static bool describe_measure(usp_profile *profile, const overview *seen) {
    const usp_measure *measure = seen->measure;
    bool goes_by_number = usp_profile_counts_samples(profile) && !seen->has_uneven_weights &&
                          !measure->is_always_weighed;
    profile->main_column = goes_by_number ? 0 : measure->main_column;
    profile->interval_ns = measure->interval_ns;
    profile->quality.excludes_kernel = measure->excludes_kernel;
    profile->event = measure->event;
    profile->noun = measure->noun;
    for (size_t i = 0; i < measure->column_count; i++) {
        profile->columns.items[i].type = measure->columns[i].type;
        if (!usp_profile_keep_words(profile, &profile->columns.items[i].type))
            return false;
    }
    return usp_profile_keep_words(profile, &profile->event) &&
           usp_profile_keep_words(profile, &profile->noun);
}

static void describe_time(usp_profile *profile, const overview *seen, const usp_account *account) {
    bool knows_span = account->end_time > account->start_time;
    profile->start_time = knows_span ? account->start_time : seen->first_time;
    if (seen->has_samples && seen->measure->has_times)
        profile->start_time = usp_min(profile->start_time, seen->first_time);
    profile->duration_ns = (knows_span ? account->end_time : seen->last_time) - profile->start_time;
    if (account->clock_to_calendar_ns)
        profile->start_calendar_ns = profile->start_time + account->clock_to_calendar_ns;
}

static bool remark_on_languages(usp_merger *merger, usp_language_access access) {
    const usp_namer *namer = &merger->maker.namer;
    for (size_t i = 0; i < namer->modules.count; i++) {
        char text[USP_LANGUAGE_REMARK_SIZE];
        if (usp_explain_unread_language(namer->modules.items[i].fresh, access, text) &&
            !usp_profile_add_line(&merger->profile, &merger->profile.quality.remarks, text))
            return false;
    }
    return true;
}

static usp_status describe_quality(usp_merger *merger, const usp_account *account, usp_error *err) {
    usp_profile_quality *quality = &merger->profile.quality;
    quality->lost_samples = account->lost_samples;
    quality->torn_reads = account->torn_reads;
    quality->cpu_ns = account->cpu_ns;
    quality->sampled_cpu_ns = account->sampled_cpu_ns;
    quality->is_recorded_by_perf = account->is_recorded_by_perf;
    quality->may_copy_more_stack = account->stack_supply == USP_STACK_COPY_IS_SHORT;
    quality->has_largest_stack_copy = account->stack_supply == USP_STACK_COPY_IS_LARGEST;
    quality->lacks_kernel_names = merger->maker.namer.lacks_kernel_names;
    for (size_t i = 0; i < account->remarks.count; i++)
        if (!usp_profile_add_line(&merger->profile, &quality->remarks, account->remarks.items[i]))
            return usp_fail_memory(err);
    for (size_t i = 0; i < account->troubled_modules.count; i++) {
        usp_module *consulted = NULL;
        USP_TRY(usp_namer_consult(&merger->maker.namer, account->troubled_modules.items[i],
                                  &consulted, err));
    }
    bool has_memory = remark_on_languages(merger, account->language_access) &&
                      usp_frame_maker_list_problems(&merger->maker);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

usp_status usp_aggregator_view(usp_aggregator *aggregator, const usp_account *account,
                               usp_profile **profile, usp_error *err) {
    *profile = NULL;
    if (!aggregator->seen.measure && !adopt_measure(aggregator, account->measure))
        return usp_fail_memory(err);
    USP_TRY(usp_naming_queue_name_now(&aggregator->naming, aggregator->tally, err));
    usp_profile *ours = &aggregator->naming.merger->profile;
    if (!describe_measure(ours, &aggregator->seen) ||
        !usp_vector_sort(ours->tree.allocator, &ours->timeline))
        return usp_fail_memory(err);
    describe_time(ours, &aggregator->seen, account);
    USP_TRY(describe_quality(aggregator->naming.merger, account, err));
    *profile = ours;
    return USP_OK;
}

usp_status usp_aggregator_take(usp_aggregator *aggregator, const usp_account *account,
                               usp_profile *profile, usp_error *err) {
    usp_profile *ours = NULL;
    USP_TRY(usp_aggregator_view(aggregator, account, &ours, err));
    *profile = *ours;
    *ours = (usp_profile){0};
    usp_status status = usp_aggregator_reset(aggregator, err);
    if (status != USP_OK)
        usp_profile_deinit(profile);
    return status;
}
