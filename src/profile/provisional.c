#include "profile/provisional.h"

#include "module/search.h"

enum {
    /* Each part repeats the common callers of its samples, so parts should not be too many. */
    SHORTEST_PART_NS = 100 * 1000 * 1000,
    LEAST_NEW_NODES = 128,
    LARGE_PART_NODES = 16000,
};

struct usp_provisional_profile {
    const usp_allocator *allocator;
    usp_background *background;
    usp_idle_time *idle;
    usp_tally *filling;   /* the next part */
    usp_tally *deferred;  /* the samples that wait for the end */
    usp_tally *last_used; /* of those two, the one that has the previous sample */
    size_t known_nodes;   /* of the caller's tally, when the last part was handed over */
    uint64_t next_part_time;
    uint64_t interval_ns; /* of the samples */

    /* While the job is pending, the fields from here on are the background's. */
    usp_job job;
    usp_tally *part;
    usp_merger *merger;
    bool has_failed;
};

usp_provisional_profile *usp_provisional_profile_create(usp_merger *merger,
                                                        usp_background *background,
                                                        usp_idle_time *idle) {
    const usp_allocator *allocator = merger->profile.tree.allocator;
    usp_profile_detail detail = merger->profile.detail;
    usp_provisional_profile *created = usp_alloc(allocator, 1, sizeof *created);
    if (!created) {
        usp_merger_destroy(merger);
        return NULL;
    }
    *created = (usp_provisional_profile){
        .allocator = allocator,
        .background = background,
        .idle = idle,
        .filling = usp_tally_create(allocator, detail),
        .deferred = usp_tally_create(allocator, detail),
        .next_part_time = usp_monotonic_ns() + SHORTEST_PART_NS,
        .part = usp_tally_create(allocator, detail),
        .merger = merger,
    };
    merger->maker.namer.is_provisional = true;
    if (created->filling && created->deferred && created->part)
        return created;
    usp_provisional_profile_destroy(created);
    return NULL;
}

void usp_provisional_profile_destroy(usp_provisional_profile *provisional) {
    if (!provisional)
        return;
    usp_tally_destroy(provisional->filling);
    usp_tally_destroy(provisional->deferred);
    usp_tally_destroy(provisional->part);
    usp_merger_destroy(provisional->merger);
    usp_free(provisional->allocator, provisional);
}

/* A part whose turn has not come by the end stays for usp_provisional_profile_confirm. */
static void merge_part(void *argument) {
    usp_provisional_profile *provisional = argument;
    if (!usp_idle_time_await(provisional->idle))
        return;
    usp_search_be_provisional(true);
    provisional->has_failed =
        provisional->has_failed ||
        usp_merger_add(provisional->merger, provisional->part, NULL) != USP_OK;
    usp_search_be_provisional(false);
    usp_tally_clear(provisional->part);
}

/* A program that repeats itself has nothing new to name, and its part just goes on filling. */
static void hand_over_if_due(usp_provisional_profile *provisional, const usp_tally *all) {
    usp_tally *filled = provisional->filling;
    if ((all->tree.nodes.count < provisional->known_nodes + LEAST_NEW_NODES &&
         filled->tree.nodes.count < LARGE_PART_NODES) ||
        usp_monotonic_ns() < provisional->next_part_time ||
        usp_background_is_pending(provisional->background, &provisional->job))
        return;
    provisional->filling = provisional->part;
    provisional->part = filled;
    provisional->known_nodes = all->tree.nodes.count;
    provisional->next_part_time = usp_monotonic_ns() + SHORTEST_PART_NS;
    usp_background_add(provisional->background, &provisional->job, merge_part, provisional);
}

static bool must_wait_for_end(const usp_stack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        const usp_entry *entry = &stack->entries[i];
        if (entry->kind == USP_OWNER_JIT ||
            (entry->kind == USP_OWNER_KERNEL &&
             !usp_kernel_code_has_lasting_name(entry->owner.kernel, entry->place)))
            return true;
    }
    return false;
}

bool usp_provisional_profile_add(usp_provisional_profile *provisional, const usp_tally *all,
                                 const usp_sample *sample, const usp_stack *stack) {
    usp_tally *tally = must_wait_for_end(stack) ? provisional->deferred : provisional->filling;
    usp_stack ours = *stack;
    if (tally != provisional->last_used)
        ours.unchanged_count = 0;
    provisional->last_used = tally;
    provisional->interval_ns = sample->measure->interval_ns;
    if (!usp_tally_add(tally, sample, &ours))
        return false;
    hand_over_if_due(provisional, all);
    return true;
}

/* Makes the final search for each module's files. `namer` keeps the results, so no server is asked
 * twice if the samples have to be named afresh. */
static usp_status takes_over_all_copies(usp_namer *namer, const usp_namer *provisional,
                                        bool *takes_all, usp_error *err) {
    *takes_all = true;
    for (size_t i = 0; *takes_all && i < provisional->modules.count; i++) {
        usp_module *module = NULL;
        USP_TRY(usp_namer_consult(namer, provisional->modules.items[i].given, &module, err));
        *takes_all = module == provisional->modules.items[i].fresh;
    }
    return USP_OK;
}

/* A wait that went on from one part into the next is still one run of the timeline. */
static bool join_runs(usp_profile *profile, uint64_t interval_ns) {
    usp_timeline *timeline = &profile->timeline;
    if (timeline->count == 0)
        return true;
    /* For each node, 1 + the index of its latest run. */
    size_t *latest = usp_alloc(profile->tree.allocator, profile->tree.nodes.count, sizeof *latest);
    if (!latest)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        usp_timed_sample next = timeline->items[i];
        size_t *run = &latest[next.node];
        if (*run && usp_extend_run(&timeline->items[*run - 1], &next, interval_ns))
            continue;
        timeline->items[count++] = next;
        *run = count;
    }
    timeline->count = count;
    usp_free(profile->tree.allocator, latest);
    return true;
}

usp_status usp_provisional_profile_confirm(usp_provisional_profile *provisional,
                                           usp_merger **merger, bool *is_confirmed,
                                           usp_error *err) {
    usp_merger *ours = provisional->merger;
    *is_confirmed = false;
    if (provisional->has_failed || ours->profile.tree.nodes.count == 0)
        return USP_OK;
    USP_TRY(takes_over_all_copies(&(*merger)->maker.namer, &ours->maker.namer, is_confirmed, err));
    if (!*is_confirmed)
        return USP_OK;
    ours->maker.namer.is_provisional = false;
    provisional->merger = *merger;
    *merger = ours;
    USP_TRY(usp_merger_add(ours, provisional->part, err));
    USP_TRY(usp_merger_add(ours, provisional->filling, err));
    USP_TRY(usp_merger_add(ours, provisional->deferred, err));
    return join_runs(&ours->profile, provisional->interval_ns) ? USP_OK : usp_fail_memory(err);
}
