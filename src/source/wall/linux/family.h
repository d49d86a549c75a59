/* The processes and threads that the sampler follows. Without perf events the kernel announces
 * nothing, so threads, names and mappings are looked up in /proc, and only for threads that have
 * run. */
#ifndef USP_SOURCE_WALL_LINUX_FAMILY_H
#define USP_SOURCE_WALL_LINUX_FAMILY_H

#include "machine/arch.h"
#include "source/source.h"
#include "source/wall/linux/member.h"

typedef struct usp_family {
    const usp_allocator *allocator;
    usp_processes *processes;
    usp_cpu kernel_cpu;
    uint32_t own_child; /* if not 0, our other children are its orphans */
    /* The members that the rounds visit, and the others. Each list has room for all of them. */
    USP_VECTOR(usp_member *) members, dormant;
    usp_map by_tid; /* NULL for a process that is not to be followed */
    size_t spare_descriptors;
    usp_buffer text; /* for any file */
    usp_thread_ids threads, children;
} usp_family;

/* Starts with the options' processes. Deinitialise the family after a failure too. */
usp_status usp_family_init(usp_family *family, usp_processes *processes,
                           const usp_source_options *options, usp_error *err);
void usp_family_deinit(usp_family *family);

/* NULL if the thread is not followed. */
usp_member *usp_family_find(usp_family *family, uint32_t tid);

/* Drops the members that have ended, and adds what the others have started. */
usp_status usp_family_update(usp_family *family, usp_error *err);

/* Whether the member's process is about to trace itself, as LeakSanitizer and Breakpad do through a
 * child. That fails if we hold any of its threads. May add members. */
usp_status usp_family_expects_inspection(usp_family *family, usp_member *member, bool *expects,
                                         usp_error *err);

static inline usp_cpu usp_family_cpu_of(const usp_family *family, const usp_member *member) {
    return usp_process_cpu(family->kernel_cpu, member->process->layout.is_64_bit);
}

#endif
