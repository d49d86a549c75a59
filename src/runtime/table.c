#include "runtime/table.h"

#include "base/text.h"

/* A module may hold several runtimes, which are then asked in this order. */
static const usp_runtime_kind *const kinds[] = {
    &usp_runtime_wine,         /* wine/ */
    &usp_runtime_hotspot,      /* hotspot/ */
    &usp_runtime_ntdll,        /* ntdll.c */
    &usp_runtime_go,           /* go/native.c */
    &usp_runtime_go_guest,     /* go/guest.c */
    &usp_runtime_python,       /* python/native.c */
    &usp_runtime_python_guest, /* python/guest.c */
    &usp_runtime_v8,           /* v8/ */
};

static bool add_runtime(usp_runtimes *runtimes, const usp_runtime_kind *kind, usp_module *module) {
    const usp_allocator *allocator = usp_module_allocator(module);
    usp_runtime runtime = {.kind = kind, .details = usp_alloc(allocator, 1, kind->details_size)};
    if (!runtime.details || !usp_vector_push(allocator, runtimes, runtime)) {
        usp_free(allocator, runtime.details);
        return false;
    }
    return !kind->open || kind->open(&runtimes->items[runtimes->count - 1], module);
}

static bool init_runtimes(void *runtimes, usp_module *module) {
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (kinds[i]->recognise(module) && !add_runtime(runtimes, kinds[i], module))
            return false;
    return true;
}

static void deinit_runtimes(void *index, const usp_allocator *allocator) {
    usp_runtimes *runtimes = index;
    for (size_t i = 0; i < runtimes->count; i++) {
        usp_runtime *runtime = &runtimes->items[i];
        if (runtime->kind->close)
            runtime->kind->close(runtime, allocator);
        usp_free(allocator, runtime->details);
    }
    usp_vector_deinit(allocator, runtimes);
}

const usp_runtimes *usp_module_runtimes(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_runtimes), init_runtimes, deinit_runtimes};
    return usp_module_index(module, &type);
}

const usp_runtime *usp_runtimes_find_guest(const usp_runtimes *runtimes) {
    for (size_t i = 0; i < runtimes->count; i++)
        if (runtimes->items[i].kind->walk_guest)
            return &runtimes->items[i];
    return NULL;
}

bool usp_is_named_like_language_library(const char *name) {
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (kinds[i]->language && usp_starts_with(name, kinds[i]->language->library_prefix))
            return true;
    return false;
}

usp_rule_sources usp_runtime_rule_sources(const usp_rule_query *query) {
    const usp_runtimes *runtimes = usp_module_runtimes(query->module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++)
        if (runtimes->items[i].kind->rule_sources)
            return runtimes->items[i].kind->rule_sources(&runtimes->items[i], query);
    return USP_FROM_TABLES_AND_CODE;
}

bool usp_runtime_amend_rule(const usp_rule_query *query, usp_found_rule *found) {
    const usp_runtimes *runtimes = usp_module_runtimes(query->module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++) {
        const usp_runtime *runtime = &runtimes->items[i];
        if (runtime->kind->amend_rule && !runtime->kind->amend_rule(runtime, query, found))
            return false;
    }
    return runtimes != NULL;
}

bool usp_runtime_symbols(usp_symbol_query *query) {
    const usp_runtimes *runtimes = usp_module_runtimes(query->module);
    for (size_t i = 0; runtimes && i < runtimes->count && query->symbols.count == 0; i++) {
        const usp_runtime *runtime = &runtimes->items[i];
        if (runtime->kind->name_offset && !runtime->kind->name_offset(runtime, query))
            return false;
    }
    return runtimes != NULL;
}

bool usp_runtime_serves_system_calls(usp_module *module) {
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++)
        if (runtimes->items[i].kind->serves_system_calls)
            return true;
    return false;
}

const usp_loader *usp_find_loader_of_mapping(usp_context *context,
                                             const usp_file_mapping *mapping) {
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (kinds[i]->loader && kinds[i]->loader->may_start_image(context, mapping))
            return kinds[i]->loader;
    return NULL;
}

const usp_loader *usp_find_loader_of_program(usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    for (size_t i = 0; binary && i < USP_COUNT_OF(kinds); i++)
        if (kinds[i]->loader && kinds[i]->loader->is_program(binary))
            return kinds[i]->loader;
    return NULL;
}
