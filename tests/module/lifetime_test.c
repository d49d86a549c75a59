/* How long modules live, and when they give way to fresh ones. The binary is a copy of this test.
 */
#include "base/text.h"
#include "module/context.h"
#include "module/renewal.h"
#include "module/spec.h"
#include "module/staleness.h"
#include "os/read_all.h"
#include "support/unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct world {
    usp_context *context;
    char folder[64], path[128];
} world;

static int set_up(void **state) {
    world *w = *state = calloc(1, sizeof *w);
    require(w);
    usp_format(w->folder, sizeof w->folder, "/tmp/unspool-test-XXXXXX");
    require(mkdtemp(w->folder));
    usp_format(w->path, sizeof w->path, "%s/program", w->folder);
    return usp_context_create(NULL, &w->context, NULL) != USP_OK;
}

static int tear_down(void **state) {
    world *w = *state;
    usp_context_destroy(w->context);
    unlink(w->path);
    int result = rmdir(w->folder);
    free(w);
    return result;
}

/* Writes in place, as cp does. Each copy gets a time of its own, however coarse the clock is. */
static void copy_binary(const world *w, const char *original) {
    static time_t seconds;
    usp_buffer bytes = {0};
    require(usp_read_all(NULL, original, &bytes, NULL) == USP_OK);
    usp_file file = {open(w->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    require(usp_file_write(file, usp_buffer_bytes(&bytes), NULL) == USP_OK);
    seconds++;
    require(futimens((int)file.handle, (struct timespec[]){{seconds, 0}, {seconds, 0}}) == 0);
    usp_file_close(file);
    usp_vector_deinit(NULL, &bytes);
}

static usp_module *declare(const world *w, const char *path) {
    usp_module *module = NULL;
    require(usp_module_declare(w->context, &(usp_module_spec){.path = path}, &module, NULL) ==
            USP_OK);
    return module;
}

static usp_module *renew(usp_module *module) {
    usp_module *fresh = NULL;
    require(usp_module_renew(module, &fresh, NULL) == USP_OK);
    return fresh;
}

static size_t count_modules(const world *w) {
    return usp_module_registry_count(&w->context->registry);
}

static void without_a_budget_a_module_goes_with_its_last_reference(void **state) {
    world *w = *state;
    usp_module *first = declare(w, "/absent/a");
    usp_module *second = declare(w, "/absent/a");
    assert_ptr_equal(first, second);
    usp_module_release(first);
    assert_int_equal(count_modules(w), 1);
    usp_module_release(second);
    assert_int_equal(count_modules(w), 0);
}

static void the_module_that_was_unused_for_longest_goes_first(void **state) {
    world *w = *state;
    usp_module_registry *registry = &w->context->registry;
    registry->budget = UINT64_MAX;
    usp_module_release(declare(w, "/absent/a"));
    registry->budget = 2 * registry->unused_cost;
    usp_module_release(declare(w, "/absent/b"));
    usp_module_release(declare(w, "/absent/a"));
    usp_module *in_use = declare(w, "/absent/used");
    usp_module_release(declare(w, "/absent/c"));
    assert_int_equal(count_modules(w), 3);
    assert_string_equal(usp_module_name(registry->oldest_unused), "a");
    assert_string_equal(usp_module_name(registry->newest_unused), "c");
    usp_module_release(in_use);
    assert_string_equal(usp_module_name(registry->oldest_unused), "c");
    assert_int_equal(registry->unused_cost, registry->budget);
}

static void a_module_beyond_the_budget_pushes_no_other_out(void **state) {
    world *w = *state;
    usp_module_registry *registry = &w->context->registry;
    registry->budget = UINT64_MAX;
    usp_module_release(declare(w, "/absent/small"));
    registry->budget = 2 * registry->unused_cost;
    copy_binary(w, "/proc/self/exe");
    usp_module *large = declare(w, w->path);
    assert_non_null(usp_module_file(large, USP_ROLE_CODE));
    usp_module_release(large);
    assert_int_equal(count_modules(w), 1);
    assert_string_equal(usp_module_name(registry->oldest_unused), "small");
}

static void a_failed_search_expires(void **state) {
    world *w = *state;
    usp_module *old = declare(w, w->path);
    assert_null(usp_module_file(old, USP_ROLE_CODE));
    copy_binary(w, "/proc/self/exe");
    usp_module *same = declare(w, w->path);
    assert_ptr_equal(same, old);
    assert_null(usp_module_file(same, USP_ROLE_CODE));

    /* An hour passes. The difference is right even where it wraps around. */
    usp_search *search = (usp_search *)usp_module_finished_search(old, USP_ROLE_CODE);
    search->made_at -= UINT64_C(3600) * 1000 * 1000 * 1000;
    assert_true(usp_module_has_expired_search(old));
    usp_module *fresh[] = {declare(w, w->path), renew(old)};
    for (size_t i = 0; i < USP_COUNT_OF(fresh); i++) {
        assert_non_null(usp_module_file(fresh[i], USP_ROLE_CODE));
        usp_module_release(fresh[i]);
    }
    assert_null(usp_module_file(old, USP_ROLE_CODE));
    usp_module_release(same);
    usp_module_release(old);
}

static void a_changed_binary_is_taken_again_only_if_it_is_the_same_build(void **state) {
    world *w = *state;
    static const struct {
        const char *written;
        bool is_taken;
    } rows[] = {{"/proc/self/exe", true}, {"/bin/sh", false}};
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        copy_binary(w, "/proc/self/exe");
        usp_module *old = declare(w, w->path);
        assert_non_null(usp_module_file(old, USP_ROLE_CODE));
        usp_module *same = renew(old);
        assert_ptr_equal(same, old);

        copy_binary(w, rows[i].written);
        usp_error change;
        assert_int_equal(usp_module_check_unchanged(old, &change), USP_E_MISMATCH);
        assert_string_equal(change.subject, w->path);
        usp_module *fresh = renew(old);
        assert_ptr_not_equal(fresh, old);
        assert_int_equal(usp_module_file(fresh, USP_ROLE_CODE) != NULL, rows[i].is_taken);
        assert_int_equal(usp_module_problem(fresh) == NULL, rows[i].is_taken);
        usp_module_release(fresh);
        usp_module_release(same);
        usp_module_release(old);
    }
}

static void a_renewed_module_keeps_a_binary_that_was_deleted(void **state) {
    world *w = *state;
    copy_binary(w, "/proc/self/exe");
    usp_module *old = declare(w, w->path);
    assert_non_null(usp_module_file(old, USP_ROLE_CODE));
    usp_search *search = (usp_search *)usp_module_search(old, USP_ROLE_BREAKPAD);
    require(search && !search->found);
    search->has_skipped_servers = true;
    search->problem.why = "has failed in another way than it will now";
    require(unlink(w->path) == 0);
    usp_module *fresh = renew(old);
    assert_ptr_not_equal(fresh, old);
    usp_module_release(old);
    assert_non_null(usp_module_file(fresh, USP_ROLE_CODE));
    usp_module_release(fresh);
}

#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_WORLD(without_a_budget_a_module_goes_with_its_last_reference),
        IN_A_WORLD(the_module_that_was_unused_for_longest_goes_first),
        IN_A_WORLD(a_module_beyond_the_budget_pushes_no_other_out),
        IN_A_WORLD(a_failed_search_expires),
        IN_A_WORLD(a_changed_binary_is_taken_again_only_if_it_is_the_same_build),
        IN_A_WORLD(a_renewed_module_keeps_a_binary_that_was_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
