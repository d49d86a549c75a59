#include "profile/frame_matching.h"

#include "profile/function_keys.h"

/* The functions of both sides that have one key. */
typedef struct match {
    const char *name; /* the functions' name if they agree on it, and else the key's */
    uint32_t module;  /* the pair of the first function that has a module */
    bool is_called;   /* by any frame, rather than only inlined */
} match;

typedef struct matcher {
    const usp_profile *const *profiles;
    usp_profile *joint;
    usp_function_keys keys;
    USP_VECTOR(match) matches;
    usp_map match_numbers;  /* by key: 1 + an index into `matches` */
    usp_map module_numbers; /* by pair: 1 + an index into the joint modules */
} matcher;

static const usp_profile_module *module_of(const matcher *m, uint32_t pair) {
    const usp_profile_module *const *modules = m->keys.modules.pairs.items[pair].modules;
    return modules[USP_AFTER] ? modules[USP_AFTER] : modules[USP_BEFORE];
}

/* NULL when memory runs out. */
static match *find_match(matcher *m, const usp_function_key *key) {
    usp_map_value *number = usp_map_insert(
        &m->match_numbers, (uint64_t)key->name << 32 | (key->needs_module ? key->module : 0));
    if (!number)
        return NULL;
    if (number->number == 0) {
        if (!usp_vector_push(m->joint->tree.allocator, &m->matches, (match){.module = key->module}))
            return NULL;
        number->number = m->matches.count;
    }
    return &m->matches.items[number->number - 1];
}

static bool note_frame(matcher *m, usp_side side, const usp_profile_frame *frame) {
    if (!usp_frame_is_code(frame))
        return true;
    const usp_function_key *key = &m->keys.keys[side][frame->function];
    match *found = find_match(m, key);
    if (!found)
        return false;
    const usp_profile *profile = m->profiles[side];
    const char *name = usp_profile_text(profile, usp_profile_name_of(profile, frame));
    bool agrees = !found->name || strcmp(found->name, name) == 0;
    found->name = agrees ? name : usp_interner_get(&m->keys.names, key->name);
    found->module = module_of(m, found->module) ? found->module : key->module;
    found->is_called |= frame->kind == USP_FRAME_IS_FUNCTION;
    return true;
}

static bool add_module(matcher *m, uint32_t pair, uint32_t *owner) {
    usp_profile *joint = m->joint;
    const usp_profile_module *module = module_of(m, pair);
    *owner = USP_NO_OWNER;
    if (!module)
        return true;
    usp_map_value *number = usp_map_insert(&m->module_numbers, pair);
    if (!number)
        return false;
    if (number->number == 0) {
        usp_profile_module added = {.is_kernel = module->is_kernel,
                                    .is_language = module->is_language,
                                    .is_program = module->is_program,
                                    .has_names = true};
        if (!usp_profile_add_text(joint, m->keys.modules.pairs.items[pair].name, &added.name) ||
            !usp_vector_push(joint->tree.allocator, &joint->modules, added))
            return false;
        number->number = joint->modules.count;
    }
    *owner = (uint32_t)number->number - 1;
    return true;
}

/* One build may call a function that the other inlines. Its weight would then seem to move to its
 * caller, so a function that is called anywhere counts as called everywhere. */
static bool add_code(matcher *m, usp_side side, const usp_profile_frame *frame, uint32_t *number) {
    usp_profile *joint = m->joint;
    const match *found = find_match(m, &m->keys.keys[side][frame->function]);
    usp_profile_frame added = {.kind = frame->kind};
    if (!found || !add_module(m, found->module, &added.owner))
        return false;
    if (found->is_called && usp_module_pair_compare_builds(
                                &m->keys.modules.pairs.items[found->module]) != USP_MATCH_SAME)
        added.kind = USP_FRAME_IS_FUNCTION;
    uint32_t module_name = added.owner == USP_NO_OWNER ? 0 : joint->modules.items[added.owner].name;
    return usp_profile_add_function(joint, found->name, module_name, &added.function) &&
           usp_profile_add_frame(joint, added, number);
}

static bool add_frame(matcher *m, usp_side side, const usp_profile_frame *frame, uint32_t *number) {
    if (usp_frame_is_code(frame))
        return add_code(m, side, frame, number);
    const usp_profile *profile = m->profiles[side];
    const char *name = usp_profile_text(profile, usp_profile_name_of(profile, frame));
    if (frame->kind == USP_FRAME_IS_THREAD) {
        uint32_t pair = 0;
        return usp_module_pairs_find(&m->keys.modules, name, strlen(name), &pair) &&
               usp_profile_add_thread(m->joint, 0, 0, m->keys.modules.pairs.items[pair].name, NULL,
                                      0, number);
    }
    usp_profile_frame mark = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_MARK};
    return usp_profile_add_function(m->joint, name, 0, &mark.function) &&
           usp_profile_add_frame(m->joint, mark, number);
}

/* The later profile comes first, so that its modules are the ones that are shown. */
static bool match_all(matcher *m, uint32_t *const frames[USP_SIDE_COUNT]) {
    static const usp_side sides[] = {USP_AFTER, USP_BEFORE};
    for (const usp_side *side = sides; side < sides + USP_SIDE_COUNT; side++)
        for (size_t i = 0; i < m->profiles[*side]->frames.count; i++)
            if (!note_frame(m, *side, &m->profiles[*side]->frames.items[i]))
                return false;
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        for (size_t i = 0; i < m->profiles[side]->frames.count; i++)
            if (!add_frame(m, side, &m->profiles[side]->frames.items[i], &frames[side][i]))
                return false;
    return true;
}

bool usp_match_frames(const usp_profile *const profiles[USP_SIDE_COUNT], usp_profile *joint,
                      uint32_t *const frames[USP_SIDE_COUNT]) {
    const usp_allocator *allocator = joint->tree.allocator;
    matcher m = {profiles, joint, .match_numbers.allocator = allocator,
                 .module_numbers.allocator = allocator};
    bool has_memory = usp_function_keys_init(&m.keys, profiles) && match_all(&m, frames);
    usp_function_keys_deinit(&m.keys);
    usp_vector_deinit(allocator, &m.matches);
    usp_map_deinit(&m.match_numbers);
    usp_map_deinit(&m.module_numbers);
    return has_memory;
}
