/* Keeps a window of a mapped recording in memory. Mapping pages and dropping them costs as much as
 * walking the stacks in them, so another thread does both, just ahead of the reader and behind it.
 * The reader never waits for that thread, but takes over the work that the thread has not reached.
 * Paging is only a hint: any byte can be read at any time. One thread calls these functions. */
#ifndef USP_SOURCE_PERF_PAGER_H
#define USP_SOURCE_PERF_PAGER_H

#include "module/mapped_file.h"
#include "os/background.h"

#include <stdatomic.h>

/* A step is the memory that one page table maps. Threads that work in different steps do not share
 * its lock. */
enum { USP_PAGER_STEP = 2 << 20 };

/* Steps of the file, which either thread takes from `next` up to `end`. */
typedef struct usp_pager_work {
    atomic_size_t next, end;
} usp_pager_work;

typedef struct usp_pager {
    const usp_mapped_file *file; /* NULL until there is one */
    usp_background background;
    usp_job job;
    size_t entered; /* 1 + the reader's step */

    usp_pager_work fetching, dropping;
    atomic_size_t fetched; /* 1 + the last step that the other thread has fetched */
} usp_pager;

/* The pager must stay in place, and be deinitialised before its file is released. */
void usp_pager_init(usp_pager *pager);
void usp_pager_deinit(usp_pager *pager);

/* Says that the reader is about to read at `position`. */
void usp_pager_enter(usp_pager *pager, uint64_t position);
/* Says that the reader is busy for a while, and will then read on from `position`. */
void usp_pager_pause(usp_pager *pager, uint64_t position);

/* Drops the whole steps before `position`, or leaves the last few of them for later. */
void usp_pager_drop_before(usp_pager *pager, uint64_t position);
/* Drops again those steps of a stretch that were dropped, and have been read since. */
void usp_pager_drop_again(usp_pager *pager, uint64_t first, uint64_t last);

static inline uint64_t usp_pager_dropped_size(usp_pager *pager) {
    return (uint64_t)atomic_load(&pager->dropping.end) * USP_PAGER_STEP;
}

#endif
