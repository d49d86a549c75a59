/* The processes and threads that the sampler follows. The kernel announces nothing here, so they,
 * their names and their mappings are looked up in /proc, and only for threads that have run. */
#ifndef USP_SOURCE_WALL_LINUX_FAMILY_H
#define USP_SOURCE_WALL_LINUX_FAMILY_H

#include "source/process/live.h"
#include "source/process/processes.h"
#include "stack/entry.h"

enum { USP_THREAD_NAME_SIZE = 16 };

typedef struct usp_member_process {
    uint32_t pid;
    usp_cpu cpu;
    size_t thread_count;
    uint64_t maps_hash;
    uint64_t maps_time;       /* when they were last read */
    uint64_t next_maps_retry; /* so that code that is in no mapping cannot keep us reading */
    bool has_run;
} usp_member_process;

typedef struct usp_member {
    usp_member_process *process;
    uint32_t tid;
    int call_file, schedule_file; /* "syscall" and "schedstat"; the second may be -1 */
    char name[USP_THREAD_NAME_SIZE];
    bool has_run; /* since the last search */
    bool has_ended;

    /* The rest is the sampler's. */
    bool is_held;
    uint64_t owed_samples, owed_since; /* the rounds that its next sample stands for */
    uint64_t schedule;                 /* not 0 if it was then waiting with the stack below */
    bool was_stopped; /* the registers are all there, and it has not been seen elsewhere since */
    usp_registers registers;
    USP_VECTOR(usp_entry) entries; /* of its last stack; holds references to their owners */
    usp_stack_end end;
} usp_member;

typedef struct usp_family {
    const usp_allocator *allocator;
    usp_processes *processes;
    usp_cpu kernel_cpu;
    uint32_t own_child; /* if not 0, our other children are its orphans */
    USP_VECTOR(usp_member *) members;
    usp_map by_tid;  /* NULL for a process that was there before us, and is not followed */
    usp_buffer text; /* for any file */
    usp_thread_ids ids;
} usp_family;

/* Deinitialise it after a failure too. */
usp_status usp_family_init(usp_family *family, usp_processes *processes, uint32_t pid,
                           bool is_own_child, usp_error *err);
void usp_family_deinit(usp_family *family);

/* NULL if it is not followed. */
usp_member *usp_family_find(usp_family *family, uint32_t tid);

/* Drops those that have ended, and adds what the others have started. */
usp_status usp_family_update(usp_family *family, usp_error *err);

/* For a stack that left the known mappings. `has_changed` says whether to walk it again. */
usp_status usp_family_retry_maps(usp_family *family, usp_member *member, bool *has_changed,
                                 usp_error *err);

#endif
