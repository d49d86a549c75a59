#include "source/perf/pager.h"

#include "os/workers.h"

enum {
    LEAD = 4 << 20,        /* more than the reader takes between two deliveries */
    LEAST_FETCH = 2 << 20, /* less is not worth waking the thread for */
    FAULT_SIZE = 64 << 10, /* Linux maps this much around a fault */
};

void usp_pager_init(usp_pager *pager) {
    *pager = (usp_pager){0};
    usp_background_init(&pager->background, usp_worker_count() > 1);
}

void usp_pager_deinit(usp_pager *pager) {
    usp_background_deinit(&pager->background);
}

static usp_bytes take_unwanted(usp_pager *pager) {
    usp_bytes unwanted = usp_bytes_clip(pager->file->bytes, pager->unwanted_from,
                                        pager->unwanted_to - pager->unwanted_from);
    pager->unwanted_from = pager->unwanted_to;
    return unwanted;
}

/* Reading a byte is faster than MADV_POPULATE_READ, which looks at each page. */
static void move_window(void *argument) {
    const usp_pager *pager = argument;
    usp_mapped_file_drop_pages(pager->file, pager->to_drop);
    const volatile uint8_t *bytes = pager->to_fetch.data;
    for (size_t at = 0; at < pager->to_fetch.size; at += FAULT_SIZE)
        (void)bytes[at];
}

void usp_pager_advance(usp_pager *pager, uint64_t position) {
    uint64_t from = usp_max(pager->fetched_up_to, position);
    uint64_t to = (position + LEAD) / FAULT_SIZE * FAULT_SIZE;
    if (!pager->file || !pager->background.wants_thread || to < from + LEAST_FETCH ||
        from + LEAST_FETCH > pager->file->bytes.size)
        return;
    usp_background_await(&pager->background, &pager->job);
    pager->to_drop = take_unwanted(pager);
    pager->to_fetch = usp_bytes_clip(pager->file->bytes, from, to - from);
    pager->fetched_up_to = to;
    usp_background_add(&pager->background, &pager->job, move_window, pager);
}

/* A fetch that is under way could map the stretch again, so it is waited for. */
void usp_pager_drop(usp_pager *pager, uint64_t from, uint64_t to) {
    if (!pager->file || from >= to)
        return;
    if (pager->unwanted_from < pager->unwanted_to) {
        usp_background_await(&pager->background, &pager->job);
        usp_mapped_file_drop_pages(pager->file, take_unwanted(pager));
    }
    pager->unwanted_from = from;
    pager->unwanted_to = to;
    if (!pager->background.task.has_thread)
        usp_mapped_file_drop_pages(pager->file, take_unwanted(pager));
}
