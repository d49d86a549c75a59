/* What the wall-clock sampler knows of each thread and process that it follows. */
#ifndef USP_SOURCE_WALL_LINUX_MEMBER_H
#define USP_SOURCE_WALL_LINUX_MEMBER_H

#include "source/process/linux/release.h"
#include "source/process/proc_text.h"
#include "source/wall/linux/layout.h"
#include "source/wall/linux/switch_log.h"
#include "source/wall/linux/thread_file.h"
#include "stack/entry.h"

enum { USP_THREAD_NAME_SIZE = 16 };

typedef struct usp_member_process {
    uint32_t pid;
    size_t thread_count;
    usp_layout layout;
    bool is_listed; /* its threads have been listed in the present search */
    /* The latest child that may have been started to trace this process, and when it was found. */
    uint32_t inspector;
    uint64_t inspector_time;
} usp_member_process;

/* A thread's latest stack, and the rounds that have found it there but are not yet delivered. */
typedef struct usp_standing_stack {
    USP_VECTOR(usp_entry) entries; /* holds references to their owners */
    usp_stack_end end;
    bool is_whole; /* it reaches its root, and no runtime has had to leave frames out */
    const char *process_name, *thread_name;
    bool is_waiting;
    const char *wait_name; /* a last frame, such as "[futex]"; NULL if there is none */
    uint64_t read_time;
    uint64_t rounds, since;
} usp_standing_stack;

typedef struct usp_member {
    usp_member_process *process;
    uint32_t tid;
    usp_thread_file call_file, schedule_file; /* "syscall" and "schedstat" */
    char name[USP_THREAD_NAME_SIZE];
    bool has_run; /* since the last search */
    bool has_ended;

    /* The rest is the sampler's. */
    bool is_held;
    bool was_waiting; /* when it was asked to stop */
    usp_release release;
    uint64_t owed_rounds, owed_since; /* that its next stack will stand for */
    uint64_t schedule; /* the thread's stamp while the standing stack is its wait; else 0 */
    bool was_stopped;  /* the registers are all there, and it has not been seen elsewhere since */
    usp_registers registers;
    usp_standing_stack standing;
    const char *wait_name;     /* of the latest wait that it was seen in */
    uint64_t unchanged_rounds; /* in a row, that have found the same stamp */

    /* These are for dormancy.c. */
    usp_switch_watch watch;
    size_t switch_count;    /* in the present round */
    uint64_t dormant_since; /* the time of the first round that it missed; 0 if it is awake */
    size_t dormant_index;
} usp_member;

/* A stamp that changes whenever the thread is given a CPU; 0 if there is none. */
static inline uint64_t usp_member_read_schedule(const usp_member *member) {
    usp_thread_line line;
    usp_thread_file_read(&member->schedule_file, &line);
    return usp_schedule_stamp(usp_thread_line_bytes(&line));
}

#endif
