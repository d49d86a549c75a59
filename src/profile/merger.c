#include "profile/merger.h"

#include "base/sorted.h"
#include "module/context.h"
#include "profile/jit_functions.h"
#include "profile/thinning.h"
#include "stack/languages.h"

enum { MAX_LABELS = 16, LEAST_KEYS_FOR_A_THREAD = 1000 };

/* What the stack that ends at a node of the tally has been found to hold. */
typedef struct usp_stack_facts {
    uint32_t node; /* in the profile */
    /* 1 + the index in `named_keys` of its outermost walked entry; 0 if it has none. */
    uint32_t first_entry;
    uint8_t end; /* a usp_stack_end */
    bool has_unnamed_jit_code;
} stack_facts;

static const usp_allocator *allocator_of(const usp_merger *merger) {
    return merger->ending_numbers.allocator;
}

static usp_status init(usp_merger *merger, usp_context *context, usp_profile_detail detail,
                       bool with_inlines, usp_error *err) {
    *merger = (usp_merger){.context = context,
                           .ending_numbers.allocator = context->allocator,
                           .keys.allocator = context->allocator};
    if (!usp_profile_init(&merger->profile, context->allocator, detail))
        return usp_fail_memory(err);
    return usp_frame_maker_init(&merger->maker, context, &merger->profile, with_inlines, err);
}

usp_status usp_merger_create(usp_context *context, usp_profile_detail detail, bool with_inlines,
                             usp_merger **merger, usp_error *err) {
    usp_merger *created = usp_alloc(context->allocator, 1, sizeof *created);
    usp_status status =
        created ? init(created, context, detail, with_inlines, err) : usp_fail_memory(err);
    *merger = status == USP_OK ? created : NULL;
    if (status != USP_OK)
        usp_merger_destroy(created);
    return status;
}

void usp_merger_destroy(usp_merger *merger) {
    if (!merger)
        return;
    usp_vector_deinit(allocator_of(merger), &merger->frames);
    usp_vector_deinit(allocator_of(merger), &merger->named_keys);
    usp_distinct_keys_deinit(&merger->keys);
    usp_vector_deinit(allocator_of(merger), &merger->stacks);
    usp_map_deinit(&merger->ending_numbers);
    usp_frame_maker_deinit(&merger->maker);
    usp_profile_deinit(&merger->profile);
    usp_free(allocator_of(merger), merger);
}

static bool add_labels(usp_profile *profile, const usp_tally_root *root, uint32_t *number) {
    usp_profile_label labels[MAX_LABELS];
    size_t count = (size_t)usp_min(root->label_count, MAX_LABELS);
    for (size_t i = 0; i < count; i++)
        if (!usp_profile_add_text(profile, root->labels[i].key, &labels[i].key) ||
            !usp_profile_add_text(profile, root->labels[i].value, &labels[i].value))
            return false;
    return usp_interner_add(&profile->label_sets, labels, count * sizeof *labels, number);
}

static bool add_mark(usp_merger *merger, usp_stack_end end) {
    uint32_t frame = 0;
    return usp_profile_add_mark(&merger->profile, end, &frame) &&
           usp_vector_push(allocator_of(merger), &merger->frames, frame);
}

static bool add_frames_of_root(usp_merger *merger, const usp_tally_root *root) {
    usp_profile *profile = &merger->profile;
    uint32_t labels = 0;
    uint32_t frame = 0;
    if (!add_labels(profile, root, &labels) ||
        !usp_profile_add_thread(profile, root->pid, root->tid, root->process_name,
                                root->thread_name, labels, &frame) ||
        !usp_vector_push(allocator_of(merger), &merger->frames, frame))
        return false;
    return root->end == USP_END_ROOT || add_mark(merger, root->end);
}

static bool is_placed(const usp_entry *entry) {
    if (entry->kind != USP_OWNER_LANGUAGE)
        return false;
    const usp_language *language =
        usp_languages_describe(entry->owner.languages, (uint32_t)entry->place).language;
    return language && language->place_frames;
}

static usp_status add_frames_of_entry(usp_merger *merger, const usp_entry *entry,
                                      usp_named_key *named, usp_error *err) {
    named->is_in_kernel = entry->kind == USP_OWNER_KERNEL;
    named->is_placed = is_placed(entry);
    if (entry->kind != USP_OWNER_GAP)
        return usp_frame_maker_add(&merger->maker, entry, &merger->frames, &named->facts, err);
    named->end = (usp_stack_end)entry->place;
    return add_mark(merger, named->end) ? USP_OK : usp_fail_memory(err);
}

static usp_status name_key(usp_merger *merger, const usp_tally *tally, uint64_t numbered_key,
                           usp_error *err) {
    uint32_t key = (uint32_t)(numbered_key >> 32);
    usp_named_key named = {.first_frame = (uint32_t)merger->frames.count, .end = USP_END_ROOT};
    if (key >= USP_FIRST_FREE_KEY) {
        const usp_tally_root *root = usp_interner_get(&tally->roots, key - USP_FIRST_FREE_KEY);
        named.end = root->end;
        if (!add_frames_of_root(merger, root))
            return usp_fail_memory(err);
    } else {
        usp_entry entry = usp_entry_keys_resolve(&tally->keys, key);
        USP_TRY(add_frames_of_entry(merger, &entry, &named, err));
    }
    named.frame_count = (uint32_t)merger->frames.count - named.first_frame;
    merger->named_keys.items[(uint32_t)numbered_key] = named;
    return merger->frames.count < UINT32_MAX ? USP_OK : usp_fail_memory(err);
}

static usp_status look_ahead_and_name(usp_merger *merger, const usp_tally *tally, size_t count,
                                      usp_lookahead *ahead, usp_error *err) {
    const uint64_t *keys = merger->keys.list.items;
    usp_namer *namer = &merger->maker.namer;
    for (size_t i = 0; i < count; i++) {
        usp_entry entry = usp_entry_keys_resolve(&tally->keys, (uint32_t)(keys[i] >> 32));
        usp_module *module = NULL;
        if (entry.kind == USP_OWNER_MODULE && !usp_frame_maker_recalls(&merger->maker, &entry))
            USP_TRY(usp_namer_consult(namer, entry.owner.module, &module, err));
        if (!usp_lookahead_add(ahead, module, entry.place))
            return usp_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        namer->looked_up = usp_lookahead_take(ahead);
        USP_TRY(name_key(merger, tally, keys[i], err));
    }
    return USP_OK;
}

/* Reading debug data is about half of the work, and another thread can do that half. */
static usp_status name_keys_with_lookahead(usp_merger *merger, const usp_tally *tally, size_t count,
                                           usp_error *err) {
    uint32_t flags =
        usp_frame_maker_namer_flags(merger->profile.detail, merger->maker.with_inlines);
    usp_lookahead ahead;
    usp_status status =
        usp_lookahead_init(&ahead, merger->context, usp_namer_symbolizer_flags(flags), err);
    if (status == USP_OK)
        status = look_ahead_and_name(merger, tally, count, &ahead, err);
    merger->maker.namer.looked_up = NULL;
    usp_lookahead_deinit(&ahead);
    return status;
}

/* The functions of guests and of JITs do not come from the symbolizer. */
static bool has_only_native_code(const usp_tally *tally) {
    for (size_t i = 0; i < tally->keys.owners.count; i++) {
        usp_owner_kind kind = tally->keys.owners.items[i].entry.kind;
        if (kind == USP_OWNER_GUEST || kind == USP_OWNER_JIT)
            return false;
    }
    return true;
}

/* Replaces each node's key with an index of `named_keys`. The roots are named first. */
static usp_status name_keys(usp_merger *merger, usp_tally *tally, usp_error *err) {
    const usp_allocator *allocator = allocator_of(merger);
    usp_distinct_keys *keys = &merger->keys;
    merger->frames.count = 0;
    if (!usp_distinct_keys_number(keys, &tally->tree) ||
        !usp_vector_reserve(allocator, &merger->named_keys, keys->list.count))
        return usp_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < keys->list.count; i++) {
        if (keys->list.items[i] >> 32 < USP_FIRST_FREE_KEY)
            keys->list.items[count++] = keys->list.items[i];
        else
            USP_TRY(name_key(merger, tally, keys->list.items[i], err));
    }
    if (!usp_sort_by_high_half(allocator, keys->list.items, count))
        return usp_fail_memory(err);
    bool reads_debug_data =
        merger->profile.detail != USP_DETAIL_NAMES || merger->maker.with_inlines;
    if (merger->has_spare_worker && reads_debug_data && count >= LEAST_KEYS_FOR_A_THREAD &&
        has_only_native_code(tally))
        return name_keys_with_lookahead(merger, tally, count, err);
    for (size_t i = 0; i < count; i++)
        USP_TRY(name_key(merger, tally, keys->list.items[i], err));
    return USP_OK;
}

static bool count_ending(usp_merger *merger, stack_facts stack, uint64_t samples) {
    usp_profile_ending ending = {.end = stack.end, .samples = samples};
    if (stack.first_entry && !merger->named_keys.items[stack.first_entry - 1].is_in_kernel)
        ending.module_name = merger->named_keys.items[stack.first_entry - 1].facts.module_name;
    return usp_profile_count_ending(&merger->profile, &merger->ending_numbers, ending);
}

/* Calls go to the entry's own function, which is `called`, and the rest to the innermost frame. */
static bool add_values(usp_profile *profile, const uint64_t *values, uint32_t called,
                       uint32_t innermost) {
    uint64_t calls[USP_MAX_COLUMNS] = {0};
    uint64_t others[USP_MAX_COLUMNS] = {0};
    uint64_t any_calls = 0;
    for (size_t i = 0; i < profile->columns.count; i++) {
        (profile->columns.items[i].counts_calls ? calls : others)[i] = values[i];
        any_calls |= calls[i];
    }
    return usp_call_tree_add(&profile->tree, innermost, others) &&
           (!any_calls || usp_call_tree_add(&profile->tree, called, calls));
}

static bool merge_values(usp_merger *merger, const uint64_t *values, stack_facts stack,
                         uint32_t called) {
    usp_profile *profile = &merger->profile;
    uint64_t samples = values[profile->columns.count];
    profile->sample_count += samples;
    profile->quality.samples_in_unnamed_jit_code += stack.has_unnamed_jit_code ? samples : 0;
    return add_values(profile, values, called, stack.node) &&
           (stack.end == USP_END_ROOT || samples == 0 || count_ending(merger, stack, samples));
}

/* A node's parent comes before it, so the parent's facts are known by then. Mostly the parent is
 * the previous node, whose facts are still in `stack`. */
static bool merge_tree(usp_merger *merger, const usp_tally *tally, stack_facts *stacks) {
    const usp_named_key *named_keys = merger->named_keys.items;
    const uint32_t *frames = merger->frames.items;
    const usp_call_node *nodes = tally->tree.nodes.items;
    stack_facts stack = {0};
    for (uint32_t node = 0, count = (uint32_t)tally->tree.nodes.count; node < count; node++) {
        usp_call_node ours = nodes[node];
        const usp_named_key *named = &named_keys[ours.frame];
        if (ours.parent == USP_NO_NODE)
            stack = (stack_facts){.node = USP_NO_NODE, .end = USP_END_ROOT};
        else if (ours.parent != node - 1)
            stack = stacks[ours.parent];
        if (stack.end == USP_END_ROOT)
            stack.end = (uint8_t)named->end;
        if (!stack.first_entry && ours.parent != USP_NO_NODE && !named->is_placed)
            stack.first_entry = 1 + ours.frame;
        stack.has_unnamed_jit_code |= named->facts.is_unnamed_jit_code;
        uint32_t called = USP_NO_NODE;
        for (uint32_t i = 0; i < named->frame_count; i++) {
            if (!usp_call_tree_descend(&merger->profile.tree, &stack.node,
                                       frames[named->first_frame + i]))
                return false;
            called = i == 0 ? stack.node : called;
        }
        stacks[node] = stack;
        if (ours.row &&
            !merge_values(merger, usp_call_tree_values(&tally->tree, node), stack, called))
            return false;
    }
    return true;
}

/* Most recordings have only one tally, whose timeline then needs no copy. */
static bool merge_timeline(usp_profile *profile, usp_tally *tally, const stack_facts *stacks) {
    for (size_t i = 0; i < tally->timeline.count; i++)
        tally->timeline.items[i].node = stacks[tally->timeline.items[i].node].node;
    if (profile->timeline.count == 0) {
        usp_timeline empty = profile->timeline;
        profile->timeline = tally->timeline;
        tally->timeline = empty;
    }
    for (size_t i = 0; i < tally->timeline.count; i++)
        if (!usp_profile_add_timed(profile, tally->timeline.items[i]))
            return false;
    return true;
}

static bool list_jit_problems(usp_merger *merger, const usp_tally *tally) {
    for (size_t i = 0; i < tally->keys.owners.count; i++) {
        const usp_entry *entry = &tally->keys.owners.items[i].entry;
        if (entry->kind == USP_OWNER_JIT &&
            !usp_frame_maker_list_jit_problems(&merger->maker, entry->owner.jit))
            return false;
    }
    return true;
}

usp_status usp_merger_add(usp_merger *merger, usp_tally *tally, usp_error *err) {
    if (!usp_tally_find_jit_functions(tally) || !list_jit_problems(merger, tally))
        return usp_fail_memory(err);
    USP_TRY(name_keys(merger, tally, err));
    merger->profile.quality.samples_by_frame_pointer += tally->samples_by_frame_pointer;
    merger->profile.quality.samples_with_doubtful_names += tally->samples_with_doubtful_names;
    bool has_memory =
        usp_vector_reserve(allocator_of(merger), &merger->stacks, tally->tree.nodes.count) &&
        merge_tree(merger, tally, merger->stacks.items) &&
        merge_timeline(&merger->profile, tally, merger->stacks.items);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
