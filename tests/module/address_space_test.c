#include "module/address_space.h"

#include "base/map.h"
#include "base/text.h"
#include "support/unit.h"

enum { ADDRESSES = 64, SPACES = 3, MODULES = 3 };

typedef struct meaning {
    bool is_mapped;
    const usp_module *module;
    uint64_t offset;
} meaning;

static usp_module *declare(usp_context *context, size_t number) {
    char path[32];
    usp_format(path, sizeof path, "/absent/%zu", number);
    usp_module *module = NULL;
    require(usp_module_declare(context, &(usp_module_spec){.path = path}, &module, NULL) == USP_OK);
    return module;
}

static void change(usp_context *context, usp_address_space *space, meaning *model, uint64_t *seed) {
    uint64_t start = next_random(seed) % ADDRESSES;
    uint64_t size = 1 + next_random(seed) % usp_min(ADDRESSES - start, 20);
    size_t choice = next_random(seed) % (MODULES + 2);
    usp_module *module = choice < MODULES ? declare(context, choice) : NULL;
    bool maps = choice <= MODULES;
    require((maps ? usp_address_space_add_image(space, module, start, size, NULL)
                  : usp_address_space_remove(space, start, size, NULL)) == USP_OK);
    for (uint64_t i = 0; i < size; i++)
        model[start + i] = (meaning){maps, module, module ? i : 0};
    usp_module_release(module);
}

/* Caches rely on this: within a generation, no mapped address ever changes its meaning. */
static void compare(const usp_address_space *space, const meaning *model, usp_map *seen) {
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        uint64_t offset = 0;
        assert_ptr_equal(usp_address_space_find(space, address, &offset), model[address].module);
        assert_int_equal(offset, model[address].offset);
        assert_int_equal(usp_address_space_mapping_at(space, address) != NULL,
                         model[address].is_mapped);
        usp_map_value *before = usp_map_insert(seen, space->table->generation << 8 | address);
        require(before);
        uint64_t now = model[address].is_mapped + ((uintptr_t)model[address].module + offset) * 2;
        assert_true(before->number == 0 || before->number == now);
        before->number = now;
    }
}

static void spaces_equal_a_model_through_maps_and_forks(void **state) {
    (void)state;
    usp_context *context = NULL;
    usp_address_space *spaces[SPACES];
    static meaning models[SPACES][ADDRESSES];
    require(usp_context_create(NULL, &context, NULL) == USP_OK);
    for (size_t i = 0; i < SPACES; i++)
        require(usp_address_space_create(context, USP_OS_LINUX, &spaces[i], NULL) == USP_OK);
    usp_map seen = {0};
    uint64_t seed = 3;
    for (int step = 0; step < 2000; step++) {
        size_t one = next_random(&seed) % SPACES;
        size_t other = (one + 1) % SPACES;
        if (next_random(&seed) % 8 == 0) {
            usp_address_space_destroy(spaces[other]);
            require(usp_address_space_clone(spaces[one], &spaces[other], NULL) == USP_OK);
            memcpy(models[other], models[one], sizeof models[one]);
        } else {
            change(context, spaces[one], models[one], &seed);
        }
        for (size_t i = 0; i < SPACES; i++)
            compare(spaces[i], models[i], &seen);
    }
    usp_map_deinit(&seen);
    for (size_t i = 0; i < SPACES; i++)
        usp_address_space_destroy(spaces[i]);
    usp_context_destroy(context);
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
        cmocka_unit_test(breakpad_ids_follow_the_build_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
