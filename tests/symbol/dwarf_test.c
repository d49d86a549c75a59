/* What the command line does not show of the DWARF source, tried on this program's own DWARF. */
#include "base/text.h"
#include "module/module_symbols.h"
#include "support/failing_heap.h"
#include "support/unit.h"
#include "symbol/source.h"

enum {
    SWEPT_SIZE = 20000,
    DESCRIPTION_SIZE = 4096,
};

static usp_module *open_self(usp_context *context) {
    usp_module *module = NULL;
    assert_int_equal(usp_module_open(context, "/proc/self/exe", USP_CPU_UNKNOWN, &module, NULL), 0);
    return module;
}

static uint64_t offset_of(usp_module *module, const char *name) {
    const usp_symbol_table *table = usp_module_symbol_table(module);
    for (size_t i = 0; i < table->symbols.count; i++)
        if (strcmp(table->symbols.items[i].name, name) == 0)
            return table->symbols.items[i].start;
    fail_msg("%s has no symbol", name);
    return 0;
}

static void describe(usp_symbol_query *query, uint64_t offset, char text[DESCRIPTION_SIZE]) {
    query->offset = offset;
    assert_true(usp_symbol_query_run(query));
    text[0] = '\0';
    for (size_t i = 0; i < query->symbols.count; i++) {
        const usp_symbol *s = &query->symbols.items[i];
        size_t used = strlen(text);
        usp_format(text + used, DESCRIPTION_SIZE - used, "%s %s:%u:%u;",
                   s->function ? s->function : "", s->file ? s->file : "", s->line, s->column);
    }
}

static void answers_hold_for_their_extent(void **state) {
    (void)state;
    usp_context *context = NULL;
    assert_int_equal(usp_context_create(NULL, &context, NULL), USP_OK);
    usp_module *module = open_self(context);
    for (uint32_t flags = 0; flags <= (USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES);
         flags++) {
        usp_symbol_query query = usp_symbol_query_with_flags(flags, NULL);
        query.module = module;
        query.wants_extent = true;
        uint64_t start = offset_of(module, "usp_dwarf_lines_read") - SWEPT_SIZE / 2;
        uint64_t until = 0;
        size_t extents = 0;
        char expected[DESCRIPTION_SIZE];
        char found[DESCRIPTION_SIZE];
        for (uint64_t offset = start; offset < start + SWEPT_SIZE; offset++) {
            describe(&query, offset, offset < until ? found : expected);
            assert_true(query.valid_until > offset);
            if (offset < until) {
                assert_string_equal(found, expected);
            } else {
                until = query.valid_until;
                extents++;
            }
        }
        assert_in_range(extents, 2, SWEPT_SIZE / 2);
        usp_symbol_query_deinit(&query);
    }
    usp_module_release(module);
    usp_context_destroy(context);
}

static void without_inlines_the_line_is_that_of_the_outermost_call(void **state) {
    (void)state;
    usp_context *context = NULL;
    assert_int_equal(usp_context_create(NULL, &context, NULL), USP_OK);
    usp_symbol_query all = usp_symbol_query_with_flags(0, NULL);
    usp_symbol_query outer = usp_symbol_query_with_flags(USP_SYMBOLIZER_NO_INLINES, NULL);
    all.module = outer.module = open_self(context);
    uint64_t start = offset_of(all.module, "usp_dwarf_lines_find");
    usp_function_symbol function;
    assert_true(usp_symbol_table_find(usp_module_symbol_table(all.module), start, &function));
    size_t deepest = 0;
    for (all.offset = start; all.offset < start + function.size; all.offset++) {
        outer.offset = all.offset;
        assert_true(usp_symbol_query_run(&all) && usp_symbol_query_run(&outer));
        assert_int_equal(outer.symbols.count, 1);
        const usp_symbol *only = outer.symbols.items;
        assert_string_equal(only->function, "usp_dwarf_lines_find");
        assert_true(usp_ends_with(only->compile_unit, "dwarf/lines.c"));
        assert_int_equal(only->function_offset, start);
        assert_int_equal(only->line, all.symbols.items[all.symbols.count - 1].line);
        deepest = (size_t)usp_max(deepest, all.symbols.count);
    }
    assert_true(deepest > 1);
    usp_module_release(all.module);
    usp_symbol_query_deinit(&all);
    usp_symbol_query_deinit(&outer);
    usp_context_destroy(context);
}

/* True if the allocator never failed. */
static bool look_up_with(failing_heap *heap, uint64_t offset) {
    usp_allocator allocator = failing_heap_allocator(heap);
    usp_context_options options = {.size = sizeof options, .allocator = &allocator};
    usp_context *context = NULL;
    usp_symbol_query query = usp_symbol_query_with_flags(0, &allocator);
    query.offset = offset;
    if (usp_context_create(&options, &context, NULL) == USP_OK &&
        usp_module_open(context, "/proc/self/exe", USP_CPU_UNKNOWN, &query.module, NULL) ==
            USP_OK) {
        /* A failure must not be remembered as the answer. */
        assert_true(usp_symbol_query_run(&query) || usp_symbol_query_run(&query));
        assert_true(query.symbols.count > 0 && query.symbols.items[0].line > 0);
    }
    usp_symbol_query_deinit(&query);
    usp_module_release(query.module);
    usp_context_destroy(context);
    assert_int_equal(heap->block_count, 0);
    return !failing_heap_has_failed(heap);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    usp_context *context = NULL;
    assert_int_equal(usp_context_create(NULL, &context, NULL), USP_OK);
    usp_module *module = open_self(context);
    uint64_t offset = offset_of(module, "usp_dwarf_lines_find");
    usp_module_release(module);
    usp_context_destroy(context);
    size_t successes = 0;
    while (!look_up_with(&(failing_heap){.failing_request = successes + 1}, offset))
        successes++;
    assert_true(successes > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_hold_for_their_extent),
        cmocka_unit_test(without_inlines_the_line_is_that_of_the_outermost_call),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
