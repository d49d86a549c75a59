/* The public calls that make an overview, and that read its groups. */
#include "module/context.h"
#include "triage/triage.h"

usp_status usp_overview_create(usp_context *context, const char *const *paths, size_t count,
                               usp_overview **overview, usp_error *err) {
    *overview = usp_alloc(context->allocator, 1, sizeof **overview);
    if (!*overview)
        return usp_fail_memory(err);
    usp_triage_options options = {.paths = paths, .path_count = count};
    usp_status status = usp_triage(context, &options, *overview, err);
    if (status != USP_OK) {
        usp_overview_destroy(*overview);
        *overview = NULL;
    }
    return status;
}

void usp_overview_destroy(usp_overview *overview) {
    if (!overview)
        return;
    const usp_allocator *allocator = overview->arena.allocator;
    usp_overview_deinit(overview);
    usp_free(allocator, overview);
}

const char *usp_overview_signature(const usp_overview *overview, size_t index) {
    return index < overview->groups.count ? overview->groups.items[index].signature : NULL;
}

const char *usp_overview_input(const usp_overview *overview, size_t group, size_t index) {
    const usp_group *found = group < overview->groups.count ? &overview->groups.items[group] : NULL;
    return found && index < found->inputs.count ? found->inputs.items[index] : NULL;
}

const char *usp_overview_warning(const usp_overview *overview, size_t index) {
    return index < overview->refused.count ? overview->refused.items[index].problem : NULL;
}
