/* The running kernel's list is read in steps, and its modules only when they are needed. */
#include "stack/kernel.h"

#include "support/unit.h"

#include <stdio.h>
#include <unistd.h>

enum { FUNCTION_COUNT = 5000, FUNCTION_SIZE = 16 }; /* their lines fill several reads */

static const uint64_t core = UINT64_C(0xffffffff81000000), driver = UINT64_C(0xffffffffc0000000);

static const char *name_at(usp_kernel_code *kernel, uint64_t address) {
    const char *name = NULL;
    require(usp_kernel_code_find(kernel, address, &name, NULL) == USP_OK);
    return name ? name : "";
}

static void a_module_that_is_loaded_after_the_core_was_read_has_names(void **state) {
    (void)state;
    char path[] = "/tmp/unspool-kallsyms-XXXXXX";
    FILE *list = fdopen(mkstemp(path), "w");
    require(list);
    fprintf(list, "%" PRIx64 " T _stext\n", core);
    uint64_t end = core;
    for (unsigned i = 0; i < FUNCTION_COUNT; i++, end += FUNCTION_SIZE)
        fprintf(list, "%" PRIx64 " t function_%u\n", end, i);
    fprintf(list, "%" PRIx64 " T _etext\n", end);
    fflush(list);

    usp_context *context = NULL;
    usp_kernel_code kernel;
    require(usp_context_create(NULL, &context, NULL) == USP_OK);
    require(usp_kernel_code_init(&kernel, context, NULL) == USP_OK);
    kernel.list_path = path;
    assert_false(usp_kernel_code_has_lasting_name(&kernel, core));
    for (bool is_prepared = false; !is_prepared;)
        require(usp_kernel_code_prepare(&kernel, &is_prepared, NULL) == USP_OK);
    assert_true(usp_kernel_code_has_lasting_name(&kernel, end - 1));
    assert_false(usp_kernel_code_has_lasting_name(&kernel, driver));
    for (uint64_t i = 0; i < FUNCTION_COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "function_%" PRIu64, i);
        assert_string_equal(name_at(&kernel, core + i * FUNCTION_SIZE + 1), name);
    }

    fprintf(list, "%" PRIx64 " t probe\t[driver]", driver);
    fclose(list);
    assert_string_equal(name_at(&kernel, driver + 1), "probe");
    assert_string_equal(name_at(&kernel, core + FUNCTION_SIZE), "function_1");
    usp_kernel_code_deinit(&kernel);
    usp_context_destroy(context);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_module_that_is_loaded_after_the_core_was_read_has_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
