#include "source/wasm/linux/schedule.h"

#include "base/map.h"

enum {
    LEAD_SMOOTHING = 16, /* the lead follows the mean of about this many looks */
    MISSED_SHARE = 4,    /* a look takes on one in this many of the missed points */
    /* A look that is delayed for longer was held up by the scheduler. */
    LONGEST_DELAY_NS = 400 * 1000,
    /* Later samples say nothing about a longer stretch of work that went unseen. */
    LONGEST_ABSENCE_NS = 250 * 1000 * 1000,
    /* The most that a thread is assumed to have run beyond the kernel's count, when it has just
     * arrived on a CPU. */
    LONGEST_GUESS_NS = 500 * 1000,
};

static uint64_t excess(uint64_t value, uint64_t over) {
    return value - usp_min(value, over);
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    if (value < low)
        return low;
    return value < high ? value : high;
}

/* A look cannot be aimed exactly, so a point that is this close counts as reached. */
static int64_t tolerance(const usp_guest_schedule *schedule) {
    return (int64_t)(schedule->interval_ns / 8);
}

static uint64_t random_below(usp_guest_schedule *schedule, uint64_t limit) {
    return usp_hash_u64(usp_hash_u64(++schedule->random)) % limit;
}

/* Distances vary from half an interval to one and a half. That is random enough to follow no period
 * of the guest's, and errs far less than independent points would. */
static int64_t random_distance(usp_guest_schedule *schedule) {
    return (int64_t)(schedule->interval_ns / 2 + 1 + random_below(schedule, schedule->interval_ns));
}

/* Draws the distance to the next point from a random moment, which unlike the distance between two
 * points may be very short. Half of all attempts succeed. */
static void forget_phase(usp_guest_schedule *schedule) {
    do
        schedule->to_next_point = (int64_t)(1 + random_below(schedule, 2 * schedule->interval_ns));
    while (schedule->to_next_point > random_distance(schedule));
}

void usp_guest_schedule_init(usp_guest_schedule *schedule, uint64_t interval_ns, uint64_t seed) {
    *schedule = (usp_guest_schedule){.interval_ns = interval_ns, .random = seed};
    if (interval_ns)
        forget_phase(schedule);
}

uint64_t usp_guest_schedule_next_look(const usp_guest_schedule *schedule) {
    uint64_t wait = excess((uint64_t)schedule->to_next_point, (uint64_t)schedule->lead_ns);
    /* A queued guest may be waiting for the very CPU that we hold. */
    if (schedule->seen.activity == USP_THREAD_QUEUED)
        wait = usp_max(wait, (uint64_t)tolerance(schedule));
    return schedule->seen_at + wait;
}

/* The kernel's count is exact only for a thread that is off its CPU. */
static uint64_t estimate_cpu_ns(const usp_thread_status *before, const usp_thread_status *after,
                                uint64_t elapsed) {
    if (after->activity != USP_THREAD_ON_CPU)
        return after->cpu_ns;
    if (before->activity == USP_THREAD_ON_CPU && before->arrivals == after->arrivals)
        return before->cpu_ns + elapsed;
    uint64_t unexplained = excess(elapsed, excess(after->cpu_ns, before->cpu_ns));
    return after->cpu_ns + usp_min(unexplained / 2, LONGEST_GUESS_NS);
}

/* What a thread did between two looks. */
typedef struct progress {
    bool has_slept;
    bool is_working;    /* at the second look */
    uint64_t worked_ns; /* CPU time */
    uint64_t passed_ns; /* the guest's time */
} progress;

/* Time asleep passes too, so that points are spread evenly over a short burst of work. A guest that
 * shares our CPU is always found queued, because our look has just preempted it. */
static progress take_look(usp_guest_schedule *schedule, usp_thread_status status, uint64_t now) {
    usp_thread_status before = schedule->seen;
    uint64_t elapsed = excess(now, schedule->seen_at);
    status.cpu_ns = estimate_cpu_ns(&before, &status, elapsed);
    schedule->seen = status;
    schedule->seen_at = now;

    bool is_preempted =
        status.activity == USP_THREAD_QUEUED && before.preemptions != status.preemptions;
    progress p = {
        .has_slept = before.activity == USP_THREAD_ASLEEP || status.activity == USP_THREAD_ASLEEP ||
                     before.sleeps != status.sleeps,
        .is_working = status.activity == USP_THREAD_ON_CPU || is_preempted,
        .worked_ns = usp_min(elapsed, excess(status.cpu_ns, before.cpu_ns)),
    };
    p.passed_ns = p.has_slept ? elapsed : p.worked_ns;
    return p;
}

/* Returns how many points are then behind the guest, or within `reach` ahead of it. */
static uint64_t pass_points(usp_guest_schedule *schedule, uint64_t passed, int64_t reach) {
    /* After a long absence, as when the profiler was suspended, only the last points are drawn. */
    uint64_t count = excess(passed / schedule->interval_ns, 2);
    schedule->to_next_point -= (int64_t)(passed - count * schedule->interval_ns);
    for (; schedule->to_next_point <= reach; count++)
        schedule->to_next_point += random_distance(schedule);
    return count;
}

/* Waking and looking take tens of microseconds. Requests that were always so late would take that
 * time from each short stretch between polls, and give it to the stretch that follows. */
static void adjust_lead(usp_guest_schedule *schedule, uint64_t passed) {
    int64_t limit = tolerance(schedule);
    int64_t overshoot = (int64_t)passed - schedule->to_next_point;
    if (overshoot >= -limit)
        schedule->lead_ns =
            clamp(schedule->lead_ns + clamp(overshoot, -limit, limit) / LEAD_SMOOTHING, 0, limit);
}

/* If a sample is owed already, the guest has passed no poll since, so new points belong to that
 * sample. Otherwise a look can vouch for one point at most, and the rest are missed. Giving missed
 * points to one stack would scatter the shares, so the next few looks divide them. */
static void owe(usp_guest_schedule *schedule, uint64_t points, bool vouches) {
    uint64_t certain = schedule->owed ? points : usp_min(points, vouches);
    if (points - certain > 1 + LONGEST_ABSENCE_NS / schedule->interval_ns)
        schedule->has_lost_time = true;
    else
        schedule->missed += points - certain;
    uint64_t share = certain ? (schedule->missed + MISSED_SHARE - 1) / MISSED_SHARE : 0;
    schedule->missed -= share;
    schedule->owed += certain + share;
}

void usp_guest_schedule_advance(usp_guest_schedule *schedule, usp_thread_status status,
                                uint64_t now) {
    /* A late look comes when the scheduler switches threads, which is no random moment of the
     * guest's. It vouches for nothing, unless the scheduler allows us nothing better. */
    bool is_late = now > usp_guest_schedule_next_look(schedule) + LONGEST_DELAY_NS;
    bool vouches = !is_late || schedule->was_late;
    schedule->was_late = is_late;

    progress p = take_look(schedule, status, now);
    if (p.passed_ns == 0)
        return;
    if (!is_late)
        adjust_lead(schedule, p.passed_ns);
    uint64_t points = pass_points(schedule, p.passed_ns, tolerance(schedule));
    if (!p.has_slept)
        owe(schedule, points, vouches);
    else if (p.is_working)
        owe(schedule, usp_min(points, 1 + p.worked_ns / schedule->interval_ns), vouches);
    else if (status.activity == USP_THREAD_QUEUED)
        forget_phase(schedule); /* or no point would fall early in the work that it woke up for */
}

void usp_guest_schedule_skip_stop(usp_guest_schedule *schedule, usp_thread_status status,
                                  uint64_t stopped_at, uint64_t now) {
    uint64_t before_stop = excess(stopped_at, schedule->seen_at);
    progress p = take_look(schedule, status, now);
    uint64_t points = pass_points(schedule, usp_min(p.passed_ns, before_stop), 0);
    if (!p.has_slept)
        owe(schedule, points, true);
}

void usp_guest_schedule_restart(usp_guest_schedule *schedule, usp_thread_status status,
                                uint64_t now) {
    schedule->seen = status;
    schedule->seen_at = now;
    schedule->owed = 0;
}
