/* Keeps a window of a mapped recording in memory. Mapping pages and dropping them costs about as
 * much as walking the stacks in them, so another thread does both, just ahead of the reader and
 * behind it. All of it is only a hint: any byte can be read at any time. */
#ifndef USP_SOURCE_PERF_PAGER_H
#define USP_SOURCE_PERF_PAGER_H

#include "module/mapped_file.h"
#include "os/background.h"

typedef struct usp_pager {
    const usp_mapped_file *file; /* NULL until there is one */
    usp_background background;
    uint64_t fetched_up_to;
    uint64_t unwanted_from, unwanted_to; /* to be dropped by the next job */

    usp_job job;
    usp_bytes to_drop, to_fetch; /* the job's */
} usp_pager;

/* The pager must stay in place, and be deinitialised before its file is released. */
void usp_pager_init(usp_pager *pager);
void usp_pager_deinit(usp_pager *pager);

/* Says that the reader is at `position`, and will read on from there. */
void usp_pager_advance(usp_pager *pager, uint64_t position);

/* Drops a stretch of the file, at the latest when the next one is dropped. */
void usp_pager_drop(usp_pager *pager, uint64_t from, uint64_t to);

#endif
