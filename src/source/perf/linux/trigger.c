#include "source/perf/linux/trigger.h"

#include "base/map.h"
#include "os/thread.h"
#include "source/process/proc_text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SHORTEST_PERIOD_NS = 20 * 1000,
    TIMER_SKID_NS = 100 * 1000,
    /* A signal can make a page fault start afresh, so with a period of 1 it would never end. */
    FEWEST_EVENTS = 2,
    /* A burst of events must not leave a period so long that no further sample comes. */
    LARGEST_GROWTH = 8,
    RESERVED_DESCRIPTORS = 32,
    /* glibc keeps this signal for itself, and leaves it out of any mask that a program asks for. */
    CANCELLATION_SIGNAL = 32,
};

static const int signals[] = {SIGURG, SIGWINCH};

static bool occurs_in_user_code(const struct perf_event_attr *event) {
    bool is_of_scheduler =
        event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                              event->config == PERF_COUNT_SW_CPU_MIGRATIONS);
    return !event->exclude_user && !is_of_scheduler && event->type != PERF_TYPE_TRACEPOINT;
}

/* Where cores are of several kinds, an event of the hardware counts on one kind only. */
bool usp_trigger_plan_for(const struct perf_event_attr *sampled, usp_host_cpu any_cpu,
                          uint32_t frequency, usp_trigger_plan *plan) {
    bool is_software = sampled->type == PERF_TYPE_SOFTWARE;
    *plan = (usp_trigger_plan){
        .event = {.size = sizeof plan->event,
                  .type = sampled->type,
                  .config = sampled->config,
                  .sample_period = FEWEST_EVENTS,
                  .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                  .disabled = 1,
                  .exclude_kernel = 1,
                  .exclude_hv = 1,
                  .exclude_guest = 1},
        .is_clock = is_software && sampled->config <= PERF_COUNT_SW_TASK_CLOCK,
        .interval_ns = USP_NS_PER_SECOND / frequency,
        .draws = usp_monotonic_ns(),
    };
    return occurs_in_user_code(sampled) && (is_software || any_cpu.counters_type == 0);
}

/* The kernel merges two pending signals of one number, so ours could swallow one that is meant for
 * the program. A signal that the program handles is therefore the second choice. */
int usp_trigger_choose_signal(usp_bytes status) {
    int choice = 0;
    for (size_t i = 0; i < USP_COUNT_OF(signals); i++) {
        if (usp_status_has_signal(status, "SigBlk:", signals[i]))
            continue;
        if (!usp_status_has_signal(status, "SigCgt:", signals[i]))
            return signals[i];
        choice = choice ? choice : signals[i];
    }
    return choice;
}

bool usp_trigger_is_blocked_by_libc(usp_bytes status) {
    return usp_status_has_signal(status, "SigBlk:", CANCELLATION_SIGNAL);
}

/* The kernel hands out the lowest free number, so a high one means that few are left. */
int usp_event_open_sparingly(struct perf_event_attr event, uint32_t tid) {
    struct rlimit limit;
    int descriptor = usp_event_open(event, tid, USP_ANY_CPU);
    if (descriptor < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        (rlim_t)descriptor + RESERVED_DESCRIPTORS < limit.rlim_cur)
        return descriptor;
    close(descriptor);
    errno = EMFILE;
    return -1;
}

bool usp_event_signal_thread(int descriptor, uint32_t tid, int signal) {
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)tid};
    return fcntl(descriptor, F_SETOWN_EX, &owner) == 0 &&
           fcntl(descriptor, F_SETSIG, signal) == 0 && fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

bool usp_event_has_sent(int descriptor, const siginfo_t *info) {
    return (info->si_signo == SIGURG || info->si_signo == SIGWINCH) && info->si_code == POLL_IN &&
           info->si_fd == descriptor;
}

/* Returns what the event has gained since it was last read. */
static usp_trigger_reading read_gain(usp_trigger *trigger) {
    usp_trigger_reading before = trigger->reading;
    if (read(trigger->descriptor, &trigger->reading, sizeof before) != sizeof before)
        return (usp_trigger_reading){0};
    return (usp_trigger_reading){trigger->reading.count - before.count,
                                 trigger->reading.running_ns - before.running_ns};
}

/* The first sample comes after a random part of an interval, so that a thread which lives for less
 * than an interval has its fair chance of one. */
static uint64_t draw_first_period(usp_trigger_plan *plan) {
    uint64_t random = usp_hash_u64(usp_hash_u64(++plan->draws));
    return usp_max(random % plan->interval_ns, SHORTEST_PERIOD_NS);
}

bool usp_trigger_arm(usp_trigger *trigger, usp_trigger_plan *plan, uint32_t tid, int signal) {
    if (trigger->descriptor < 0) {
        struct perf_event_attr event = plan->event;
        if (plan->is_clock)
            event.sample_period = trigger->first_period = draw_first_period(plan);
        trigger->descriptor = usp_event_open_sparingly(event, tid);
        trigger->lacks_descriptor = trigger->descriptor < 0 && errno == EMFILE;
    }
    if (trigger->descriptor < 0 || !usp_event_signal_thread(trigger->descriptor, tid, signal))
        return false;
    if (!trigger->signal) {
        read_gain(trigger);
        if (ioctl(trigger->descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return false;
        trigger->armed_time = usp_monotonic_ns();
    }
    trigger->signal = signal;
    return true;
}

void usp_trigger_disarm(usp_trigger *trigger) {
    if (trigger->signal)
        ioctl(trigger->descriptor, PERF_EVENT_IOC_DISABLE, 0);
    trigger->signal = 0;
}

void usp_trigger_close(usp_trigger *trigger) {
    if (trigger->descriptor >= 0)
        close(trigger->descriptor);
    *trigger = USP_NO_TRIGGER;
}

static void set_period(const usp_trigger *trigger, uint64_t period) {
    ioctl(trigger->descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

/* The next period is as many events as would take an interval, at the pace of the last. */
static uint64_t weigh_events(usp_trigger *trigger, const usp_trigger_plan *plan) {
    usp_trigger_reading gain = read_gain(trigger);
    uint64_t elapsed_ns = usp_max(gain.running_ns, plan->interval_ns / LARGEST_GROWTH);
    set_period(trigger, usp_max(gain.count * plan->interval_ns / elapsed_ns, FEWEST_EVENTS));
    return gain.count;
}

/* If a clock's short first period ends in the kernel, no signal is sent, and the clock repeats that
 * period. A stop after such a repeat would give the thread too many samples, so it counts for
 * nothing, and a new first period is drawn. */
uint64_t usp_trigger_weigh(usp_trigger *trigger, usp_trigger_plan *plan) {
    if (!plan->is_clock)
        return weigh_events(trigger, plan);
    uint64_t first = trigger->first_period;
    if (!first)
        return plan->interval_ns;
    bool is_due = read_gain(trigger).count < first + usp_max(first, TIMER_SKID_NS);
    trigger->first_period = is_due ? 0 : draw_first_period(plan);
    set_period(trigger, is_due ? plan->interval_ns : trigger->first_period);
    return is_due ? plan->interval_ns : 0;
}
