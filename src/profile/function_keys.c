/* The keys are made in passes over both profiles, since what one side calls a function depends on
 * what the other side has. */
#include "profile/function_keys.h"

#include "base/text.h"
#include "profile/function_sums.h"
#include "profile/stable_names.h"

/* Without build IDs, two modules count as one build if this much of the weight under their unnamed
 * functions is at offsets that both have. */
#define LEAST_COMMON_WEIGHT 0.9

enum { ROOM_FOR_WORDS = 32 };

/* Where a name has been met. */
typedef struct name_use {
    uint32_t modules[USP_SIDE_COUNT]; /* 1 + the pair of a module that has it; 0 if none does */
    bool is_in_several_modules;
} name_use;

typedef struct maker {
    usp_function_keys *result;
    const usp_allocator *allocator;
    const usp_profile *const *profiles;
    USP_VECTOR(name_use) uses; /* for each of the result's names */
    USP_VECTOR(char) text;
    usp_function_sums sums[USP_SIDE_COUNT];
    bool have_modules; /* both profiles have modules */
} maker;

typedef bool key_pass(maker *m, usp_side side, uint32_t function, usp_function_key *key);

static bool run_pass(maker *m, key_pass *pass) {
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        for (uint32_t i = 0; i < m->profiles[side]->functions.count; i++)
            if (m->result->keys[side][i].is_code && !pass(m, side, i, &m->result->keys[side][i]))
                return false;
    return true;
}

static const char *name_of(const maker *m, usp_side side, uint32_t function) {
    return usp_profile_text(m->profiles[side], m->profiles[side]->functions.items[function].name);
}

static usp_module_pair *pair_of(const maker *m, const usp_function_key *key) {
    return &m->result->modules.pairs.items[key->module];
}

static bool add_name(maker *m, const char *name, size_t length, uint32_t *number) {
    return usp_interner_add(&m->result->names, name, length, number) &&
           (*number < m->uses.count || usp_vector_push(m->allocator, &m->uses, (name_use){0}));
}

static bool note_use(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    (void)function;
    name_use *use = &m->uses.items[key->name];
    use->is_in_several_modules |= use->modules[side] && use->modules[side] != key->module + 1;
    use->modules[side] = key->module + 1;
    return true;
}

/* Within one build, a copy such as foo.part.0 is a function of its own, as it is to other tools. */
static bool make_first_key(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    const usp_profile *profile = m->profiles[side];
    const char *name = name_of(m, side, function);
    const char *module = usp_profile_text(profile, profile->functions.items[function].module_name);
    size_t module_length = usp_length_of_unnamed_module(name);
    bool is_unnamed = module_length != SIZE_MAX;
    if (!usp_module_pairs_find(&m->result->modules, is_unnamed ? name : module,
                               is_unnamed ? module_length : strlen(module), &key->module))
        return false;
    const usp_module_pair *pair = pair_of(m, key);
    if (!usp_vector_reserve(m->allocator, &m->text, strlen(pair->name) + strlen(name) + 1))
        return false;
    usp_format(m->text.items, m->text.capacity, "%s%s", is_unnamed ? pair->name : "",
               is_unnamed ? name + module_length : name);
    if (!is_unnamed && usp_module_pair_compare_builds(pair) != USP_MATCH_SAME)
        usp_stabilise_function_name(m->text.items);
    return add_name(m, m->text.items, strlen(m->text.items), &key->name) &&
           note_use(m, side, function, key);
}

static bool weigh_unnamed(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    if (usp_length_of_unnamed_module(name_of(m, side, function)) == SIZE_MAX)
        return true;
    double share = (double)m->sums[side].functions[function].total / (double)m->sums[side].whole;
    pair_of(m, key)->unnamed_weight += share;
    pair_of(m, key)->common_unnamed_weight += m->uses.items[key->name].modules[!side] ? share : 0;
    return true;
}

/* An offset means nothing in another build, so all the module's unnamed code is then one function.
 */
static bool pool_unnamed(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    const usp_module_pair *pair = pair_of(m, key);
    usp_match builds = usp_module_pair_compare_builds(pair);
    bool is_one_build = builds == USP_MATCH_SAME ||
                        (builds == USP_MATCH_UNKNOWN &&
                         pair->common_unnamed_weight >= LEAST_COMMON_WEIGHT * pair->unnamed_weight);
    if (is_one_build || usp_length_of_unnamed_module(name_of(m, side, function)) == SIZE_MAX)
        return true;
    if (!usp_vector_reserve(m->allocator, &m->text, strlen(pair->name) + ROOM_FOR_WORDS))
        return false;
    usp_format(m->text.items, m->text.capacity, "[unnamed code%s%s]", pair->name[0] ? " in " : "",
               pair->name);
    return add_name(m, m->text.items, strlen(m->text.items), &key->name);
}

/* A profile shows parameters only if it has met several overloads. Where the other profile met just
 * one overload, nothing says which, so all overloads get one key. */
static bool pool_overloads(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    (void)function;
    const char *name = usp_interner_get(&m->result->names, key->name);
    uint32_t bare = 0;
    if (!add_name(m, name, usp_length_without_parameters(name), &bare))
        return false;
    key->name = m->uses.items[bare].modules[!side] ? bare : key->name;
    return true;
}

static bool settle(maker *m, usp_side side, uint32_t function, usp_function_key *key) {
    (void)side, (void)function;
    key->needs_module = m->have_modules && m->uses.items[key->name].is_in_several_modules;
    return true;
}

static bool prepare_side(maker *m, usp_side side) {
    const usp_profile *profile = m->profiles[side];
    usp_function_key *keys = usp_alloc(m->allocator, profile->functions.count, sizeof *keys);
    m->result->keys[side] = keys;
    for (size_t i = 0; keys && i < profile->frames.count; i++)
        keys[profile->frames.items[i].function].is_code |=
            usp_frame_is_code(&profile->frames.items[i]);
    return keys && usp_function_sums_init(&m->sums[side], profile, profile->main_column, NULL,
                                          &(usp_row_choice){0});
}

bool usp_function_keys_init(usp_function_keys *keys,
                            const usp_profile *const profiles[USP_SIDE_COUNT]) {
    static key_pass *const passes[] = {make_first_key, weigh_unnamed, pool_unnamed,
                                       pool_overloads, note_use,      settle};
    maker m = {keys, profiles[USP_AFTER]->tree.allocator, profiles,
               .have_modules =
                   profiles[USP_BEFORE]->modules.count && profiles[USP_AFTER]->modules.count};
    *keys = (usp_function_keys){0};
    usp_interner_init(&keys->names, m.allocator);
    bool has_memory = usp_module_pairs_init(&keys->modules, profiles) &&
                      prepare_side(&m, USP_BEFORE) && prepare_side(&m, USP_AFTER);
    for (size_t i = 0; has_memory && i < USP_COUNT_OF(passes); i++)
        has_memory = run_pass(&m, passes[i]);
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        usp_function_sums_deinit(&m.sums[side]);
    usp_vector_deinit(m.allocator, &m.uses);
    usp_vector_deinit(m.allocator, &m.text);
    return has_memory;
}

void usp_function_keys_deinit(usp_function_keys *keys) {
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        usp_free(keys->modules.allocator, keys->keys[side]);
    usp_interner_deinit(&keys->names);
    usp_module_pairs_deinit(&keys->modules);
}
