/* Declares, retains and releases modules, through the registry of module/registry.h. */
#include "module/archive.h"
#include "module/archived_library.h"
#include "module/context.h"
#include "module/module_fields.h"
#include "module/staleness.h"

enum {
    LEAST_COST = 16 << 10, /* of a module and the records of its searches */
    /* Indexes are not measured. They are taken to be as large as the data that they index. */
    COST_PER_BYTE = 2,
};

void usp_module_registry_init(usp_module_registry *registry, const usp_allocator *allocator) {
    *registry = (usp_module_registry){.modules.allocator = allocator};
    usp_mutex_init(&registry->lock);
}

size_t usp_module_registry_count(usp_module_registry *registry) {
    usp_mutex_lock(&registry->lock);
    size_t count = registry->modules.count;
    usp_mutex_unlock(&registry->lock);
    return count;
}

static uint64_t cost_of(usp_module *module) {
    uint64_t cost =
        LEAST_COST + COST_PER_BYTE * (uint64_t)atomic_load(&module->size_of_other_files);
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++) {
        const usp_search *search = usp_module_finished_search(module, role);
        if (search && search->found)
            cost += COST_PER_BYTE * usp_binary_size_in_memory(search->found);
    }
    return cost;
}

static void add_to_unused(usp_module_registry *registry, usp_module *module) {
    module->older = registry->newest_unused;
    module->newer = NULL;
    *(module->older ? &module->older->newer : &registry->oldest_unused) = module;
    registry->newest_unused = module;
    registry->unused_cost += module->unused_cost;
}

static void remove_from_unused(usp_module_registry *registry, usp_module *module) {
    *(module->older ? &module->older->newer : &registry->oldest_unused) = module->newer;
    *(module->newer ? &module->newer->older : &registry->newest_unused) = module->older;
    registry->unused_cost -= module->unused_cost;
}

/* Later declarations no longer find the module. */
static void unlist(usp_module_registry *registry, usp_module *module) {
    if (module->key)
        usp_map_remove(&registry->modules, module->key);
    module->key = 0;
}

/* NULL once the unused modules fit the budget. */
static usp_module *take_oldest_over_budget(usp_module_registry *registry) {
    usp_mutex_lock(&registry->lock);
    usp_module *oldest = registry->unused_cost > registry->budget ? registry->oldest_unused : NULL;
    if (oldest) {
        remove_from_unused(registry, oldest);
        unlist(registry, oldest);
    }
    usp_mutex_unlock(&registry->lock);
    return oldest;
}

/* Modules are destroyed outside the lock, because an index may release other modules. */
static void keep_within_budget(usp_module_registry *registry) {
    for (usp_module *oldest; (oldest = take_oldest_over_budget(registry));)
        usp_module_destroy(oldest);
}

void usp_module_registry_deinit(usp_module_registry *registry) {
    registry->budget = 0;
    keep_within_budget(registry);
    usp_map_deinit(&registry->modules);
    usp_mutex_deinit(&registry->lock);
}

usp_module *usp_module_retain(usp_module *module) {
    if (module)
        module->references++;
    return module;
}

/* False if the module cannot be declared again, or would push all the others out by itself. */
static bool keep_unused(usp_module_registry *registry, usp_module *module) {
    module->unused_cost = cost_of(module);
    if (!module->key || module->unused_cost > registry->budget) {
        unlist(registry, module);
        return false;
    }
    add_to_unused(registry, module);
    return true;
}

/* Most releases leave other references, and threads should not queue for those. */
static bool release_unless_last(usp_module *module) {
    size_t count = atomic_load(&module->references);
    while (count > 1)
        if (atomic_compare_exchange_weak(&module->references, &count, count - 1))
            return true;
    return false;
}

void usp_module_release(usp_module *module) {
    if (!module || release_unless_last(module))
        return;
    usp_module_registry *registry = &module->context->registry;
    usp_mutex_lock(&registry->lock);
    bool is_unused = --module->references == 0;
    bool is_kept = is_unused && keep_unused(registry, module);
    usp_mutex_unlock(&registry->lock);
    if (is_kept)
        keep_within_budget(registry);
    else if (is_unused)
        usp_module_destroy(module);
}

/* The key is never 0. Specs with the same key are still compared. */
static uint64_t key_of(const usp_module_spec *spec) {
    const usp_identity *id = &spec->identity;
    uint64_t key = usp_hash_bytes(spec->path, strlen(spec->path));
    key = usp_hash_u64(key ^ usp_hash_bytes(id->guid, sizeof id->guid) ^ id->timestamp);
    key = usp_hash_u64(key ^ spec->origin.inode ^ (uint64_t)spec->origin.generation << 32);
    key = usp_hash_u64(key ^ spec->origin.device);
    key = usp_hash_u64(key ^ id->age ^ (uint64_t)id->image_size << 32);
    key = usp_hash_u64(key ^ spec->file_offset);
    key = usp_hash_u64(key ^ spec->reach.root_inode ^ (uint64_t)spec->reach.user << 32);
    key = usp_hash_u64(key ^ spec->reach.root_device);
    return usp_hash_u64(key ^ spec->cpu ^ (uint64_t)spec->needs_code << 8) | 1;
}

static bool is_same_spec(const usp_module_spec *a, const usp_module_spec *b) {
    return strcmp(a->path, b->path) == 0 && a->cpu == b->cpu && a->needs_code == b->needs_code &&
           a->file_offset == b->file_offset && a->origin.inode == b->origin.inode &&
           a->origin.device == b->origin.device && a->reach.user == b->reach.user &&
           a->reach.root_device == b->reach.root_device &&
           a->reach.root_inode == b->reach.root_inode &&
           usp_identity_compare(&a->identity, &b->identity) != USP_MATCH_DIFFERENT;
}

static usp_module *find_or_create(usp_context *context, const usp_module_spec *spec) {
    usp_module_registry *registry = &context->registry;
    uint64_t key = key_of(spec);
    usp_mutex_lock(&registry->lock);
    const usp_map_value *known = usp_map_find(&registry->modules, key);
    usp_module *module = known ? known->pointer : NULL;
    if (module && is_same_spec(&module->spec, spec)) {
        if (module->references++ == 0)
            remove_from_unused(registry, module);
    } else {
        module = usp_module_create(context, spec);
        usp_map_value *added = module && !known ? usp_map_insert(&registry->modules, key) : NULL;
        if (added) {
            added->pointer = module;
            module->key = key;
        }
    }
    usp_mutex_unlock(&registry->lock);
    return module;
}

void usp_module_retire(usp_module *module) {
    usp_module_registry *registry = &module->context->registry;
    usp_mutex_lock(&registry->lock);
    unlist(registry, module);
    usp_mutex_unlock(&registry->lock);
    usp_module_release(module);
}

/* Only a running process, whose spec has hints, can have mapped a file that changed in place since
 * the last declaration. A recording's thousands of mappings are spared the check. */
static usp_status declare(usp_context *context, const usp_module_spec *spec, usp_module **module,
                          usp_error *err) {
    *module = find_or_create(context, spec);
    if (*module &&
        (usp_module_has_expired_search(*module) || usp_module_has_met_shortage(*module) ||
         (spec->hint_count && usp_module_check_unchanged(*module, NULL) != USP_OK))) {
        usp_module_retire(*module);
        *module = find_or_create(context, spec);
    }
    if (!*module)
        return usp_fail_memory(err);
    if (spec->hint_count)
        usp_module_search_for_code(*module, spec);
    if (spec->own_root)
        usp_module_search_own_root(*module, spec);
    return USP_OK;
}

usp_status usp_module_declare(usp_context *context, const usp_module_spec *spec,
                              usp_module **module, usp_error *err) {
    usp_module_spec settled = *spec;
    settled.file_offset = 0; /* all mappings of one file are one module */
    usp_archived_library library;
    const char *hint = library.found_path;
    usp_file_request request = usp_module_spec_request(spec, USP_ROLE_CODE);
    if (usp_archive_find_library(context, &request, spec->file_offset, &library)) {
        settled.path = library.recorded_path;
        settled.file_offset = library.offset;
        settled.hints = &hint;
        settled.hint_count = 1;
        if (spec->debug_name && usp_may_be_archive(spec->debug_name))
            settled.debug_name = NULL;
    }
    return declare(context, &settled, module, err);
}
