#include "profile/profiler.h"

#include "module/context.h"
#include "profile/sample_walker.h"

struct usp_profiler {
    const usp_allocator *allocator;
    usp_aggregator *aggregator;
    const usp_measure *measure; /* whose samples are kept; NULL before the first sample */
    uint64_t kept_samples, all_samples;
    usp_sample_walker walker;
};

usp_status usp_profiler_create(usp_context *context, const usp_profile_options *options,
                               usp_profiler **profiler, usp_error *err) {
    usp_profiler *created = usp_alloc(context->allocator, 1, sizeof *created);
    *profiler = NULL;
    if (!created)
        return usp_fail_memory(err);
    created->allocator = context->allocator;
    usp_status status = usp_sample_walker_init(&created->walker, context, err);
    if (status == USP_OK)
        status = usp_aggregator_create(context, options, &created->aggregator, err);
    if (status == USP_OK)
        *profiler = created;
    else
        usp_profiler_destroy(created);
    return status;
}

void usp_profiler_destroy(usp_profiler *profiler) {
    if (!profiler)
        return;
    usp_aggregator_destroy(profiler->aggregator);
    usp_sample_walker_deinit(&profiler->walker);
    usp_free(profiler->allocator, profiler);
}

/* Which measures have samples shows only as those arrive, so a measure of a lower rank can still
 * displace the one that was being kept. */
static usp_status choose_measure(usp_profiler *profiler, const usp_sample *samples, size_t count,
                                 usp_error *err) {
    const usp_measure *earlier = profiler->measure;
    for (size_t i = 0; i < count; i++) {
        profiler->all_samples += samples[i].count;
        if (!profiler->measure || samples[i].measure->rank < profiler->measure->rank)
            profiler->measure = samples[i].measure;
    }
    if (!earlier || earlier == profiler->measure)
        return USP_OK;
    profiler->kept_samples = 0;
    return usp_aggregator_reset(profiler->aggregator, err);
}

static usp_status consume(void *state, usp_sample *samples, size_t count, usp_error *err) {
    usp_profiler *profiler = state;
    USP_TRY(choose_measure(profiler, samples, count, err));
    usp_thread_state *states[USP_SAMPLE_BATCH];
    size_t state_count = 0;
    for (size_t i = 0; i < count; i++)
        if (samples[i].measure == profiler->measure && !samples[i].is_walked)
            states[state_count++] = &samples[i].state;
    if (state_count > 0)
        USP_TRY(usp_sample_walker_start(&profiler->walker, states, state_count, err));

    for (usp_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->measure != profiler->measure)
            continue;
        if (!sample->is_walked && !usp_sample_walker_next(&profiler->walker, &sample->state,
                                                          sample->time, &sample->stack))
            return usp_fail_memory(err);
        profiler->kept_samples += sample->count;
        USP_TRY(usp_aggregator_add(profiler->aggregator, sample, &sample->stack, err));
    }
    return USP_OK;
}

static void settle(void *state) {
    usp_aggregator_settle(((usp_profiler *)state)->aggregator);
}

static bool expect(void *state, const usp_stack *stack) {
    return usp_aggregator_expect(((usp_profiler *)state)->aggregator, stack);
}

usp_sample_sink usp_profiler_sink(usp_profiler *profiler) {
    return (usp_sample_sink){
        .consume = consume, .settle = settle, .expect = expect, .state = profiler};
}

usp_status usp_profiler_take(usp_profiler *profiler, const usp_account *account,
                             usp_profile *profile, usp_error *err) {
    USP_TRY(usp_aggregator_take(profiler->aggregator, account, profile, err));
    profile->quality.other_event_samples =
        account->other_event_samples + profiler->all_samples - profiler->kept_samples;
    profiler->all_samples = profiler->kept_samples = 0;
    return USP_OK;
}
