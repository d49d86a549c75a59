/* Lets traced threads go on from their stops as if they had no tracer: signals are passed on, job
 * control works, and a system call that only we have interrupted is completed. Stops are looked at
 * and not consumed, so a signal survives even our being killed. For the tracing thread. */
#ifndef USP_SOURCE_PERF_LINUX_STOPS_H
#define USP_SOURCE_PERF_LINUX_STOPS_H

#include "source/perf/linux/tracees.h"

typedef enum usp_stop_cause {
    USP_STOPPED_BY_OTHERS,
    USP_STOPPED_BY_TRIGGER,
    USP_STOPPED_BY_TRIPWIRE,
    USP_STOPPED_BY_DEATH,
} usp_stop_cause;

typedef struct usp_thread_stop {
    uint32_t tid;
    int status; /* as waitid describes it */
    usp_stop_cause cause;
} usp_thread_stop;

typedef struct usp_stops {
    usp_tracees *tracees;
    usp_account *account;
    uint64_t clock_offset; /* is added to the kernel's times, to give ours */
    uint32_t own_child;    /* which its parent reaps; 0 if there is none */
    bool has_own_child_ended;
    uint64_t sweep_time;
} usp_stops;

/* Does not wait. False if no thread has stopped or ended. */
bool usp_stops_peek(usp_stops *stops, usp_thread_stop *stop);

/* Lets the thread go on, or holds it for a moment. False when memory runs out. */
bool usp_stops_take(usp_stops *stops, const usp_thread_stop *stop);

/* Ends the holds and the timed waits that are due. */
void usp_stops_attend(usp_stops *stops);

#endif
