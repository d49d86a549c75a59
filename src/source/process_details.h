/* What some inputs record about a process beyond its stacks: its memory map, its handles, its
 * limits and its system. All of it lasts as long as the snapshot. Each pointer is NULL where the
 * input does not say, so a list that is known and empty still has one. */
#ifndef USP_SOURCE_PROCESS_DETAILS_H
#define USP_SOURCE_PROCESS_DETAILS_H

#include "base/sorted.h"
#include "format/minidump/minidump.h"

/* Windows lists free and reserved ranges too, which allow nothing. */
typedef struct usp_memory_range {
    uint64_t address, size;
    bool is_readable, is_writable, is_executable;
} usp_memory_range;

/* A Linux distribution. A part that is not given is "". */
typedef struct usp_distribution {
    const char *id, *release, *codename, *description;
} usp_distribution;

#define USP_UNLIMITED UINT64_MAX

typedef struct usp_resource_limit {
    const char *name, *unit; /* the unit may be NULL */
    uint64_t soft, hard;
} usp_resource_limit;

typedef struct usp_process_details {
    const usp_memory_range *ranges; /* sorted, and without overlaps */
    size_t range_count;
    bool has_linux_maps;
    size_t linux_map_count;
    usp_bytes linux_maps, linux_auxv; /* of a running process, as /proc gave them */

    const usp_minidump_handle *handles;
    size_t handle_count;
    const usp_resource_limit *limits;
    size_t limit_count;
    const usp_distribution *distribution;
    const char *boot_arguments; /* of macOS' kernel */

    bool has_microcode_version, has_uptime;
    uint64_t microcode_version;
    uint64_t uptime; /* the seconds from the process's start to the dump */

    /* Without a crash: the index of the thread that asked for the dump. */
    bool has_requesting_thread;
    size_t requesting_thread;
    bool lacks_crash_registers; /* so the crashed thread's may be those of its handler */

    /* What went wrong while the dump was written, as JSON that nothing has checked. */
    usp_bytes writer_errors;
} usp_process_details;

/* NULL if the map is not known, or has nothing there. */
static inline const usp_memory_range *usp_memory_range_at(const usp_process_details *details,
                                                          uint64_t address) {
    size_t count = usp_sorted_count_up_to(details->ranges, details->range_count,
                                          sizeof *details->ranges, address);
    const usp_memory_range *range = count ? &details->ranges[count - 1] : NULL;
    return range && address - range->address < range->size ? range : NULL;
}

#endif
