/* The threads that stay traced, so that they can be stopped for their samples. Only the tracing
 * thread may seize, interrupt or dismiss them. */
#ifndef USP_SOURCE_PERF_LINUX_TRACEES_H
#define USP_SOURCE_PERF_LINUX_TRACEES_H

#include "source/perf/linux/lookout.h"
#include "source/perf/linux/sleep_log.h"
#include "source/perf/linux/trigger.h"
#include "source/perf/linux/tripwires.h"
#include "source/process/linux/release.h"
#include "source/process/linux/tracing_thread.h"

/* What a thread is kept in its stop for. */
typedef enum usp_awaited {
    USP_AWAITS_NOTHING,
    USP_AWAITS_PARENT,     /* it is new, and its parent has yet to tell what it is */
    USP_AWAITS_CHILD,      /* it is in vfork, where it could not be let go */
    USP_AWAITS_DEPARTURES, /* it is about to trace threads that we have yet to let go */
} usp_awaited;

typedef struct usp_tracee {
    uint32_t pid, tid; /* `pid` is 0 while it awaits its parent */
    size_t index;
    usp_trigger trigger;
    usp_tripwire_places places; /* known in a process's first thread only */
    usp_tripwires tripwires;
    usp_sleep_log sleeps;
    usp_release release;
    bool is_leaving;     /* it is to be let go at its next stop */
    bool is_interrupted; /* we have asked for a stop, which has not come yet */

    usp_awaited awaited;
    uint32_t awaited_child;
    int held_stop;
    uint64_t hold_deadline;

    /* A watched thread stops at the start and the end of its system calls. */
    uint32_t call_stops;       /* how many more such stops it is to make */
    bool is_watched;           /* it was last resumed with PTRACE_SYSCALL */
    uint32_t saved_call_stops; /* earned while unwatched, and spent in one run */
    usp_tripwires call_wire;   /* brings about the stop from which its calls are watched */
    uint64_t call_time;        /* since when it has been in a call that we saw start; else 0 */

    uint64_t wait_deadline; /* of a timed wait that we have restarted; else 0 */
    bool is_restarting_wait;
    bool has_stopped_after_call; /* its last stop was at the end of a call that was interrupted */

    /* The trigger's signal is stuck if it is pending while the thread blocks it. */
    int stuck_signal;
    uint64_t own_mask; /* while we have unblocked that signal to take it away; else 0 */

    uint64_t stop_pc, stop_sp;    /* where its trigger last stopped it */
    uint64_t passed_over_samples; /* ordinary samples dropped since that stop */
    uint64_t unchecked_ns;        /* CPU time since that stop or a check of its signals */
    bool was_blocking;            /* that check found the trigger's signal blocked */
} usp_tracee;

typedef struct usp_tracees {
    const usp_allocator *allocator;
    usp_lookout *lookout;
    usp_tracing_thread thread;
    usp_trigger_plan plan;
    USP_VECTOR(usp_tracee *) list;
    usp_map by_tid;
    size_t leaving_count;
    uint64_t dismissal_time; /* when a thread was last dismissed */
    uint64_t attention_time; /* no hold or timed wait needs attention before this */
    usp_buffer text;
} usp_tracees;

/* NULL if the thread is not traced. */
usp_tracee *usp_tracees_find(usp_tracees *tracees, uint32_t tid);
/* For a thread that has come to be traced. NULL when memory runs out. */
usp_tracee *usp_tracees_add(usp_tracees *tracees, usp_thread_key thread);
/* For a thread that is no longer traced. The last of the list takes its place. */
void usp_tracees_remove(usp_tracees *tracees, usp_tracee *tracee);

/* Forgets all threads. Ends the tracing thread if it still runs, which lets go of them. */
void usp_tracees_clear(usp_tracees *tracees);
void usp_tracees_deinit(usp_tracees *tracees);

/* Reads one of the thread's files under /proc. The text is empty if the file cannot be read, and is
 * valid until the next call. */
usp_bytes usp_tracees_read_file(usp_tracees *tracees, uint32_t tid, const char *name);
bool usp_tracees_has_ended(usp_tracees *tracees, uint32_t tid);

/* Traces the threads of a process, or tells the lookout why not. False when memory runs out. */
bool usp_tracees_seize(usp_tracees *tracees, usp_process *process);
/* Starts to let go of a process's threads, whose ordinary samples count from now on. */
void usp_tracees_dismiss(usp_tracees *tracees, uint32_t pid);
void usp_tracee_dismiss(usp_tracees *tracees, usp_tracee *tracee);

/* Sees to it that none of our events signals the thread any more. */
void usp_tracee_silence(usp_tracee *tracee);
void usp_tracee_interrupt(usp_tracee *tracee);

/* Arms the thread's trigger and tripwires with this signal, or disarms them if it is 0. */
void usp_tracee_arm(usp_tracees *tracees, usp_tracee *tracee, int signal);
/* Arms the thread with the signal that suits it now, unless it is leaving. */
void usp_tracee_rearm(usp_tracees *tracees, usp_tracee *tracee);
bool usp_tracee_has_stuck_signal(usp_tracees *tracees, const usp_tracee *tracee, int signal);

#endif
