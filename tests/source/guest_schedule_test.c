/* Runs the schedule against a simulated guest, whose true shares of time are known. The guest can
 * stop only at the end of each of its two pieces of work, the hardest case for a schedule. */
#include "source/wasm/linux/schedule.h"

#include "support/unit.h"

/* In microseconds, the step of the simulation. */
enum {
    INTERVAL = 1000,
    KERNEL_TICK = 4000,
    LOOK_DELAY = 60,
    STOP_LENGTH = 300,
    TOTAL_WORK = 20 * 1000 * 1000,
};

typedef struct scenario {
    const char *name;
    uint64_t light;        /* the short piece of work; the other takes three times as long */
    uint64_t sleep;        /* after both pieces */
    uint64_t ticks_queued; /* for each tick on a CPU */
} scenario;

typedef struct world {
    scenario scenario;
    usp_guest_schedule schedule;
    usp_thread_status thread; /* as the kernel shows it */
    uint64_t now, cpu_time, worked, asleep_until;
    uint64_t stopped_at; /* 0 unless the guest is stopped */
    bool has_stopped_after_light;
    uint64_t samples, light_samples;
} world;

static uint64_t ns(uint64_t microseconds) {
    return microseconds * 1000;
}

static void run_scheduler(world *w) {
    bool has_turn = w->now / KERNEL_TICK % (w->scenario.ticks_queued + 1) == 0;
    usp_thread_activity activity = has_turn ? USP_THREAD_ON_CPU : USP_THREAD_QUEUED;
    if (w->now < w->asleep_until)
        activity = USP_THREAD_ASLEEP;
    bool had_cpu = w->thread.activity == USP_THREAD_ON_CPU;
    w->thread.arrivals += !had_cpu && activity == USP_THREAD_ON_CPU;
    w->thread.sleeps += had_cpu && activity == USP_THREAD_ASLEEP;
    w->thread.preemptions += had_cpu && activity == USP_THREAD_QUEUED;
    w->thread.activity = activity;
    if (activity != USP_THREAD_ON_CPU || w->now % KERNEL_TICK == 0)
        w->thread.cpu_ns = ns(w->cpu_time);
}

static void run_guest(world *w) {
    w->cpu_time++;
    if (w->stopped_at)
        return;
    uint64_t phase = ++w->worked % (4 * w->scenario.light);
    if (w->schedule.owed && (phase == 0 || phase == w->scenario.light)) {
        w->stopped_at = w->now;
        w->has_stopped_after_light = phase != 0;
    } else if (phase == 0) {
        w->asleep_until = w->now + w->scenario.sleep;
    }
}

static void run_profiler(world *w) {
    if (w->stopped_at && w->now == w->stopped_at + STOP_LENGTH) {
        usp_guest_schedule_skip_stop(&w->schedule, w->thread, ns(w->stopped_at), ns(w->now));
        w->samples += w->schedule.owed;
        w->light_samples += w->has_stopped_after_light ? w->schedule.owed : 0;
        w->schedule.owed = w->stopped_at = 0;
        if (!w->has_stopped_after_light)
            w->asleep_until = w->now + w->scenario.sleep;
    } else if (!w->stopped_at &&
               ns(w->now) >= usp_guest_schedule_next_look(&w->schedule) + ns(LOOK_DELAY)) {
        usp_guest_schedule_advance(&w->schedule, w->thread, ns(w->now));
    }
}

static void samples_follow_the_guests_cpu_time(void **state) {
    (void)state;
    static const scenario rows[] = {
        {"a period of one interval", 250, 0, 0},
        {"a period of one tick", 1000, 0, 0},
        {"a long period", 17000, 0, 0},
        {"a period of one tick, on a busy machine", 1000, 0, 2},
        {"a period of several intervals, on a busy machine", 700, 0, 3},
        {"bursts between sleeps", 400, 2400, 0},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        world w = {.scenario = rows[i]};
        usp_guest_schedule_init(&w.schedule, ns(INTERVAL), i);
        for (w.now = 1; w.worked < TOTAL_WORK; w.now++) {
            run_scheduler(&w);
            if (w.thread.activity == USP_THREAD_ON_CPU)
                run_guest(&w);
            run_profiler(&w);
        }
        double share = 100.0 * (double)w.light_samples / (double)w.samples;
        double coverage = 100.0 * (double)w.samples * INTERVAL / TOTAL_WORK;
        if (share < 23.5 || share > 26.5 || coverage < 95 || coverage > 105)
            fail_msg("%s: %.1f%% for 25%%, and %.1f%% of the samples", rows[i].name, share,
                     coverage);
    }
}

static void a_long_absence_is_not_charged_to_later_samples(void **state) {
    (void)state;
    usp_guest_schedule schedule;
    usp_thread_status running = {.activity = USP_THREAD_ON_CPU, .arrivals = 1};
    usp_guest_schedule_init(&schedule, ns(INTERVAL), 1);
    usp_guest_schedule_restart(&schedule, running, 0);
    usp_guest_schedule_advance(&schedule, running, ns(10 * 1000 * INTERVAL));
    assert_true(schedule.has_lost_time);
    usp_guest_schedule_advance(&schedule, running, usp_guest_schedule_next_look(&schedule));
    assert_int_equal(schedule.owed, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_follow_the_guests_cpu_time),
        cmocka_unit_test(a_long_absence_is_not_charged_to_later_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
