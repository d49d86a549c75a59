/* Creates contexts, with the places as their locator. */
#include "module/context.h"

#include "base/options.h"
#include "base/text.h"
#include "locate/cache.h"
#include "locate/environment.h"
#include "locate/locator.h"

typedef struct context_with_places {
    usp_context context;
    usp_places places;
} context_with_places;

static usp_status init_disk_cache(context_with_places *whole, const usp_context_options *options,
                                  usp_error *err) {
    char usual[USP_PATH_SIZE];
    const char *folder = options->disk_cache_folder;
    if (options->disk_cache_size == 0 ||
        (!folder && !usp_cache_usual_path(&whole->places, ".indexes", usual)))
        return USP_OK;
    usp_disk_cache *cache = &whole->context.disk_cache;
    cache->size_limit = options->disk_cache_size;
    cache->folder = usp_copy_string(whole->context.allocator, folder ? folder : usual);
    return cache->folder ? USP_OK : usp_fail_memory(err);
}

usp_status usp_context_create(const usp_context_options *options, usp_context **context,
                              usp_error *err) {
    *context = NULL;
    usp_context_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    USP_TRY(usp_options_check_flags(chosen.flags, USP_CONTEXT_READ_FILES, err));
    context_with_places *whole = usp_alloc(chosen.allocator, 1, sizeof *whole);
    if (!whole)
        return usp_fail_memory(err);

    usp_context *created = &whole->context;
    if (chosen.allocator) {
        created->callers_allocator = *chosen.allocator;
        created->allocator = &created->callers_allocator;
    }
    usp_file_cache_init(&created->files, created->allocator, chosen.flags & USP_CONTEXT_READ_FILES);
    usp_module_registry_init(&created->registry, created->allocator);
    created->registry.budget = chosen.module_budget;
    created->locator = (usp_locator){usp_places_find, usp_places_propose, &whole->places};
    usp_status status = usp_places_init(&whole->places, created, &chosen, err);
    if (status == USP_OK)
        status = init_disk_cache(whole, &chosen, err);
    if (status == USP_OK)
        *context = created;
    else
        usp_context_destroy(created);
    return status;
}

void usp_context_destroy(usp_context *context) {
    if (!context)
        return;
    usp_module_registry_deinit(&context->registry);
    usp_places_deinit(context->locator.state);
    usp_file_cache_deinit(&context->files);
    usp_free(context->allocator, context->disk_cache.folder);
    usp_allocator allocator = context->callers_allocator;
    usp_free(context->allocator ? &allocator : NULL, context);
}

usp_status usp_context_add_symbols(usp_context *context, const char *place, usp_error *err) {
    return usp_places_add(context->locator.state, place, err);
}

usp_status usp_context_add_symbols_from_environment(usp_context *context, usp_error *err) {
    return usp_places_add_environment(context->locator.state, err);
}
