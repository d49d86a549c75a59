#include "profile/preparer.h"

#include "module/context.h"

enum { LARGEST_PREPARATION = 32 };

/* Entries that are named only so that the indexes which they need get built. */
typedef struct usp_preparation {
    usp_job job;
    usp_preparer *preparer;
    struct usp_preparation *newer;
    bool opens_owner; /* else it indexes parts of owners that earlier preparations open */
    size_t count;
    usp_entry entries[];
} preparation;

usp_status usp_preparer_init(usp_preparer *preparer, usp_context *context, uint32_t flags,
                             usp_background *background, bool is_live, usp_error *err) {
    const uint32_t names_only = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES;
    *preparer = (usp_preparer){.allocator = context->allocator,
                               .background = background,
                               .is_live = is_live,
                               .prepares_pages = flags != names_only,
                               .prepared_owners.allocator = context->allocator};
    usp_idle_time_init(&preparer->idle);
    USP_TRY(usp_namer_init(&preparer->namer, context, flags, err));
    preparer->namer.is_provisional = is_live;
    return USP_OK;
}

static void free_finished_preparations(usp_preparer *preparer) {
    while (preparer->oldest &&
           !usp_background_is_pending(preparer->background, &preparer->oldest->job)) {
        preparation *finished = preparer->oldest;
        preparer->oldest = finished->newer;
        usp_entries_release(finished->entries, finished->count);
        usp_free(preparer->allocator, finished);
    }
}

void usp_preparer_deinit(usp_preparer *preparer) {
    if (!preparer->background)
        return;
    usp_preparer_hurry(preparer);
    usp_background_await_all(preparer->background);
    free_finished_preparations(preparer);
    usp_map_deinit(&preparer->prepared_owners);
    usp_namer_deinit(&preparer->namer);
    usp_idle_time_deinit(&preparer->idle);
    *preparer = (usp_preparer){0};
}

static usp_status prepare(usp_preparer *preparer, const usp_entry *entry) {
    usp_naming unwanted;
    return usp_namer_name(&preparer->namer, entry, &unwanted, &preparer->error);
}

/* Once the work is urgent, the kernel is left to the thread that helps or names. */
static usp_status prepare_kernel_when_idle(usp_preparer *preparer, usp_kernel_code *kernel) {
    for (bool is_prepared = false; !is_prepared && usp_idle_time_await(&preparer->idle);)
        USP_TRY(usp_kernel_code_prepare(kernel, &is_prepared, &preparer->error));
    return USP_OK;
}

/* A file that is rewritten while it is copied must not cost the profile, since naming judges each
 * file afresh. */
static usp_status prepare_when_idle(usp_preparer *preparer, const usp_entry *entry) {
    if (entry->kind == USP_OWNER_KERNEL)
        return prepare_kernel_when_idle(preparer, entry->owner.kernel);
    usp_idle_time_await(&preparer->idle);
    usp_search_be_provisional(true);
    usp_status status = prepare(preparer, entry);
    usp_search_be_provisional(false);
    return status == USP_E_MEMORY ? status : USP_OK;
}

static void run_preparation(void *argument) {
    const preparation *p = argument;
    usp_preparer *preparer = p->preparer;
    for (size_t i = 0; i < p->count && preparer->status == USP_OK; i++)
        preparer->status =
            (preparer->is_live ? prepare_when_idle : prepare)(preparer, &p->entries[i]);
}

static bool add_preparation(usp_preparer *preparer, const usp_entry *entries, size_t count,
                            bool opens_owner) {
    free_finished_preparations(preparer);
    preparation *added = usp_alloc(preparer->allocator, 1, sizeof *added + count * sizeof *entries);
    if (!added)
        return false;
    added->preparer = preparer;
    added->opens_owner = opens_owner;
    added->count = count;
    memcpy(added->entries, entries, count * sizeof *entries);
    usp_entries_retain(entries, count);
    *(preparer->oldest ? &preparer->newest->newer : &preparer->oldest) = added;
    preparer->newest = added;
    usp_background_add(preparer->background, &added->job, run_preparation, added);
    return true;
}

/* The namer keeps a module alive, so no other takes its address. */
static bool prepare_owner(usp_preparer *preparer, const usp_entry *entry) {
    if (entry->kind != USP_OWNER_MODULE && entry->kind != USP_OWNER_KERNEL)
        return true;
    /* The kernel's symbols are relocated as they are read, so they wait until the recording has
     * said where its kernel lay. */
    if (entry->kind == USP_OWNER_KERNEL && !preparer->is_live && !entry->owner.kernel->anchor_name)
        return true;
    if (entry->kind == USP_OWNER_KERNEL && preparer->is_live)
        preparer->kernel = entry->owner.kernel;
    usp_map_value *times = usp_map_insert(&preparer->prepared_owners, (uintptr_t)entry->owner.any);
    return times && (times->number++ > 0 || add_preparation(preparer, entry, 1, true));
}

static bool prepare_pages(usp_preparer *preparer, const usp_entry_keys *keys) {
    usp_entry entries[LARGEST_PREPARATION];
    size_t count = 0;
    while (count < LARGEST_PREPARATION && preparer->seen_pages < keys->pages.count) {
        uint32_t key = keys->pages.items[preparer->seen_pages++].first_key;
        entries[count] = usp_entry_keys_resolve(keys, key);
        count += entries[count].kind == USP_OWNER_MODULE;
    }
    return count == 0 || add_preparation(preparer, entries, count, false);
}

/* Debug data is indexed one unit at a time, and an entry of each page of code reaches most units.
 * A running program may end at any moment, so its pages are not saved up. */
bool usp_preparer_follow(usp_preparer *preparer, const usp_entry_keys *keys) {
    while (preparer->seen_owners < keys->owners.count)
        if (!prepare_owner(preparer, &keys->owners.items[preparer->seen_owners++].entry))
            return false;
    size_t least_count = preparer->is_live ? 1 : LARGEST_PREPARATION;
    while (preparer->prepares_pages && preparer->seen_pages + least_count <= keys->pages.count)
        if (!prepare_pages(preparer, keys))
            return false;
    return true;
}

bool usp_preparer_expect(usp_preparer *preparer, const usp_stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        if (!prepare_owner(preparer, &stack->entries[i]))
            return false;
    return true;
}

/* Once tallies are being named, naming indexes the units itself. */
void usp_preparer_hurry(usp_preparer *preparer) {
    preparer->prepares_pages = false;
    preparer->seen_owners = preparer->seen_pages = 0;
    usp_idle_time_end(&preparer->idle);
}

usp_status usp_preparer_help(usp_preparer *preparer, usp_error *err) {
    for (preparation *p = preparer->oldest; p; p = p->newer)
        if (!p->opens_owner)
            usp_background_take_back(preparer->background, &p->job);
    for (bool is_prepared = !preparer->kernel; !is_prepared;)
        USP_TRY(usp_kernel_code_prepare(preparer->kernel, &is_prepared, err));
    return USP_OK;
}
