#include "profile/call_tree.h"

#include "support/unit.h"

/* Stacks of this depth, of frames 1 to 7, are numbers in base 8 without zeros. */
enum { DEPTH = 5, FRAMES = 7, STACK_NUMBERS = 1 << (3 * DEPTH) };

static uint32_t number_of(const usp_call_tree *tree, uint32_t node) {
    uint32_t number = 0;
    for (unsigned shift = 0; node != USP_NO_NODE; shift += 3) {
        number |= tree->nodes.items[node].frame << shift;
        assert_true(tree->nodes.items[node].parent < node ||
                    tree->nodes.items[node].parent == USP_NO_NODE);
        node = tree->nodes.items[node].parent;
    }
    return number;
}

static void fill_and_compare(usp_call_tree *tree, uint64_t seed) {
    static uint64_t counts[STACK_NUMBERS];
    static bool is_reached[STACK_NUMBERS];
    memset(counts, 0, sizeof counts);
    memset(is_reached, 0, sizeof is_reached);
    size_t reached_count = 0;
    for (unsigned i = 0; i < 20000; i++) {
        uint32_t node = USP_NO_NODE;
        uint32_t number = 0;
        for (uint64_t left = 1 + next_random(&seed) % DEPTH; left > 0; left--) {
            uint32_t frame = 1 + (uint32_t)(next_random(&seed) % FRAMES);
            number = number << 3 | frame;
            assert_int_equal(usp_call_tree_find_child(tree, node, frame) != USP_NO_NODE,
                             is_reached[number]);
            require(usp_call_tree_descend(tree, &node, frame));
            reached_count += !is_reached[number];
            is_reached[number] = true;
        }
        require(usp_call_tree_add(tree, node, (uint64_t[]){1, number}));
        counts[number]++;
    }
    assert_int_equal(tree->nodes.count, reached_count);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t number = number_of(tree, node);
        const uint64_t *values = usp_call_tree_values(tree, node);
        assert_int_equal(values != NULL, counts[number] > 0);
        if (values)
            assert_true(values[0] == counts[number] && values[1] == counts[number] * number);
    }
}

static void agrees_with_a_table_of_all_stacks_before_and_after_clearing(void **state) {
    (void)state;
    usp_call_tree tree = {.column_count = 2};
    fill_and_compare(&tree, 1);
    usp_call_tree_clear(&tree);
    fill_and_compare(&tree, 2);
    usp_call_tree_deinit(&tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_table_of_all_stacks_before_and_after_clearing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
