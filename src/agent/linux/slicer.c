#include "agent/linux/slicer.h"

#include "module/context.h"

enum { LARGE_SLICE_NODES = 100 * 1000, FULL_SLICE_NODES = 4 * LARGE_SLICE_NODES };

void usp_slice_destroy(usp_slice *slice) {
    if (!slice)
        return;
    usp_aggregator_destroy(slice->aggregator);
    usp_interner_deinit(&slice->text);
    usp_account_deinit(&slice->account);
    usp_free(NULL, slice);
}

static usp_status create_slice(const usp_agent_options *options, usp_slice **slice,
                               usp_error *err) {
    usp_profile_options kept = {USP_DETAIL_LINES, options->with_inlines, USP_NAME_LATE};
    *slice = usp_alloc(NULL, 1, sizeof **slice);
    if (!*slice)
        return usp_fail_memory(err);
    usp_interner_init(&(*slice)->text, NULL);
    usp_status status =
        usp_aggregator_create(options->source.context, &kept, &(*slice)->aggregator, err);
    if (status != USP_OK) {
        usp_slice_destroy(*slice);
        *slice = NULL;
    }
    return status;
}

usp_status usp_slicer_init(usp_slicer *slicer, const usp_agent_options *options, usp_error *err) {
    slicer->options = options;
    USP_TRY(usp_sample_walker_init(&slicer->walker, options->source.context, err));
    return create_slice(options, &slicer->open, err);
}

void usp_slicer_deinit(usp_slicer *slicer) {
    usp_slice_destroy(slicer->open);
    usp_sample_walker_deinit(&slicer->walker);
    usp_vector_deinit(NULL, &slicer->labels);
}

/* Points `*text`, unless it is NULL, at the slice's own copy. False when memory runs out. */
static bool keep_text(usp_slice *slice, const char **text) {
    uint32_t number = 0;
    if (*text && !usp_interner_add_string(&slice->text, *text, &number))
        return false;
    *text = *text ? usp_interner_get(&slice->text, number) : NULL;
    return true;
}

static bool has_label(const usp_agent_options *options, const char *key) {
    for (size_t i = 0; i < options->label_count; i++)
        if (strcmp(options->labels[i].key, key) == 0)
            return true;
    return false;
}

/* The user's labels take the place of any of the source's that have the same keys. */
static bool keep_labels(usp_slicer *slicer, usp_sample *sample) {
    const usp_agent_options *options = slicer->options;
    slicer->labels.count = 0;
    if (!usp_vector_append(NULL, &slicer->labels, options->labels, options->label_count))
        return false;
    for (size_t i = 0; i < sample->label_count; i++) {
        usp_label label = sample->labels[i];
        if (!has_label(options, label.key) && !(keep_text(slicer->open, &label.value) &&
                                                usp_vector_push(NULL, &slicer->labels, label)))
            return false;
    }
    uint32_t number = 0;
    sample->label_count = slicer->labels.count;
    if (sample->label_count > 0 &&
        !usp_interner_add(&slicer->open->text, slicer->labels.items,
                          sample->label_count * sizeof(usp_label), &number))
        return false;
    sample->labels = sample->label_count ? usp_interner_get(&slicer->open->text, number) : NULL;
    return true;
}

static usp_status walk(usp_slicer *slicer, usp_sample *sample, usp_error *err) {
    usp_thread_state *state = &sample->state;
    USP_TRY(usp_sample_walker_start(&slicer->walker, &state, 1, err));
    if (!usp_sample_walker_next(&slicer->walker, state, sample->time, &sample->stack))
        return usp_fail_memory(err);
    /* The last stack that was counted need not be the last that was walked. */
    sample->stack.unchanged_count = 0;
    return USP_OK;
}

static usp_status add(usp_slicer *slicer, usp_sample *sample, usp_error *err) {
    usp_slice *slice = slicer->open;
    if (usp_aggregator_count_unnamed(slice->aggregator) >= FULL_SLICE_NODES) {
        slicer->dropped_samples += sample->count;
        return USP_OK;
    }
    if (!sample->is_walked)
        USP_TRY(walk(slicer, sample, err));
    if (!keep_text(slice, &sample->process_name) || !keep_text(slice, &sample->thread_name) ||
        !keep_labels(slicer, sample))
        return usp_fail_memory(err);
    return usp_aggregator_add(slice->aggregator, sample, &sample->stack, err);
}

static usp_status consume(void *slicer, usp_sample *samples, size_t count, usp_error *err) {
    for (size_t i = 0; i < count; i++)
        USP_TRY(add(slicer, &samples[i], err));
    return USP_OK;
}

usp_sample_sink usp_slicer_sink(usp_slicer *slicer) {
    return (usp_sample_sink){.consume = consume, .state = slicer};
}

bool usp_slicer_is_large(const usp_slicer *slicer) {
    return usp_aggregator_count_unnamed(slicer->open->aggregator) >= LARGE_SLICE_NODES;
}

usp_status usp_slicer_cut(usp_slicer *slicer, usp_source *source, usp_slice **slice,
                          usp_error *err) {
    usp_slice *next = NULL;
    *slice = NULL;
    USP_TRY(create_slice(slicer->options, &next, err));
    usp_status status = usp_source_end_period(source, &slicer->open->account, err);
    slicer->open->account.lost_samples += slicer->dropped_samples;
    slicer->dropped_samples = 0;
    *slice = slicer->open;
    slicer->open = next;
    return status;
}
