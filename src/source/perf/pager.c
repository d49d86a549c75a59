#include "source/perf/pager.h"

#include "os/workers.h"

enum {
    LEAD = 3 << 19,        /* about what the reader takes between two deliveries */
    MOST_LATE_STEPS = 2,   /* that wait to be dropped */
    LEAST_STEP_COUNT = 8,  /* of a file that is worth a thread */
    FAULT_SIZE = 64 << 10, /* Linux maps this much around a fault */
};

void usp_pager_init(usp_pager *pager) {
    *pager = (usp_pager){0};
    usp_background_init(&pager->background, usp_worker_count() > 1);
}

void usp_pager_deinit(usp_pager *pager) {
    usp_background_deinit(&pager->background);
}

static size_t step_of(uint64_t position) {
    return (size_t)(position / USP_PAGER_STEP);
}

static usp_bytes bytes_of(const usp_pager *pager, size_t first, size_t end) {
    return usp_bytes_clip(pager->file->bytes, (uint64_t)first * USP_PAGER_STEP,
                          (uint64_t)(end - first) * USP_PAGER_STEP);
}

/* Takes up to `most` steps, from `*first` on. Returns how many. */
static size_t take(usp_pager_work *work, size_t most, size_t *first) {
    *first = atomic_load(&work->next);
    for (size_t end; *first < (end = atomic_load(&work->end));) {
        size_t count = (size_t)usp_min(end - *first, most);
        if (atomic_compare_exchange_weak(&work->next, first, *first + count))
            return count;
    }
    return 0;
}

static bool drop_all(usp_pager *pager) {
    size_t first = 0;
    size_t count = take(&pager->dropping, SIZE_MAX, &first);
    if (count > 0)
        usp_mapped_file_drop_pages(pager->file, bytes_of(pager, first, first + count));
    return count > 0;
}

/* Reading a byte is faster than MADV_POPULATE_READ, which looks at each page. A thread that was
 * held up may find that the reader has been there and has dropped the step. */
static void fetch(usp_pager *pager, size_t step) {
    usp_bytes bytes = bytes_of(pager, step, step + 1);
    for (size_t at = 0; at < bytes.size; at += FAULT_SIZE)
        (void)((const volatile uint8_t *)bytes.data)[at];
    if (step < atomic_load(&pager->dropping.next))
        usp_mapped_file_drop_pages(pager->file, bytes);
}

static void move_window(void *argument) {
    usp_pager *pager = argument;
    drop_all(pager);
    for (size_t step = 0; take(&pager->fetching, 1, &step); drop_all(pager)) {
        fetch(pager, step);
        atomic_store(&pager->fetched, step + 1);
    }
}

static bool uses_thread(const usp_pager *pager) {
    return pager->file && pager->background.wants_thread &&
           step_of(pager->file->bytes.size) >= LEAST_STEP_COUNT;
}

void usp_pager_pause(usp_pager *pager, uint64_t position) {
    size_t end = step_of(position + LEAD) + 1;
    if (!uses_thread(pager) || end <= atomic_load(&pager->fetching.end))
        return;
    atomic_store(&pager->fetching.end, end);
    if (!usp_background_is_pending(&pager->background, &pager->job))
        usp_background_add(&pager->background, &pager->job, move_window, pager);
}

/* Two threads that fault in one step would only wait for each other's lock. So the reader takes
 * the step for itself, or, if that is being fetched, does other work meanwhile. */
void usp_pager_enter(usp_pager *pager, uint64_t position) {
    size_t step = step_of(position);
    if (step < pager->entered || !uses_thread(pager))
        return;
    pager->entered = step + 1;
    size_t next = atomic_load(&pager->fetching.next);
    while (next <= step && !atomic_compare_exchange_weak(&pager->fetching.next, &next, step + 1))
        continue;
    if (next <= step)
        usp_pager_pause(pager, position);
    else if (atomic_load(&pager->fetched) <= step && !drop_all(pager) &&
             take(&pager->fetching, 1, &next))
        fetch(pager, next);
}

void usp_pager_drop_before(usp_pager *pager, uint64_t position) {
    size_t earlier_end = atomic_load(&pager->dropping.end);
    if (!pager->file || step_of(position) <= earlier_end)
        return;
    bool is_left_over = atomic_load(&pager->dropping.next) < earlier_end;
    atomic_store(&pager->dropping.end, step_of(position));
    if (is_left_over || !pager->background.task.has_thread ||
        step_of(position) > earlier_end + MOST_LATE_STEPS)
        drop_all(pager);
}

void usp_pager_drop_again(usp_pager *pager, uint64_t first, uint64_t last) {
    size_t end = (size_t)usp_min(step_of(last) + 2, atomic_load(&pager->dropping.next));
    if (pager->file && step_of(first) < end)
        usp_mapped_file_drop_pages(pager->file, bytes_of(pager, step_of(first), end));
}
