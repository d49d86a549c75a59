/* The walker's calls, on this program's own code and on stacks made of its return addresses. */
#include "unwind/walker.h"

#include "source/process/mapper.h"
#include "support/failing_heap.h"
#include "support/unit.h"

#include <execinfo.h>
#include <unistd.h>

enum { WALKS = 200, WORDS = 256, CAPACITY = 40, STACK = 0x7000000, KNOWN = 32 };

static usp_context *context;
static usp_mapper mapper;
static usp_address_space *space;
static usp_walker *walker;

typedef struct thread {
    usp_registers registers;
    usp_memory memory;
    uint64_t stack[WORDS];
    usp_frame frames[CAPACITY];
} thread;

static int set_up(void **state) {
    (void)state;
    require(usp_context_create(NULL, &context, NULL) == USP_OK);
    require(usp_address_space_create(context, USP_OS_LINUX, &space, NULL) == USP_OK);
    require(usp_walker_create(context, NULL, &walker, NULL) == USP_OK);
    usp_mapper_init(&mapper, context);
    return usp_mapper_add_live_process(&mapper, space, (uint32_t)getpid(), NULL);
}

static int tear_down(void **state) {
    (void)state;
    usp_walker_destroy(walker);
    usp_address_space_destroy(space);
    usp_mapper_deinit(&mapper);
    usp_context_destroy(context);
    return 0;
}

/* Mostly real return addresses, with pointers into the stack and rubbish between them. */
static uint64_t random_word(uint64_t *seed) {
    static void *known[KNOWN];
    static int count;
    if (count == 0)
        count = backtrace(known, KNOWN);
    uint64_t value = next_random(seed);
    switch (next_random(seed) % 16) {
    case 0:
        return value >> (value % 64);
    case 1:
    case 2:
        return STACK + value % WORDS * 8;
    default:
        return (uintptr_t)known[value % (uint64_t)count];
    }
}

static usp_walk make_walk(thread *t, uint64_t *seed) {
    t->registers = (usp_registers){.cpu = USP_CPU_X86_64};
    for (unsigned i = 0; i <= USP_X86_64_RIP; i++)
        usp_registers_set(&t->registers, i, random_word(seed));
    t->registers.values[USP_X86_64_RIP] += next_random(seed) % 64;
    t->registers.values[USP_X86_64_RSP] = STACK;
    for (size_t i = 0; i < WORDS; i++)
        t->stack[i] = random_word(seed);
    t->memory = (usp_memory){.window_address = STACK,
                             .window = t->stack,
                             .window_size = next_random(seed) % (WORDS * 8)};
    return (usp_walk){.size = sizeof(usp_walk),
                      .frame_stride = sizeof(usp_frame),
                      .space = space,
                      .registers = &t->registers,
                      .memory = &t->memory,
                      .frames = t->frames,
                      .frame_capacity = 1 + (uint32_t)(next_random(seed) % CAPACITY)};
}

static void assert_same(const usp_walk *a, const usp_walk *b) {
    assert_int_equal(a->end, b->end);
    assert_int_equal(a->frame_count, b->frame_count);
    assert_memory_equal(a->frames, b->frames, a->frame_count * sizeof(usp_frame));
}

static void batch_single_and_full_walks_agree_on_any_stack(void **state) {
    (void)state;
    static thread threads[WALKS];
    usp_walk walks[WALKS];
    uint64_t seed = 4;
    uint64_t ends_seen = 0;
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < WALKS; i++)
            walks[i] = make_walk(&threads[i], &seed);
        require(usp_walker_walk_batch(walker, walks, WALKS, NULL) == USP_OK);
        for (size_t i = 0; i < WALKS; i++) {
            usp_frame frames[CAPACITY];
            usp_walk again = walks[i];
            again.frames = frames;
            require(usp_walker_walk(walker, &again, NULL) == USP_OK);
            assert_same(&walks[i], &again);
            usp_walker_run_fully(walker, &again);
            assert_same(&walks[i], &again);
            ends_seen |= usp_bit(again.end);
        }
    }
    uint64_t usual = usp_bit(USP_END_ROOT) | usp_bit(USP_END_STACK_EXHAUSTED) |
                     usp_bit(USP_END_NO_MODULE) | usp_bit(USP_END_DEPTH_LIMIT);
    assert_int_equal(ends_seen & usual, usual);
}

/* More generations than the cache has tags for, each of which gives the pc another meaning. */
static void a_rule_does_not_outlive_its_mapping(void **state) {
    (void)state;
    uint64_t pc = (uintptr_t)make_walk;
    usp_mapping mapping = *usp_address_space_mapping_at(space, pc);
    usp_module_retain(mapping.module);
    static thread t;
    uint64_t seed = 5;
    usp_walk walk = make_walk(&t, &seed);
    t.registers = (usp_registers){.cpu = USP_CPU_X86_64};
    usp_registers_set(&t.registers, USP_X86_64_RIP, pc);
    usp_registers_set(&t.registers, USP_X86_64_RSP, STACK);
    t.stack[0] = 0;
    t.memory.window_size = sizeof t.stack;
    for (int i = 0; i < 3 * USP_LAST_TAG; i++) {
        bool is_there = i % 3 != 1;
        require(usp_address_space_remove(space, mapping.start, 1, NULL) == USP_OK);
        require(usp_address_space_add_mapping(space, is_there ? mapping.module : NULL,
                                              mapping.start, mapping.end - mapping.start,
                                              mapping.start - mapping.origin, NULL) == USP_OK);
        require(usp_walker_walk(walker, &walk, NULL) == USP_OK);
        assert_int_equal(walk.end, is_there ? USP_END_ROOT : USP_END_NO_MODULE);
    }
    usp_module_release(mapping.module);
}

static void a_rule_that_memory_was_lacking_for_is_sought_again(void **state) {
    (void)state;
    static const char records[] = "MODULE Linux x86_64 5A9832E5287241C1838ED98914E9B7FF1 app\n"
                                  "STACK CFI INIT 0 100 .cfa: $rsp 16 + .ra: .cfa -8 + ^ "
                                  "$rbp: .cfa -16 + ^\n";
    enum { CODE = 0x400000 };
    failing_heap heap = {0};
    usp_allocator allocator = failing_heap_allocator(&heap);
    usp_context_options options = {.size = sizeof options, .allocator = &allocator};
    usp_context *starved = NULL;
    usp_module *module = NULL;
    require(usp_context_create(&options, &starved, NULL) == USP_OK);
    require(usp_module_open_memory(starved, "app.sym", records, strlen(records), &module, NULL) ==
            USP_OK);
    require(usp_address_space_add_image(space, module, CODE, 0x100, NULL) == USP_OK);

    /* The frame pointers lead to the same callers as the table. */
    static thread t = {.registers.cpu = USP_CPU_X86_64,
                       .stack = {STACK + 16, CODE + 0x20, STACK + 32, CODE + 0x30}};
    usp_registers_set(&t.registers, USP_X86_64_RIP, CODE + 0x10);
    usp_registers_set(&t.registers, USP_X86_64_RSP, STACK);
    usp_registers_set(&t.registers, USP_X86_64_RBP, STACK);
    t.memory = (usp_memory){STACK, t.stack, sizeof t.stack, NULL, NULL};
    usp_walk walk = {sizeof walk, sizeof(usp_frame),         space, &t.registers, &t.memory,
                     t.frames,    .frame_capacity = CAPACITY};
    for (int round = 0; round < 2; round++) {
        heap.refuses_all = round == 0;
        require(usp_walker_walk(walker, &walk, NULL) == USP_OK);
        assert_int_equal(walk.frame_count, 3);
        assert_int_equal(t.frames[2].method,
                         heap.refuses_all ? USP_METHOD_FRAME_POINTER : USP_METHOD_TABLE);
    }
    require(usp_address_space_remove(space, CODE, 0x100, NULL) == USP_OK);
    usp_module_release(module);
    usp_context_destroy(starved);
}

static usp_walker_counters counters_of(const usp_walker *counted) {
    usp_walker_counters counters = {.size = sizeof counters};
    require(usp_walker_get_counters(counted, &counters, NULL) == USP_OK);
    return counters;
}

static void a_miss_is_counted_once_and_then_hits(void **state) {
    (void)state;
    enum { COPIES = 5 };
    static thread t = {.registers.cpu = USP_CPU_X86_64, .stack = {1}};
    usp_registers_set(&t.registers, USP_X86_64_RIP, (uintptr_t)make_walk);
    usp_registers_set(&t.registers, USP_X86_64_RSP, STACK);
    t.memory = (usp_memory){STACK, t.stack, sizeof t.stack, NULL, NULL};
    usp_walk walks[COPIES];
    for (size_t i = 0; i < COPIES; i++)
        walks[i] = (usp_walk){sizeof *walks, sizeof(usp_frame),  space, &t.registers, &t.memory,
                              t.frames,      .frame_capacity = 1};
    usp_walker *fresh = NULL;
    require(usp_walker_create(context, NULL, &fresh, NULL) == USP_OK);
    require(usp_walker_walk_batch(fresh, walks, COPIES, NULL) == USP_OK);
    require(usp_walker_walk(fresh, walks, NULL) == USP_OK);
    usp_walker_counters counters = counters_of(fresh);
    assert_int_equal(counters.hits, COPIES);
    assert_int_equal(counters.empty_misses, 1);
    assert_int_equal(counters.common_rules, 1);
    assert_int_equal(counters.full_misses + counters.general_steps + counters.full_walks, 0);

    usp_walker_run_fully(fresh, walks);
    usp_walker_run_fully(fresh, walks);
    counters = counters_of(fresh);
    assert_int_equal(counters.full_walks, 2);
    assert_int_equal(counters.module_hits + counters.module_misses, 2);
    assert_in_range(counters.module_hits, 1, 2);

    usp_walker_counters older = {.size = offsetof(usp_walker_counters, empty_misses),
                                 .empty_misses = 7};
    require(usp_walker_get_counters(fresh, &older, NULL) == USP_OK);
    assert_int_equal(older.hits, COPIES);
    assert_int_equal(older.empty_misses, 7);
    assert_int_equal(usp_walker_get_counters(fresh, &(usp_walker_counters){0}, NULL), USP_E_ARG);
    usp_walker_destroy(fresh);
}

/* Twice as many keys as there is room for, so that sets overflow. */
static void the_cache_gives_each_key_its_own_rule_or_none(void **state) {
    (void)state;
    enum { ROOM = 1 << USP_CACHE_INDEX_BITS, KEYS = 2 * ROOM };
    static usp_walker_cache cache;
    usp_walker_cache_init(&cache);
    usp_walker_counters counters = {0};
    uint64_t seed = 7;
    for (size_t i = 0; i < 4 * KEYS; i++) {
        uint16_t number = (uint16_t)(next_random(&seed) % KEYS);
        uint64_t key = (uint64_t)number << USP_KEY_ADDRESS_SHIFT | 2;
        const usp_cache_entry *slot = usp_walker_cache_first_slot(&cache, key);
        if (slot->key != key && !usp_walker_cache_promote(&cache, key, &counters))
            usp_walker_cache_keep(&cache, key, (usp_packed_rule){.cfa_offset = number});
        assert_int_equal(slot->key, key);
        assert_int_equal(slot->rule.cfa_offset, number);
    }
    assert_in_range(counters.empty_misses, ROOM * 9 / 10, ROOM);
    assert_in_range(counters.full_misses, ROOM, 2 * KEYS);
}

static void wrong_arguments_are_refused(void **state) {
    (void)state;
    static thread t;
    uint64_t seed = 6;
    usp_walk walk = make_walk(&t, &seed);
    walk.frame_stride = 8;
    assert_int_equal(usp_walker_walk(walker, &walk, NULL), USP_E_ARG);
    walk = make_walk(&t, &seed);
    t.registers.valid &= ~usp_bit(USP_X86_64_RSP);
    assert_int_equal(usp_walker_walk(walker, &walk, NULL), USP_E_ARG);

    struct {
        usp_walker_options known;
        uint64_t from_the_future;
    } options = {{.size = sizeof options}, 1};
    usp_walker *other = NULL;
    assert_int_equal(usp_walker_create(context, &options.known, &other, NULL), USP_E_UNSUPPORTED);
    options.from_the_future = 0;
    assert_int_equal(usp_walker_create(context, &options.known, &other, NULL), USP_OK);
    usp_walker_destroy(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_single_and_full_walks_agree_on_any_stack),
        cmocka_unit_test(a_rule_does_not_outlive_its_mapping),
        cmocka_unit_test(a_rule_that_memory_was_lacking_for_is_sought_again),
        cmocka_unit_test(a_miss_is_counted_once_and_then_hits),
        cmocka_unit_test(the_cache_gives_each_key_its_own_rule_or_none),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
