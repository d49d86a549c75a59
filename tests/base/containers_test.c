#include "base/interner.h"
#include "base/sorted.h"
#include "base/text.h"

#include "support/unit.h"

static void a_map_equals_an_array_under_random_changes(void **state) {
    (void)state;
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0};
    usp_map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = next_random(&seed) % KEYS;
        bool removes = next_random(&seed) % 3 == 0;
        model[key] = removes ? 0 : step;
        usp_map_value *value = removes ? NULL : usp_map_insert(&map, key << 40);
        if (value)
            value->number = step;
        else
            usp_map_remove(&map, key << 40);
        key = next_random(&seed) % KEYS;
        value = usp_map_find(&map, key << 40);
        assert_int_equal(value ? value->number : 0, model[key]);
    }
    uint64_t difference = 0;
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&map, &position));)
        difference += value->number;
    for (size_t key = 0; key < KEYS; key++)
        difference -= model[key];
    assert_int_equal(difference, 0);
    usp_map_deinit(&map);
}

static void sorting_is_stable_and_searching_counts(void **state) {
    (void)state;
    enum { COUNT = 2000 };
    static struct { uint64_t key, arrival; } items[COUNT];
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT; i++) {
        items[i].key = next_random(&seed) & 0x8100000300000f01;
        items[i].arrival = i;
    }
    require(usp_sort_by_key(NULL, items, COUNT, sizeof items[0]));
    for (size_t i = 1; i < COUNT; i++) {
        if (items[i - 1].key == items[i].key) {
            assert_true(items[i - 1].arrival < items[i].arrival);
            continue;
        }
        assert_true(items[i - 1].key < items[i].key);
        assert_int_equal(usp_sorted_count_up_to(items, COUNT, sizeof items[0], items[i].key - 1),
                         i);
    }
    assert_int_equal(usp_sorted_count_up_to(items, COUNT, sizeof items[0], UINT64_MAX), COUNT);
}

static void an_interner_numbers_distinct_texts(void **state) {
    (void)state;
    usp_interner interner;
    usp_interner_init(&interner, NULL);
    for (uint32_t i = 0; i < 6000; i++) {
        char text[32];
        uint32_t id = 0;
        usp_format(text, sizeof text, "%.*s%" PRIu32, (int)(i % 3000 % 13), "padding-text-",
                   i % 3000);
        require(usp_interner_add_string(&interner, text, &id));
        assert_int_equal(id, i % 3000);
        assert_string_equal(usp_interner_get(&interner, id), text);
    }
    usp_interner_deinit(&interner);
}

static void numbers_parse_whole_or_not_at_all(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool is_valid;
        uint64_t value;
    } rows[] = {
        {"0XfF", true, 255}, {"ffffffffffffffff", true, UINT64_MAX},
        {"0x", false, 0},    {"10000000000000000", false, 0},
        {"12g", false, 0},   {"-1", false, 0},
        {"", false, 0},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        uint64_t value = 0;
        if (usp_parse_hex(usp_bytes_of_string(rows[i].text), &value) != rows[i].is_valid ||
            value != rows[i].value)
            fail_msg("'%s' gave %#" PRIx64, rows[i].text, value);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_equals_an_array_under_random_changes),
        cmocka_unit_test(sorting_is_stable_and_searching_counts),
        cmocka_unit_test(an_interner_numbers_distinct_texts),
        cmocka_unit_test(numbers_parse_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
