#include "source/wasm/sampler.h"

#include "base/error.h"
#include "os/thread.h"
#include "source/wasm/linux/instance.h"

enum {
    MAX_INSTANCES = 1024,
    /* In nanoseconds. A new instance waits only briefly, so the first is looked for eagerly. */
    EAGER_SEARCH_PERIOD = 2 * 1000 * 1000,
    SEARCH_PERIOD = 25 * 1000 * 1000,
    SWEEP_AFTER = 500 * 1000 * 1000,
};

struct usp_guest_sampler {
    usp_guest_sampler_options options;
    usp_mailbox_finder finder;
    USP_VECTOR(usp_guest_instance *) instances;
    usp_guest_sampler_counts counts;
    uint64_t next_search;
    uint64_t active_at; /* when a guest last showed signs of life */
};

usp_status usp_guest_sampler_create(const usp_allocator *allocator,
                                    const usp_guest_sampler_options *options,
                                    usp_guest_sampler **sampler, usp_error *err) {
    *sampler = usp_alloc(allocator, 1, sizeof **sampler);
    if (!*sampler)
        return usp_fail_memory(err);
    (*sampler)->options = *options;
    (*sampler)->active_at = usp_monotonic_ns();
    if (usp_mailbox_finder_init(&(*sampler)->finder, allocator, options->pid, options->mailbox))
        return USP_OK;
    usp_guest_sampler_destroy(*sampler);
    *sampler = NULL;
    return usp_fail_memory(err);
}

void usp_guest_sampler_destroy(usp_guest_sampler *sampler) {
    if (!sampler)
        return;
    const usp_allocator *allocator = sampler->finder.allocator;
    for (size_t i = 0; i < sampler->instances.count; i++)
        usp_guest_instance_destroy(sampler->instances.items[i]);
    usp_vector_deinit(allocator, &sampler->instances);
    usp_mailbox_finder_deinit(&sampler->finder);
    usp_free(allocator, sampler);
}

static bool adopt(usp_guest_sampler *sampler, usp_guest_location location) {
    const usp_allocator *allocator = sampler->finder.allocator;
    for (size_t i = 0; i < sampler->instances.count; i++) {
        usp_guest_location known = sampler->instances.items[i]->location;
        if (known.pid == location.pid && known.memory == location.memory)
            return true;
    }
    if (sampler->instances.count == MAX_INSTANCES)
        return true;
    if (!usp_vector_reserve(allocator, &sampler->instances, sampler->instances.count + 1))
        return false;
    usp_guest_instance *instance =
        usp_guest_instance_create(allocator, &sampler->options, location);
    if (instance) {
        sampler->instances.items[sampler->instances.count++] = instance;
        sampler->counts.instances++;
    }
    return instance != NULL;
}

/* An engine that moves a memory may leave the old copy in place, so silence starts a sweep too. */
static bool search(usp_guest_sampler *sampler, uint64_t now) {
    usp_mailbox_finder *finder = &sampler->finder;
    bool is_in_heap = finder->has_swept_one || sampler->counts.instances == 0;
    bool sweeps = is_in_heap && now - sampler->active_at >= SWEEP_AFTER;
    bool has_memory = usp_mailbox_finder_search(finder, sweeps);
    for (size_t i = 0; has_memory && i < finder->found.count; i++)
        has_memory = adopt(sampler, finder->found.items[i]);
    sampler->next_search =
        usp_monotonic_ns() + (sampler->counts.instances ? SEARCH_PERIOD : EAGER_SEARCH_PERIOD);
    return has_memory;
}

usp_status usp_guest_sampler_poll(usp_guest_sampler *sampler, uint64_t *wait_ns, usp_error *err) {
    uint64_t now = usp_monotonic_ns();
    bool is_any_asked = false;
    for (size_t i = 0; i < sampler->instances.count; i++)
        is_any_asked |= sampler->instances.items[i]->is_asked &&
                        now - sampler->instances.items[i]->asked_at < EAGER_SEARCH_PERIOD;
    bool is_overdue = now >= sampler->next_search + SEARCH_PERIOD;
    if (now >= sampler->next_search && (!is_any_asked || is_overdue) && !search(sampler, now))
        return usp_fail_memory(err);

    *wait_ns = sampler->next_search > now ? sampler->next_search - now : EAGER_SEARCH_PERIOD;
    for (size_t i = sampler->instances.count; i-- > 0;) {
        usp_guest_instance *instance = sampler->instances.items[i];
        USP_TRY(usp_guest_instance_poll(instance, wait_ns, err));
        sampler->counts.timeouts += instance->missed;
        instance->missed = 0;
        if (!instance->is_asked)
            sampler->active_at = usp_max(sampler->active_at, usp_min(instance->active_at, now));
        if (instance->is_gone) {
            usp_guest_instance_destroy(instance);
            sampler->instances.items[i] = sampler->instances.items[--sampler->instances.count];
        }
    }
    return USP_OK;
}

usp_guest_sampler_counts usp_guest_sampler_count(const usp_guest_sampler *sampler) {
    return sampler->counts;
}
