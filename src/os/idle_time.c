#include "os/idle_time.h"

#include "base/bytes.h"
#include "os/placement.h"
#include "os/workers.h"

enum {
    CHECK_PERIOD_NS = 2 * 1000 * 1000,
    SHORTEST_PAUSE_US = 20,
    FIRST_RETRY_US = 500,
    LONGEST_PAUSE_US = 64 * 1000,
    /* A fair scheduler passes over a waiting thread that has had more than its share. */
    YIELDS = 4,
    LONGEST_LONE_YIELDS_NS = 200 * 1000,
};

void usp_idle_time_init(usp_idle_time *idle) {
    *idle = (usp_idle_time){0};
    usp_mutex_init(&idle->lock);
    usp_condition_init(&idle->ended);
}

void usp_idle_time_deinit(usp_idle_time *idle) {
    usp_condition_deinit(&idle->ended);
    usp_mutex_deinit(&idle->lock);
}

static void pause_for(usp_idle_time *idle, uint32_t microseconds) {
    usp_mutex_lock(&idle->lock);
    if (!idle->has_ended)
        usp_condition_wait_for(&idle->ended, &idle->lock, microseconds);
    usp_mutex_unlock(&idle->lock);
}

/* A thread that offers its processor gets it back at once if nobody else wants it. */
static bool is_alone_on_processor(void) {
    uint64_t started = usp_monotonic_ns();
    for (int i = 0; i < YIELDS; i++) {
        usp_yield_processor();
        if (usp_monotonic_ns() - started > LONGEST_LONE_YIELDS_NS)
            return false;
    }
    return true;
}

/* The caller pauses even if it has been alone so far, which lets the scheduler give its processor
 * to a thread that waits elsewhere. The scheduler does not look far for an idle processor to wake
 * the caller on, so the caller moves itself when it finds its processor shared. */
static void await_idle_processor(usp_idle_time *idle) {
    for (uint32_t pause = SHORTEST_PAUSE_US; !idle->has_ended;) {
        pause_for(idle, pause);
        if (idle->has_ended || is_alone_on_processor())
            return;
        usp_move_to_other_processor();
        pause = (uint32_t)usp_min(usp_max(2 * pause, FIRST_RETRY_US), LONGEST_PAUSE_US);
    }
}

bool usp_idle_time_await(usp_idle_time *idle) {
    if (usp_monotonic_ns() >= idle->next_check_time) {
        await_idle_processor(idle);
        idle->next_check_time = usp_monotonic_ns() + CHECK_PERIOD_NS;
    }
    bool is_idle = !idle->has_ended;
    usp_work_alone(is_idle);
    return is_idle;
}

void usp_idle_time_end(usp_idle_time *idle) {
    usp_mutex_lock(&idle->lock);
    idle->has_ended = true;
    usp_mutex_unlock(&idle->lock);
    usp_condition_wake_all(&idle->ended);
}
