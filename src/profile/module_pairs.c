#include "profile/module_pairs.h"

#include "profile/stable_names.h"

static bool add_name(usp_module_pairs *pairs, const char *name, size_t length, uint32_t *index) {
    if (!usp_interner_add(&pairs->names, name, length, index))
        return false;
    usp_module_pair added = {.name = usp_interner_get(&pairs->names, *index), .joined = *index};
    return *index < pairs->pairs.count || usp_vector_push(pairs->allocator, &pairs->pairs, added);
}

bool usp_module_pairs_find(usp_module_pairs *pairs, const char *name, size_t length,
                           uint32_t *pair) {
    if (!add_name(pairs, name, length, pair))
        return false;
    while (pairs->pairs.items[*pair].joined != *pair)
        *pair = pairs->pairs.items[*pair].joined;
    return true;
}

static bool note_name(usp_module_pairs *pairs, usp_side side, const char *name, size_t length,
                      const usp_profile_module *module) {
    uint32_t index = 0;
    if (!add_name(pairs, name, length, &index))
        return false;
    usp_module_pair *pair = &pairs->pairs.items[index];
    pair->is_on[side] = true;
    pair->modules[side] = pair->modules[side] ? pair->modules[side] : module;
    return true;
}

static bool note_names(usp_module_pairs *pairs, usp_side side, const usp_profile *profile) {
    for (size_t i = 0; i < profile->modules.count; i++) {
        const char *name = usp_profile_text(profile, profile->modules.items[i].name);
        if (!note_name(pairs, side, name, strlen(name), &profile->modules.items[i]))
            return false;
    }
    for (size_t i = 0; i < profile->frames.count; i++) {
        const usp_profile_frame *frame = &profile->frames.items[i];
        const char *name = usp_profile_text(profile, usp_profile_name_of(profile, frame));
        size_t length =
            frame->kind == USP_FRAME_IS_THREAD ? strlen(name) : usp_length_of_unnamed_module(name);
        if (length != SIZE_MAX && !note_name(pairs, side, name, length, NULL))
            return false;
    }
    return true;
}

static bool is_only_on(const usp_module_pair *pair, usp_side side) {
    return pair->is_on[side] && !pair->is_on[!side];
}

static void join(usp_module_pairs *pairs, uint32_t before, uint32_t after) {
    usp_module_pair *old = &pairs->pairs.items[before];
    usp_module_pair *pair = &pairs->pairs.items[after];
    if (!is_only_on(old, USP_BEFORE) || !is_only_on(pair, USP_AFTER))
        return;
    old->joined = after;
    pair->is_on[USP_BEFORE] = true;
    pair->modules[USP_BEFORE] = old->modules[USP_BEFORE];
}

/* `firsts` gives, by stable name, 1 + the first pair that has it. The later profile's pairs come
 * first. */
static bool join_versions_using(usp_module_pairs *pairs, usp_interner *stable_names,
                                usp_map *firsts) {
    for (uint32_t i = 0; i < pairs->pairs.count; i++) {
        const usp_module_pair *pair = &pairs->pairs.items[i];
        if (pair->is_on[USP_BEFORE] && pair->is_on[USP_AFTER])
            continue;
        char *name = usp_copy_string(pairs->allocator, pair->name);
        if (!name)
            return false;
        usp_stabilise_module_name(name);
        uint32_t number = 0;
        bool is_added = usp_interner_add_string(stable_names, name, &number);
        usp_free(pairs->allocator, name);
        usp_map_value *first = is_added ? usp_map_insert(firsts, number) : NULL;
        if (!first)
            return false;
        if (first->number == 0)
            first->number = i + 1;
        join(pairs, i, (uint32_t)first->number - 1);
    }
    return true;
}

static bool join_versions(usp_module_pairs *pairs) {
    usp_interner stable_names;
    usp_map firsts = {.allocator = pairs->allocator};
    usp_interner_init(&stable_names, pairs->allocator);
    bool has_memory = join_versions_using(pairs, &stable_names, &firsts);
    usp_interner_deinit(&stable_names);
    usp_map_deinit(&firsts);
    return has_memory;
}

static bool join_named(usp_module_pairs *pairs, const char *before, const char *after) {
    uint32_t old = 0;
    uint32_t pair = 0;
    if (!usp_module_pairs_find(pairs, before, strlen(before), &old) ||
        !usp_module_pairs_find(pairs, after, strlen(after), &pair))
        return false;
    join(pairs, old, pair);
    return true;
}

static bool join_programs(usp_module_pairs *pairs,
                          const usp_profile *const profiles[USP_SIDE_COUNT]) {
    const char *names[USP_SIDE_COUNT];
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++) {
        const usp_profile *profile = profiles[side];
        uint32_t program = USP_NO_OWNER;
        if (!usp_profile_find_main_module(profile, &program))
            return false;
        names[side] = program == USP_NO_OWNER
                          ? usp_profile_title(profile)
                          : usp_profile_text(profile, profile->modules.items[program].name);
    }
    return join_named(pairs, names[USP_BEFORE], names[USP_AFTER]) &&
           join_named(pairs, usp_profile_title(profiles[USP_BEFORE]),
                      usp_profile_title(profiles[USP_AFTER]));
}

bool usp_module_pairs_init(usp_module_pairs *pairs,
                           const usp_profile *const profiles[USP_SIDE_COUNT]) {
    *pairs = (usp_module_pairs){.allocator = profiles[USP_AFTER]->tree.allocator};
    usp_interner_init(&pairs->names, pairs->allocator);
    return note_names(pairs, USP_AFTER, profiles[USP_AFTER]) &&
           note_names(pairs, USP_BEFORE, profiles[USP_BEFORE]) && join_versions(pairs) &&
           join_programs(pairs, profiles);
}

void usp_module_pairs_deinit(usp_module_pairs *pairs) {
    usp_interner_deinit(&pairs->names);
    usp_vector_deinit(pairs->allocator, &pairs->pairs);
}

usp_match usp_module_pair_compare_builds(const usp_module_pair *pair) {
    if (!pair->modules[USP_BEFORE] || !pair->modules[USP_AFTER])
        return USP_MATCH_UNKNOWN;
    return usp_identity_compare(&pair->modules[USP_BEFORE]->identity,
                                &pair->modules[USP_AFTER]->identity);
}
