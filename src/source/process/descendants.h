/* The tree of running processes, as /proc shows it. For Linux. */
#ifndef USP_SOURCE_PROCESS_DESCENDANTS_H
#define USP_SOURCE_PROCESS_DESCENDANTS_H

#include "source/process/live.h"

/* Appends the processes that this one thread has started. False when memory runs out. */
bool usp_list_children(const usp_allocator *allocator, uint32_t tid, usp_thread_ids *children);

/* Replaces the contents of `pids` with the given processes and then all their descendants, each
 * once. The calling process is not counted as a descendant. False when memory runs out. */
bool usp_list_descendants(const usp_allocator *allocator, const uint32_t *roots, size_t root_count,
                          usp_thread_ids *pids);

#endif
