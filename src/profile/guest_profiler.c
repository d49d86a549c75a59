#include "profile/guest_profiler.h"

#include "base/text.h"
#include "module/module.h"
#include "os/thread.h"
#include "stack/guest_unwinder.h"

#include <inttypes.h>

/* Below the root of the tree, a frame is a usp_end for its mark, or a site above those. */
enum {
    FIRST_SITE = USP_END_DEPTH_LIMIT + 1,
    ALLOCATION_COLUMNS = USP_GUEST_VALUE_COUNT - USP_GUEST_OBJECTS,
};

static const usp_profile_column allocation_columns[ALLOCATION_COLUMNS] = {
    {"alloc_objects", "count"},
    {"alloc_space", "bytes"},
    {"inuse_objects", "count"},
    {"inuse_space", "bytes"},
};

usp_status usp_guest_profiler_init(usp_guest_profiler *profiler, usp_module *module,
                                   const usp_guest_profiler_options *options, usp_error *err) {
    *profiler = (usp_guest_profiler){
        .options = *options,
        .module = module,
        .tree = {.allocator = usp_module_allocator(module), .column_count = 1},
        .started_at = usp_monotonic_ns(),
    };
    usp_symbolizer_options naming = {
        .size = sizeof naming,
        .flags =
            USP_SYMBOLIZER_NO_PARAMETERS | (options->with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES),
    };
    return usp_guest_unwinder_create(module, &naming, &profiler->unwinder, err);
}

void usp_guest_profiler_deinit(usp_guest_profiler *profiler) {
    usp_guest_unwinder_destroy(profiler->unwinder);
    usp_vector_deinit(profiler->tree.allocator, &profiler->stacks);
    usp_vector_deinit(profiler->tree.allocator, &profiler->timeline);
    usp_call_tree_deinit(&profiler->tree);
}

static usp_status take_stack(void *context, const usp_guest_stop *stop, uint32_t *stack,
                             usp_error *err) {
    usp_guest_profiler *profiler = context;
    usp_call_tree *tree = &profiler->tree;
    const uint32_t *sites = NULL;
    size_t count = 0;
    usp_end end = USP_END_ROOT;
    USP_TRY(usp_guest_unwinder_walk(profiler->unwinder, &stop->state, &sites, &count, &end, err));
    for (size_t i = 0; i < count; i++)
        profiler->site_count = (size_t)usp_max(profiler->site_count, sites[i] + 1);
    *stack = USP_NO_NODE;
    bool has_memory = usp_call_tree_descend(tree, stack, stop->pid) &&
                      (end == USP_END_ROOT || usp_call_tree_descend(tree, stack, end));
    for (size_t i = count; has_memory && i-- > 0;) {
        if (i == 0 && stop->has_gap && end == USP_END_ROOT)
            has_memory = usp_call_tree_descend(tree, stack, end = USP_END_DEPTH_LIMIT);
        has_memory = has_memory && usp_call_tree_descend(tree, stack, FIRST_SITE + sites[i]);
    }
    while (has_memory && profiler->stacks.count < tree->nodes.count)
        has_memory = usp_vector_push(tree->allocator, &profiler->stacks, (usp_guest_stack){0});
    if (!has_memory)
        return usp_fail_memory(err);
    profiler->stacks.items[*stack].end = end;
    return USP_OK;
}

static bool add(void *context, uint32_t stack, const usp_guest_values *change) {
    usp_guest_profiler *profiler = context;
    usp_guest_stack *totals = &profiler->stacks.items[stack];
    for (size_t i = 0; i < USP_GUEST_VALUE_COUNT; i++)
        totals->values.of[i] += change->of[i];
    totals->allocation_samples += change->of[USP_GUEST_OBJECTS] > 0;

    /* Several samples at once stand for the time that has just passed. */
    uint64_t count = profiler->options.with_timeline ? (uint64_t)change->of[USP_GUEST_SAMPLES] : 0;
    for (uint64_t now = count ? usp_monotonic_ns() : 0; count-- > 0;) {
        size_t known = profiler->timeline.count;
        uint64_t time = now - usp_min(now, count * profiler->options.interval_ns);
        usp_timed_sample sample = {
            usp_max(time, known ? profiler->timeline.items[known - 1].time : 0), stack};
        if (!usp_vector_push(profiler->tree.allocator, &profiler->timeline, sample))
            return false;
    }
    return true;
}

usp_guest_listener usp_guest_profiler_listener(usp_guest_profiler *profiler) {
    return (usp_guest_listener){take_stack, add, profiler};
}

bool usp_guest_moment_init(usp_guest_moment *moment, const usp_guest_profiler *profiler) {
    *moment = (usp_guest_moment){.time = usp_monotonic_ns()};
    for (size_t i = 0; i < profiler->stacks.count; i++)
        if (!usp_vector_push(profiler->tree.allocator, &moment->samples,
                             profiler->stacks.items[i].values.of[USP_GUEST_SAMPLES]))
            return false;
    return true;
}

void usp_guest_moment_deinit(usp_guest_moment *moment, const usp_guest_profiler *profiler) {
    usp_vector_deinit(profiler->tree.allocator, &moment->samples);
}

typedef struct builder {
    usp_guest_profiler *profiler;
    usp_profile *profile;
    uint32_t module;
    uint32_t *nodes;             /* the profile's, for each of ours; 0 for one that is not needed */
    uint32_t *frames_by_site;    /* 1 + where they start in `frames`; 0 until it is named */
    USP_VECTOR(uint32_t) frames; /* for each site: a count, then frames, outermost first */
} builder;

static bool append_frame(builder *b, uint32_t site, const usp_symbol *symbol) {
    uint64_t offset = 0;
    bool is_in_module = usp_guest_site_offset(b->profiler->unwinder, site, &offset);
    usp_profile *profile = b->profile;
    char unnamed[USP_PATH_SIZE];
    const char *name = symbol->function;
    if (!name) {
        usp_format(unnamed, sizeof unnamed, "%s+0x%" PRIx64, usp_module_name(b->profiler->module),
                   offset);
        name = unnamed;
    }
    usp_profile_frame frame = {
        .offset = offset,
        .line = symbol->line,
        .owner = is_in_module ? b->module : USP_NO_OWNER,
        .kind = symbol->flags & USP_SYMBOL_INLINED ? USP_FRAME_IS_INLINED : USP_FRAME_IS_FUNCTION,
    };
    uint32_t number = 0;
    return usp_profile_add_text(profile, name, &frame.name) &&
           usp_profile_add_text(profile, symbol->file, &frame.file) &&
           usp_profile_add_frame(profile, frame, &number) &&
           usp_vector_push(profile->tree.allocator, &b->frames, number);
}

static bool name_site(builder *b, uint32_t site) {
    static const usp_symbol unknown = {0};
    usp_guest_unwinder *unwinder = b->profiler->unwinder;
    size_t count = 0;
    if (usp_guest_unwinder_lookup(unwinder, site, &count, NULL) != USP_OK ||
        !usp_vector_push(b->profiler->tree.allocator, &b->frames, (uint32_t)usp_max(count, 1)))
        return false;
    b->frames_by_site[site] = (uint32_t)b->frames.count;
    for (size_t i = (size_t)usp_max(count, 1); i-- > 0;)
        if (!append_frame(b, site, count ? usp_guest_unwinder_result(unwinder, i) : &unknown))
            return false;
    return true;
}

/* Its parent has been. */
static bool translate(builder *b, uint32_t index) {
    usp_profile *profile = b->profile;
    const usp_call_node *ours = &b->profiler->tree.nodes.items[index];
    uint32_t *node = &b->nodes[index];
    uint32_t frame = 0;
    *node = ours->parent == USP_NO_NODE ? USP_NO_NODE : b->nodes[ours->parent];
    if (ours->parent == USP_NO_NODE)
        return usp_profile_add_thread(profile, ours->frame, ours->frame,
                                      b->profiler->options.process_name, NULL, &frame) &&
               usp_call_tree_descend(&profile->tree, node, frame);
    if (ours->frame < FIRST_SITE)
        return usp_profile_add_mark(profile, usp_end_name((usp_end)ours->frame), &frame) &&
               usp_call_tree_descend(&profile->tree, node, frame);
    uint32_t site = ours->frame - FIRST_SITE;
    if (b->frames_by_site[site] == 0 && !name_site(b, site))
        return false;
    const uint32_t *frames = &b->frames.items[b->frames_by_site[site] - 1];
    for (uint32_t i = 1; i <= frames[0]; i++)
        if (!usp_call_tree_descend(&profile->tree, node, frames[i]))
            return false;
    return true;
}

/* Returns how many samples the values rest on. */
static uint64_t values_of(const usp_guest_profiler *profiler, usp_guest_view view,
                          const usp_guest_moment *since, size_t node, uint64_t *values) {
    const usp_guest_stack *stack = &profiler->stacks.items[node];
    if (view == USP_VIEW_CPU) {
        double earlier = node < since->samples.count ? since->samples.items[node] : 0;
        return values[0] = (uint64_t)(stack->values.of[USP_GUEST_SAMPLES] - earlier);
    }
    for (size_t i = 0; i < ALLOCATION_COLUMNS; i++) {
        double value = stack->values.of[USP_GUEST_OBJECTS + i] + 0.5;
        values[i] = value >= 1 ? (uint64_t)value : 0;
    }
    return stack->allocation_samples;
}

static bool add_stacks(builder *b, usp_guest_view view, const usp_guest_moment *since) {
    const usp_guest_profiler *profiler = b->profiler;
    usp_profile *profile = b->profile;
    uint64_t values[ALLOCATION_COLUMNS];
    for (size_t i = profiler->stacks.count; i-- > 0;) {
        uint32_t parent = profiler->tree.nodes.items[i].parent;
        b->nodes[i] |= values_of(profiler, view, since, i, values) != 0;
        if (parent != USP_NO_NODE)
            b->nodes[parent] |= b->nodes[i];
    }
    for (uint32_t i = 0; i < profiler->stacks.count; i++) {
        uint64_t samples = values_of(profiler, view, since, i, values);
        if ((b->nodes[i] && !translate(b, i)) ||
            (samples && !usp_call_tree_add(&profile->tree, b->nodes[i], values)))
            return false;
        profile->sample_count += samples;
        profile->samples_by_end[profiler->stacks.items[i].end] += samples;
    }
    bool has_timeline = view == USP_VIEW_CPU && profile->detail == USP_DETAIL_TIMELINE;
    for (size_t i = 0; has_timeline && i < profiler->timeline.count; i++) {
        usp_timed_sample sample = profiler->timeline.items[i];
        sample.node = b->nodes[sample.node];
        if (!usp_vector_push(profile->tree.allocator, &profile->timeline, sample))
            return false;
    }
    return true;
}

static void describe(const usp_guest_profiler *profiler, usp_guest_view view,
                     usp_profile *profile) {
    profile->event = view == USP_VIEW_CPU ? "the guest's CPU time" : "bytes allocated";
    if (view == USP_VIEW_CPU) {
        profile->interval_ns = profiler->options.interval_ns;
        return;
    }
    bool sees_frees = profiler->options.sees_frees;
    usp_guest_value main =
        view == USP_VIEW_IN_USE && sees_frees ? USP_GUEST_BYTES_IN_USE : USP_GUEST_BYTES;
    profile->columns = allocation_columns;
    profile->tree.column_count = sees_frees ? ALLOCATION_COLUMNS : ALLOCATION_COLUMNS / 2;
    profile->main_column = main - USP_GUEST_OBJECTS;
}

usp_status usp_guest_profiler_build(usp_guest_profiler *profiler, usp_guest_view view,
                                    const usp_guest_moment *since, usp_profile_detail detail,
                                    usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profiler->tree.allocator;
    const usp_guest_moment start = {.time = profiler->started_at};
    usp_module *module = profiler->module;
    since = since ? since : &start;
    bool has_memory = usp_profile_init(profile, allocator, detail);
    describe(profiler, view, profile);
    profile->duration_ns = usp_monotonic_ns() - since->time;
    builder b = {
        .profiler = profiler,
        .profile = profile,
        .nodes = usp_alloc(allocator, profiler->stacks.count, sizeof *b.nodes),
        .frames_by_site = usp_alloc(allocator, profiler->site_count, sizeof *b.frames_by_site),
    };
    has_memory = has_memory && b.nodes && b.frames_by_site &&
                 usp_profile_add_module(profile, usp_module_name(module),
                                        (usp_profile_module){.files = module}, &b.module) &&
                 add_stacks(&b, view, since);
    usp_free(allocator, b.nodes);
    usp_free(allocator, b.frames_by_site);
    usp_vector_deinit(allocator, &b.frames);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
