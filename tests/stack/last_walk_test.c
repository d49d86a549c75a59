#include "stack/last_walk.h"

#include "support/unit.h"

enum {
    STACK = 0x7000,
    FRAME_SIZE = 256,
    FRAME_COUNT = 5,
    THREAD = 7,
    TIME = 1000 * 1000 * 1000,
    MS = 1000 * 1000,
    NONE = -1,
};

typedef struct row {
    const char *name;
    int first_met; /* the frame from which on the last walk serves */
    /* How the last walk was. */
    usp_end end;
    bool has_gap;
    /* What has changed since. */
    uint64_t other_thread, delay, remappings;
    size_t changed_byte;
    uint64_t changed_states; /* a bit for each frame */
    size_t lost_bytes;       /* from the top of the stack's copy */
} row;

static int first_frame_met(const row *r) {
    uint8_t bytes[FRAME_COUNT * FRAME_SIZE] = {0};
    usp_memory memory = {.window_address = STACK, .window = bytes, .window_size = sizeof bytes};
    usp_mapping_table table = {0};
    usp_address_space space = {.table = &table};
    usp_frame frames[FRAME_COUNT];
    uint64_t hashes[FRAME_COUNT];
    usp_frame_meaning meanings[FRAME_COUNT] = {[3].has_gap = r->has_gap};
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        frames[i] = (usp_frame){.sp = STACK + i * FRAME_SIZE};
        hashes[i] = 100 + i;
    }
    usp_walk walk = {.frame_stride = sizeof *frames,
                     .space = &space,
                     .memory = &memory,
                     .frames = frames,
                     .frame_count = FRAME_COUNT,
                     .end = r->end};
    usp_last_walk last = {0};
    usp_last_walk_keep(&last, THREAD, TIME, &walk, hashes, meanings, &(usp_language_stack){0});

    bytes[r->changed_byte] = r->changed_byte != 0;
    memory.window_size -= r->lost_bytes;
    table.generation += r->remappings;
    usp_walk_comparison comparison =
        usp_last_walk_compare(&last, THREAD + r->other_thread, TIME + r->delay, &walk);
    int met = NONE;
    for (int i = 0; i < FRAME_COUNT && met == NONE; i++)
        if (usp_walk_comparison_meets(&comparison, frames[i].sp,
                                      hashes[i] + (r->changed_states >> i & 1) * 50))
            met = (int)comparison.index;
    usp_last_walk_deinit(&last, NULL);
    return met;
}

static void serves_only_for_what_has_not_changed(void **state) {
    (void)state;
    static const row rows[] = {
        {"nothing has changed", 0, .delay = MS},
        {"a frame's first byte", 3, .changed_byte = (size_t)2 * FRAME_SIZE},
        {"a frame's last byte", 2, .changed_byte = (size_t)2 * FRAME_SIZE - 1},
        {"the inner frames' registers", 2, .changed_states = 3},
        {"another thread", NONE, .other_thread = 1},
        {"much later", NONE, .delay = (uint64_t)50 * MS},
        {"other mappings", NONE, .remappings = 1},
        {"a copy that ends sooner", NONE, .lost_bytes = (size_t)2 * FRAME_SIZE},
        {"a walk that did not reach the root", NONE, .end = USP_END_NO_RULE},
        {"a walk with a gap", NONE, .has_gap = true},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++)
        if (first_frame_met(&rows[i]) != rows[i].first_met)
            fail_msg("%s: met at frame %d", rows[i].name, first_frame_met(&rows[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(serves_only_for_what_has_not_changed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
