/* Samples are first counted in a tree of locations, which is named and added to the profile
 * whenever it has grown large, and at the end. While the kernel is sampling, that is put off for as
 * long as can be: reading debug information would let the buffers overflow. */
#include "profile/profiler.h"

#include "base/sorted.h"
#include "module/context.h"
#include "profile/namer.h"
#include "profile/user_stack.h"

enum {
    /* More than a 64 KiB stack copy can hold. Not a power of two, which would make the walks'
     * arrays compete for the same cache lines. */
    MAX_FRAMES = 8200,

    MAX_UNNAMED_NODES = 24000,
    MAX_UNNAMED_NODES_WHILE_LIVE = 4 << 20,
    MAX_PAGES = USP_MAX_LOCATION_PAGES / 4, /* the rest is room for one more batch */
    CHAIN_ENTRY_SIZE = 8,
};

#define NO_EVENT SIZE_MAX

typedef struct trail_step {
    uint64_t address;
    uint32_t location, node;
} trail_step;

/* It has no padding, and is compared as bytes. */
typedef struct trail_owner {
    const char *process_name; /* NULL if there is no trail */
    const char *thread_name;
    uint32_t pid, tid;
    uint64_t generation;
} trail_owner;

/* The way that a sample took down the tree. The next one mostly starts the same way. */
typedef struct trail {
    trail_owner owner;
    uint32_t start;               /* the node above its functions */
    USP_VECTOR(trail_step) steps; /* outermost first */
} trail;

struct usp_profiler {
    const usp_allocator *allocator;
    usp_perf_session *session;
    const char *wanted_event;
    size_t event; /* whose samples are counted, or NO_EVENT */

    usp_walker *walker;
    usp_walk walks[USP_SAMPLE_BATCH];
    usp_frame *frames; /* MAX_FRAMES for each walk */

    size_t most_unnamed_nodes;
    usp_call_tree unnamed;
    trail trails[USP_SAMPLE_END_COUNT];
    uint64_t first_time;
    size_t named_times; /* later entries of the timeline refer to unnamed nodes */
    usp_map endings;    /* samples by region and end */
    usp_namer namer;
    usp_profile profile;
    usp_locations locations;
};

static usp_status descend(usp_profiler *profiler, uint32_t *node, uint32_t location,
                          usp_error *err) {
    return usp_call_tree_descend(&profiler->unnamed, node, location) ? USP_OK
                                                                     : usp_fail_memory(err);
}

/* Makes the trail for this end lead to the sample's thread. */
static bool start_trail(usp_profiler *profiler, const usp_sample *sample, unsigned end) {
    usp_profile *profile = &profiler->profile;
    const usp_process *process = sample->process;
    trail_owner owner = {process->name, NULL, process->pid, 0, process->space->table->generation};
    if (profile->detail != USP_DETAIL_NAMES) {
        owner.thread_name = sample->thread_name;
        owner.tid = sample->tid;
    }
    trail *t = &profiler->trails[end];
    if (memcmp(&t->owner, &owner, sizeof owner) == 0)
        return true;
    t->owner = owner;
    t->steps.count = 0;
    t->start = USP_NO_NODE;
    uint32_t frame = 0;
    return usp_profile_add_thread(profile, owner.pid, owner.tid, owner.process_name,
                                  owner.thread_name, &frame) &&
           usp_locations_descend_to_label(&profiler->locations, &profiler->unnamed, &t->start,
                                          frame) &&
           (end == USP_END_ROOT ||
            (usp_profile_add_mark(profile, usp_sample_end_name(end), &frame) &&
             usp_locations_descend_to_label(&profiler->locations, &profiler->unnamed, &t->start,
                                            frame)));
}

static bool find_location(usp_profiler *profiler, const usp_sample *sample, uint64_t address,
                          uint32_t *location) {
    usp_region unknown = {.kind = USP_REGION_UNKNOWN, .of.bits = 0};
    return sample->is_foreign
               ? usp_locations_in_region(&profiler->locations, unknown, address, location)
               : usp_locations_in_process(&profiler->locations, sample->process, address, location);
}

static usp_status follow_user_stack(usp_profiler *profiler, trail *t, const usp_sample *sample,
                                    const usp_walk *walk, usp_error *err) {
    if (!usp_vector_reserve(profiler->allocator, &t->steps, walk->frame_count))
        return usp_fail_memory(err);
    trail_step *steps = t->steps.items;
    size_t shared = 0;
    while (shared < usp_min(t->steps.count, walk->frame_count) &&
           steps[shared].address ==
               usp_frame_lookup_address(&walk->frames[walk->frame_count - 1 - shared]))
        shared++;
    for (t->steps.count = shared; t->steps.count < walk->frame_count; t->steps.count++) {
        size_t depth = t->steps.count;
        trail_step *step = &steps[depth];
        step->address = usp_frame_lookup_address(&walk->frames[walk->frame_count - 1 - depth]);
        step->node = depth ? steps[depth - 1].node : t->start;
        if (!find_location(profiler, sample, step->address, &step->location))
            return usp_fail_memory(err);
        USP_TRY(descend(profiler, &step->node, step->location, err));
    }
    return USP_OK;
}

static usp_status descend_in_kernel(usp_profiler *profiler, uint32_t *node, uint64_t address,
                                    usp_error *err) {
    uint32_t location = 0;
    if (!usp_locations_in_kernel(&profiler->locations, profiler->session->kernel.space, address,
                                 &location))
        return usp_fail_memory(err);
    return descend(profiler, node, location, err);
}

static usp_status descend_kernel_stack(usp_profiler *profiler, uint32_t *node,
                                       const usp_sample *sample, usp_error *err) {
    size_t count = sample->kernel_chain.size / CHAIN_ENTRY_SIZE;
    if (count == 0 && sample->is_in_kernel)
        return descend_in_kernel(profiler, node, sample->pc, err);
    for (size_t i = count; i-- > 0;) {
        uint64_t address = usp_load_le64(sample->kernel_chain.data + i * CHAIN_ENTRY_SIZE);
        bool is_return_address = i > 0 && !sample->chains_point_at_calls;
        USP_TRY(descend_in_kernel(profiler, node, address - is_return_address, err));
    }
    return USP_OK;
}

static bool note_ending(usp_profiler *profiler, const trail *t, unsigned end) {
    if (end == USP_END_ROOT || t->steps.count == 0)
        return true;
    uint64_t offset = 0;
    uint64_t region =
        usp_locations_resolve(&profiler->locations, t->steps.items[0].location, &offset);
    usp_map_value *samples = usp_map_insert(&profiler->endings, region << 8 | end);
    if (samples)
        samples->number++;
    return samples != NULL;
}

static bool note_time(usp_profiler *profiler, uint64_t time, uint32_t node) {
    usp_profile *profile = &profiler->profile;
    if (profile->sample_count == 0)
        profiler->first_time = time;
    if (time > profiler->first_time)
        profile->duration_ns = usp_max(profile->duration_ns, time - profiler->first_time);
    return profile->detail != USP_DETAIL_TIMELINE ||
           usp_vector_push(profiler->allocator, &profile->timeline, (usp_timed_sample){time, node});
}

static bool uses_frame_pointer(const usp_walk *walk) {
    for (size_t i = 0; i < walk->frame_count; i++)
        if (walk->frames[i].method == USP_METHOD_FRAME_POINTER)
            return true;
    return false;
}

static usp_status count_sample(usp_profiler *profiler, const usp_sample *sample, usp_walk *walk,
                               usp_error *err) {
    unsigned end = usp_sample_settle_stack(sample, profiler->session->description.machine, walk);
    trail *t = &profiler->trails[end];
    if (!start_trail(profiler, sample, end))
        return usp_fail_memory(err);
    USP_TRY(follow_user_stack(profiler, t, sample, walk, err));
    uint32_t node = t->steps.count ? t->steps.items[t->steps.count - 1].node : t->start;
    USP_TRY(descend_kernel_stack(profiler, &node, sample, err));
    const uint64_t one = 1;
    if (!note_ending(profiler, t, end) || !note_time(profiler, sample->time, node) ||
        !usp_call_tree_add(&profiler->unnamed, node, &one))
        return usp_fail_memory(err);
    profiler->profile.sample_count++;
    profiler->profile.samples_by_end[end]++;
    profiler->profile.samples_by_frame_pointer += uses_frame_pointer(walk);
    return USP_OK;
}

static void clear_unnamed(usp_profiler *profiler) {
    usp_call_tree_clear(&profiler->unnamed);
    for (size_t end = 0; end < USP_SAMPLE_END_COUNT; end++)
        profiler->trails[end].owner.process_name = NULL;
    if (profiler->locations.pages.count >= MAX_PAGES)
        usp_locations_forget_pages(&profiler->locations);
}

static usp_status name_unnamed(usp_profiler *profiler, usp_error *err) {
    USP_TRY(usp_namer_add_tree(&profiler->namer, &profiler->locations, &profiler->unnamed, err));
    for (; profiler->named_times < profiler->profile.timeline.count; profiler->named_times++) {
        uint32_t *node = &profiler->profile.timeline.items[profiler->named_times].node;
        *node = profiler->unnamed.nodes.items[*node].frame;
    }
    clear_unnamed(profiler);
    return USP_OK;
}

/* Which event is the first to have samples shows only as they arrive, so an earlier one can still
 * displace the one that was being counted. */
static void choose_event(usp_profiler *profiler, size_t event) {
    const usp_perf_event *candidate = &profiler->session->description.events.items[event];
    if (event >= profiler->event ||
        (profiler->wanted_event && !usp_perf_event_is_named(candidate, profiler->wanted_event)))
        return;
    profiler->event = event;
    clear_unnamed(profiler);
    usp_map_deinit(&profiler->endings);
    usp_profile *profile = &profiler->profile;
    usp_call_tree_clear(&profile->tree);
    profile->sample_count = profile->samples_by_frame_pointer = profile->duration_ns = 0;
    profile->timeline.count = profiler->named_times = 0;
    memset(profile->samples_by_end, 0, sizeof profile->samples_by_end);
}

/* A sample that comes alone, as all that are taken by the clock do, has the whole batch's room. */
static usp_walk walk_for(const usp_profiler *profiler, const usp_sample *sample, size_t index,
                         size_t count) {
    return (usp_walk){.size = sizeof(usp_walk),
                      .frame_stride = sizeof(usp_frame),
                      .space = sample->process->space,
                      .registers = &sample->registers,
                      .memory = &sample->memory,
                      .frames = profiler->frames + index * MAX_FRAMES,
                      .frame_capacity = count == 1 ? USP_SAMPLE_BATCH * MAX_FRAMES : MAX_FRAMES};
}

static usp_status consume(void *state, usp_sample *samples, size_t count, usp_error *err) {
    usp_profiler *profiler = state;
    for (size_t i = 0; i < count; i++)
        choose_event(profiler, samples[i].event);
    size_t walk_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].event == profiler->event && samples[i].has_registers) {
            usp_sample_complete_registers(&samples[i]);
            profiler->walks[walk_count++] = walk_for(profiler, &samples[i], i, count);
        }
    }
    USP_TRY(usp_walker_walk_batch(profiler->walker, profiler->walks, walk_count, err));

    usp_walk *next_walk = profiler->walks;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].event != profiler->event)
            continue;
        usp_walk walk =
            samples[i].has_registers ? *next_walk++ : walk_for(profiler, &samples[i], i, count);
        USP_TRY(count_sample(profiler, &samples[i], &walk, err));
    }
    bool is_full = profiler->unnamed.nodes.count >= profiler->most_unnamed_nodes ||
                   profiler->locations.pages.count >= MAX_PAGES;
    return is_full ? name_unnamed(profiler, err) : USP_OK;
}

static usp_status start(usp_profiler *profiler, const usp_profiler_options *options,
                        usp_error *err) {
    usp_perf_session *session = profiler->session;
    if (!usp_profile_init(&profiler->profile, profiler->allocator, options->detail))
        return usp_fail_memory(err);
    usp_code_lists lists;
    usp_code_lists_init(&lists, session->processes.mapper.context, session, options->kallsyms);
    USP_TRY(
        usp_namer_init(&profiler->namer, &profiler->profile, lists, options->with_inlines, err));
    USP_TRY(usp_walker_create(session->processes.mapper.context, NULL, &profiler->walker, err));
    profiler->frames = usp_resize(profiler->allocator, NULL, (size_t)USP_SAMPLE_BATCH * MAX_FRAMES,
                                  sizeof *profiler->frames);
    if (!profiler->frames)
        return usp_fail_memory(err);
    session->sink = (usp_sample_sink){consume, profiler};
    return USP_OK;
}

usp_status usp_profiler_create(usp_perf_session *session, const usp_profiler_options *options,
                               usp_profiler **profiler, usp_error *err) {
    const usp_allocator *allocator = session->processes.mapper.context->allocator;
    usp_profiler *created = usp_alloc(allocator, 1, sizeof *created);
    *profiler = NULL;
    if (!created)
        return usp_fail_memory(err);
    created->allocator = created->unnamed.allocator = created->endings.allocator = allocator;
    created->session = session;
    created->wanted_event = options->event;
    created->event = NO_EVENT;
    created->most_unnamed_nodes =
        session->processes.are_live ? MAX_UNNAMED_NODES_WHILE_LIVE : MAX_UNNAMED_NODES;
    created->unnamed.column_count = 1;
    usp_locations_init(&created->locations, allocator);
    usp_status status = start(created, options, err);
    if (status == USP_OK)
        *profiler = created;
    else
        usp_profiler_destroy(created);
    return status;
}

void usp_profiler_destroy(usp_profiler *profiler) {
    if (!profiler)
        return;
    usp_locations_deinit(&profiler->locations);
    usp_profile_deinit(&profiler->profile);
    usp_namer_deinit(&profiler->namer);
    usp_map_deinit(&profiler->endings);
    usp_call_tree_deinit(&profiler->unnamed);
    for (size_t end = 0; end < USP_SAMPLE_END_COUNT; end++)
        usp_vector_deinit(profiler->allocator, &profiler->trails[end].steps);
    usp_free(profiler->allocator, profiler->frames);
    usp_walker_destroy(profiler->walker);
    usp_free(profiler->allocator, profiler);
}

static bool list_endings(usp_profiler *profiler) {
    for (uint64_t region = 0; region < profiler->locations.regions.entries.count; region++) {
        for (unsigned end = 0; end < USP_SAMPLE_END_COUNT; end++) {
            const usp_map_value *samples = usp_map_find(&profiler->endings, region << 8 | end);
            if (!samples)
                continue;
            const usp_region *where = usp_locations_region(&profiler->locations, (uint32_t)region);
            usp_profile_ending ending = {end, usp_region_name(where), samples->number};
            if (!usp_vector_push(profiler->allocator, &profiler->profile.endings, ending))
                return false;
        }
    }
    return true;
}

/* With no samples of it, the event is the first that has the name. */
static usp_status settle_event(usp_profiler *profiler, usp_error *err) {
    const usp_perf_description *description = &profiler->session->description;
    for (size_t i = 0; i < description->events.count && profiler->event == NO_EVENT; i++)
        choose_event(profiler, i);
    if (profiler->event != NO_EVENT)
        return USP_OK;
    char names[sizeof err->subject / 2] = "";
    for (size_t i = 0, used = 0; i < description->events.count; i++, used = strlen(names))
        usp_format(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                   description->events.items[i].name);
    usp_status status = usp_fail(err, USP_E_MISSING, "no such event was recorded");
    usp_error_add_subject(err, "'%s' is none of %s",
                          profiler->wanted_event ? profiler->wanted_event : "", names);
    return status;
}

usp_status usp_profiler_finish(usp_profiler *profiler, const usp_profile **profile,
                               usp_error *err) {
    USP_TRY(settle_event(profiler, err));
    USP_TRY(name_unnamed(profiler, err));
    if (!list_endings(profiler) ||
        !usp_vector_sort(profiler->allocator, &profiler->profile.timeline))
        return usp_fail_memory(err);
    const usp_perf_session *session = profiler->session;
    const usp_perf_event *event = &session->description.events.items[profiler->event];
    usp_profile *finished = &profiler->profile;
    finished->event = event->name;
    finished->interval_ns = event->attributes.interval_ns;
    finished->excludes_kernel = event->attributes.excludes_kernel;
    finished->other_event_samples = session->sample_count - finished->sample_count;
    finished->lost_samples = usp_perf_session_lost(session);
    finished->throttlings = session->throttlings;
    *profile = finished;
    return USP_OK;
}
