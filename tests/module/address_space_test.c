#include "module/address_space.h"

#include "base/map.h"
#include "base/text.h"
#include "support/failing_heap.h"
#include "support/unit.h"

enum { MOST_ADDRESSES = 4096, SPACES = 3, MODULES = 3 };

typedef struct meaning {
    bool is_mapped;
    const usp_module *module;
    uint64_t offset;
} meaning;

typedef struct scenario {
    uint64_t addresses, longest_mapping;
    unsigned steps, steps_per_comparison, steps_per_fork, steps_per_wide_change;
} scenario;

typedef struct world {
    scenario scenario;
    uint64_t seed;
    bool is_short_of_memory;
    failing_heap heap;
    size_t refusals;
    usp_module *modules[MODULES];
    usp_address_space *spaces[SPACES];
    meaning models[SPACES][MOST_ADDRESSES];
    usp_map seen; /* from a generation and an address to its meaning */
} world;

static bool one_in(world *w, unsigned count) {
    return next_random(&w->seed) % count == 0;
}

static void *resize_unreliably(void *context, void *block, size_t size) {
    world *w = context;
    w->heap.refuses_all = size && w->is_short_of_memory && one_in(w, 8);
    return failing_heap_resize(&w->heap, block, size);
}

static usp_module *declare(usp_context *context, size_t number) {
    char path[32];
    usp_format(path, sizeof path, "/absent/%zu", number);
    usp_module *module = NULL;
    require(usp_module_declare(context, &(usp_module_spec){.path = path}, &module, NULL) == USP_OK);
    return module;
}

/* A change that is refused must change nothing. */
static void change(world *w, usp_address_space *space, meaning *model) {
    const scenario *s = &w->scenario;
    uint64_t start = next_random(&w->seed) % s->addresses;
    uint64_t longest = one_in(w, s->steps_per_wide_change) ? s->addresses : s->longest_mapping;
    uint64_t size = 1 + next_random(&w->seed) % usp_min(s->addresses - start, longest);
    size_t choice = next_random(&w->seed) % (MODULES + 2);
    usp_module *module = choice < MODULES ? w->modules[choice] : NULL;
    bool maps = choice <= MODULES;
    w->is_short_of_memory = true;
    usp_status status = maps ? usp_address_space_add_image(space, module, start, size, NULL)
                             : usp_address_space_remove(space, start, size, NULL);
    w->is_short_of_memory = false;
    w->refusals += status != USP_OK;
    for (uint64_t i = 0; i < size && status == USP_OK; i++)
        model[start + i] = (meaning){maps, module, module ? i : 0};
}

/* Caches rely on this: within a generation, no mapped address ever changes its meaning. */
static void compare(world *w, const usp_address_space *space, const meaning *model) {
    const usp_mapping *listed = usp_address_space_next_mapping(space, NULL);
    assert_int_equal(usp_address_space_is_empty(space), listed == NULL);
    for (uint64_t address = 0; address < w->scenario.addresses; address++) {
        uint64_t offset = 0;
        assert_ptr_equal(usp_address_space_find(space, address, &offset), model[address].module);
        assert_int_equal(offset, model[address].offset);
        assert_ptr_equal(usp_address_space_mapping_at(space, address),
                         model[address].is_mapped ? listed : NULL);
        if (listed && listed->end == address + 1)
            listed = usp_address_space_next_mapping(space, listed);

        usp_map_value *before = usp_map_insert(&w->seen, space->table->generation << 16 | address);
        require(before);
        uint64_t now = model[address].is_mapped + ((uintptr_t)model[address].module + offset) * 2;
        assert_true(before->number == 0 || before->number == now);
        before->number = now;
    }
    assert_null(listed);
}

static void take_step(world *w) {
    size_t one = next_random(&w->seed) % SPACES;
    size_t other = (one + 1) % SPACES;
    if (one_in(w, w->scenario.steps_per_fork)) {
        usp_address_space_destroy(w->spaces[other]);
        require(usp_address_space_clone(w->spaces[one], &w->spaces[other], NULL) == USP_OK);
        memcpy(w->models[other], w->models[one], sizeof w->models[one]);
    } else {
        change(w, w->spaces[one], w->models[one]);
    }
}

static void play(scenario chosen) {
    static world w;
    w = (world){.scenario = chosen, .seed = 3};
    usp_allocator allocator = {.resize = resize_unreliably, .context = &w};
    usp_context_options options = {.size = sizeof options, .allocator = &allocator};
    usp_context *context = NULL;
    require(usp_context_create(&options, &context, NULL) == USP_OK);
    for (size_t i = 0; i < MODULES; i++)
        w.modules[i] = declare(context, i);
    for (size_t i = 0; i < SPACES; i++)
        require(usp_address_space_create(context, USP_OS_LINUX, &w.spaces[i], NULL) == USP_OK);
    for (unsigned step = 1; step <= chosen.steps; step++) {
        take_step(&w);
        for (size_t i = 0; i < SPACES && step % chosen.steps_per_comparison == 0; i++)
            compare(&w, w.spaces[i], w.models[i]);
    }
    usp_map_deinit(&w.seen);
    for (size_t i = 0; i < SPACES; i++)
        usp_address_space_destroy(w.spaces[i]);
    for (size_t i = 0; i < MODULES; i++)
        usp_module_release(w.modules[i]);
    usp_context_destroy(context);
    assert_int_not_equal(w.refusals, 0);
    assert_int_equal(w.heap.block_count, 0);
}

static void spaces_equal_a_model_through_maps_and_forks(void **state) {
    (void)state;
    play((scenario){.addresses = 64,
                    .longest_mapping = 20,
                    .steps = 2000,
                    .steps_per_comparison = 1,
                    .steps_per_fork = 8,
                    .steps_per_wide_change = 50});
}

static void spaces_of_thousands_of_mappings_equal_a_model(void **state) {
    (void)state;
    play((scenario){.addresses = MOST_ADDRESSES,
                    .longest_mapping = 3,
                    .steps = 60000,
                    .steps_per_comparison = 1000,
                    .steps_per_fork = 200,
                    .steps_per_wide_change = 1000});
}

static void breakpad_ids_follow_the_build_id(void **state) {
    (void)state;
    usp_identity whole = {0};
    usp_identity short_id = {0};
    char text[USP_IDENTITY_TEXT_SIZE];
    usp_identity_set_build_id(
        &whole, BYTES(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20));
    usp_identity_set_build_id(&short_id, BYTES(1, 2, 3, 4, 5, 6, 7, 8));
    assert_string_equal(usp_identity_debug_id(&whole, text), "0403020106050807090A0B0C0D0E0F100");
    assert_string_equal(usp_identity_code_id(&whole, text),
                        "0102030405060708090a0b0c0d0e0f1011121314");
    assert_string_equal(usp_identity_debug_id(&short_id, text),
                        "040302010605080700000000000000000");
    assert_int_equal(usp_identity_compare(&whole, &short_id), USP_MATCH_DIFFERENT);

    usp_identity padded_by_perf = {0};
    uint8_t padded[20] = {1, 2, 3, 4, 5, 6, 7, 8};
    usp_identity_set_build_id(&padded_by_perf, (usp_bytes){padded, sizeof padded});
    assert_int_equal(usp_identity_compare(&padded_by_perf, &short_id), USP_MATCH_SAME);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_equal_a_model_through_maps_and_forks),
        cmocka_unit_test(spaces_of_thousands_of_mappings_equal_a_model),
        cmocka_unit_test(breakpad_ids_follow_the_build_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
