/* Keeps a process's address space true without the kernel's help. Reading /proc/PID/maps is too
 * slow to do for each sample, so it is done when a walk leaves the known code, or passes through a
 * module whose header in memory is no longer the one that was there: another library has taken its
 * place. */
#ifndef USP_SOURCE_WALL_LINUX_LAYOUT_H
#define USP_SOURCE_WALL_LINUX_LAYOUT_H

#include "source/process/processes.h"

#include <unspool/walk.h>

typedef struct usp_layout {
    usp_processes *processes;
    uint32_t pid;
    bool is_64_bit;
    uint64_t maps_hash;
    uint64_t read_time;    /* when the mappings were last read */
    uint64_t retry_time;   /* so that code that is in no mapping cannot keep us reading */
    usp_map header_hashes; /* by load address */
} usp_layout;

void usp_layout_init(usp_layout *layout, usp_processes *processes, uint32_t pid);
void usp_layout_deinit(usp_layout *layout);

/* In the functions below, `tid` is a living thread of the process. */

/* Reads the mappings. A process that has gone keeps those that it had. */
usp_status usp_layout_read(usp_layout *layout, uint32_t tid, bool *has_changed, usp_error *err);

/* How many of the walk's frames, from the innermost on, are in modules that are still there. */
size_t usp_layout_count_true_frames(usp_layout *layout, uint32_t tid, const usp_walk *walk);

/* Reads the mappings again, for a walk that did not fit the mappings. Does nothing if such readings
 * have lately been in vain. */
usp_status usp_layout_retry(usp_layout *layout, uint32_t tid, bool *has_changed, usp_error *err);

#endif
