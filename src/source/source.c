#include "source/source.h"

#include "module/context.h"
#include "source/process/processes.h"

usp_status usp_source_create(const usp_source_kind *kind, const usp_source_options *options,
                             usp_source **source, usp_error *err) {
    *source = NULL;
    const usp_allocator *allocator = options->context->allocator;
    usp_source *created = usp_alloc(allocator, 1, kind->size);
    if (!created)
        return usp_fail_memory(err);
    *created = (usp_source){.kind = kind, .options = *options, .account.text.allocator = allocator};
    usp_status status = kind->start(created, err);
    if (created->processes && created->processes->frames != USP_FRAMES_NATIVE)
        created->account.language_access = USP_LANGUAGES_ARE_READ;
    if (status == USP_OK)
        *source = created;
    else
        usp_source_destroy(created);
    return status;
}

void usp_source_destroy(usp_source *source) {
    if (!source)
        return;
    const usp_allocator *allocator = usp_source_allocator(source);
    source->kind->deinit(source);
    usp_account_deinit(&source->account);
    usp_free(allocator, source);
}

usp_status usp_source_stop(usp_source *source, usp_error *err) {
    USP_TRY(source->kind->stop(source, err));
    if (source->account.start_time)
        source->account.end_time = usp_monotonic_ns();
    return source->account.is_out_of_memory ? usp_fail_memory(err) : USP_OK;
}

usp_status usp_source_end_period(usp_source *source, usp_account *ended, usp_error *err) {
    usp_status status = source->kind->end_period(source, err);
    *ended = source->account;
    source->account = (usp_account){.measure = ended->measure,
                                    .language_access = ended->language_access,
                                    .text.allocator = ended->text.allocator};
    usp_account_start_now(&source->account);
    ended->end_time = source->account.start_time;
    return status == USP_OK && ended->is_out_of_memory ? usp_fail_memory(err) : status;
}

usp_status usp_source_drain(usp_source *source, usp_error *err) {
    for (bool has_ended = false; !has_ended;)
        USP_TRY(usp_source_poll(source, &has_ended, err));
    return usp_source_stop(source, err);
}
