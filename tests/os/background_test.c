#include "os/background.h"

#include "support/unit.h"

enum { JOB_COUNT = 6 };

/* Each job adds its number to `order` as a digit, once the test has let go of `gate`. */
typedef struct jobs {
    usp_mutex gate;
    unsigned order;
    struct numbered_job {
        usp_job job;
        struct jobs *all;
        unsigned number;
    } items[JOB_COUNT + 1];
} jobs;

static void run_job(void *argument) {
    const struct numbered_job *item = argument;
    usp_mutex_lock(&item->all->gate);
    item->all->order = 10 * item->all->order + item->number;
    usp_mutex_unlock(&item->all->gate);
}

static void add(usp_background *background, jobs *all, unsigned number) {
    struct numbered_job *item = &all->items[number];
    *item = (struct numbered_job){.all = all, .number = number};
    usp_background_add(background, &item->job, run_job, item);
}

static void runs_in_order_all_jobs_that_are_not_taken_back(void **state) {
    (void)state;
    jobs all = {0};
    usp_background background;
    usp_mutex_init(&all.gate);
    usp_background_init(&background, true);
    assert_true(usp_background_start(&background));

    usp_mutex_lock(&all.gate);
    for (unsigned number = 1; number < JOB_COUNT; number++)
        add(&background, &all, number);
    assert_false(usp_background_take_back(&background, &all.items[1].job));
    assert_true(usp_background_take_back(&background, &all.items[3].job));
    assert_false(usp_background_is_pending(&background, &all.items[3].job));
    assert_false(usp_background_take_back(&background, &all.items[3].job));
    assert_true(usp_background_take_back(&background, &all.items[JOB_COUNT - 1].job));
    add(&background, &all, JOB_COUNT);
    add(&background, &all, 3);
    usp_mutex_unlock(&all.gate);

    usp_background_await_all(&background);
    assert_int_equal(all.order, 12463);
    assert_false(usp_background_take_back(&background, &all.items[2].job));
    usp_background_deinit(&background);
    usp_mutex_deinit(&all.gate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_in_order_all_jobs_that_are_not_taken_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
