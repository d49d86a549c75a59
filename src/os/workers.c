#include "os/workers.h"

#include "base/bytes.h"
#include "os/processors.h"
#include "os/thread.h"

static size_t chosen_count;
static _Thread_local bool works_alone;

size_t usp_worker_count(void) {
    if (works_alone)
        return 1;
    return (size_t)usp_min(chosen_count ? chosen_count : usp_processor_count(), USP_MAX_WORKERS);
}

void usp_choose_worker_count(size_t count) {
    chosen_count = count;
}

void usp_work_alone(bool is_alone) {
    works_alone = is_alone;
}

void usp_run_workers(void (*work)(void *item), void *items, size_t count, size_t item_size) {
    usp_task tasks[USP_MAX_WORKERS];
    for (size_t i = 1; i < count; i++)
        usp_task_start(&tasks[i], work, (char *)items + i * item_size);
    if (count)
        work(items);
    for (size_t i = 1; i < count; i++)
        usp_task_await(&tasks[i]);
}
