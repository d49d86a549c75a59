/* A perf event of one thread's own, which sends that thread a signal whenever a sample is due. The
 * thread's tracer sees the signal, and suppresses it. The event leaves the kernel out, so the
 * signal finds the thread in its own code and interrupts no system call. The signal is one that is
 * ignored by default, so the thread survives the tracer's death. */
#ifndef USP_SOURCE_PERF_LINUX_TRIGGER_H
#define USP_SOURCE_PERF_LINUX_TRIGGER_H

#include "source/perf/linux/event.h"

#include <signal.h>

/* What all triggers of a recording share. */
typedef struct usp_trigger_plan {
    struct perf_event_attr event;
    bool is_clock;
    uint64_t interval_ns;
    uint64_t draws; /* of random numbers */
} usp_trigger_plan;

/* `sampled` is the event of the ordinary samples. False if that event cannot be counted for the
 * user code of a single thread, on whichever CPU that runs. */
bool usp_trigger_plan_for(const struct perf_event_attr *sampled, usp_host_cpu any_cpu,
                          uint32_t frequency, usp_trigger_plan *plan);

typedef struct usp_trigger_reading {
    uint64_t count, running_ns;
} usp_trigger_reading;

typedef struct usp_trigger {
    int descriptor;        /* -1 if it has none */
    int signal;            /* 0 while it is disarmed */
    bool lacks_descriptor; /* arming failed for want of a descriptor */
    uint64_t armed_time;
    usp_trigger_reading reading; /* at the last stop */
    uint64_t first_period;       /* of a clock that has yet to reach its first sample; else 0 */
} usp_trigger;

#define USP_NO_TRIGGER ((usp_trigger){.descriptor = -1})

/* The signal that suits a thread best, from the text of its "status". 0 if it blocks them all. */
int usp_trigger_choose_signal(usp_bytes status);
/* Whether it is the C library that blocks the thread's signals, as it does for a moment to start or
 * end a thread. The program's own code does not run meanwhile. */
bool usp_trigger_is_blocked_by_libc(usp_bytes status);

/* Also changes the signal of a trigger that is armed. False if the kernel refuses. */
bool usp_trigger_arm(usp_trigger *trigger, usp_trigger_plan *plan, uint32_t tid, int signal);
void usp_trigger_disarm(usp_trigger *trigger);
void usp_trigger_close(usp_trigger *trigger);

/* Opens an event on one thread. A program with very many threads must leave us the descriptors for
 * reading /proc, without which its stops cannot be answered rightly. On -1, errno says why. */
int usp_event_open_sparingly(struct perf_event_attr event, uint32_t tid);

/* Makes a perf event send this signal to the thread. False if the kernel refuses. */
bool usp_event_signal_thread(int descriptor, uint32_t tid, int signal);
/* Whether a signal came from the event with this descriptor. */
bool usp_event_has_sent(int descriptor, const siginfo_t *info);

/* For a thread that has stopped for the trigger: how many events its sample stands for. 0 means
 * that no sample is due. */
uint64_t usp_trigger_weigh(usp_trigger *trigger, usp_trigger_plan *plan);

#endif
