#include "source/perf/linux/pace.h"

#include "base/bytes.h"
#include "base/map.h"

enum {
    /* In Hz. At a higher rate, stack copies would fill the rings faster than they can be read. */
    FINE_FREQUENCY = 8000,
    WINDOW_NS = 20 * 1000 * 1000,
    LINGER_NS = 250 * 1000 * 1000,
    /* A thread that ends loses half a sample on average, so this bounds the loss to an eighth. */
    LEAST_SAMPLES_PER_EXIT = 4,
    LEAST_EXITS = 4, /* in a window */
};

usp_pace usp_pace_for(uint32_t frequency, uint32_t highest_frequency) {
    uint32_t ratio = (uint32_t)usp_min(FINE_FREQUENCY, highest_frequency) / frequency;
    return (usp_pace){.ratio = ratio >= 2 ? ratio : 0};
}

/* The sample that is kept of each group is chosen at random. A fixed choice would fall into step
 * with threads that all run equally long. */
uint32_t usp_pace_weigh(usp_pace *pace, uint64_t time) {
    bool is_fine = time >= pace->change_time ? pace->is_fine : !pace->is_fine;
    uint32_t weight = 1;
    if (is_fine) {
        uint64_t group = pace->fine_samples / pace->ratio;
        uint64_t chosen = (usp_hash_u64(usp_hash_u64(group + 1)) >> 32) % pace->ratio;
        weight = pace->fine_samples++ % pace->ratio == chosen ? pace->ratio : 0;
    }
    pace->window_samples += weight > 0;
    return weight;
}

bool usp_pace_decide(usp_pace *pace, uint64_t now, uint64_t exits) {
    if (pace->ratio == 0 || now - pace->window_time < WINDOW_NS)
        return false;
    uint64_t new_exits = exits - pace->window_exits;
    bool is_needed =
        new_exits >= LEAST_EXITS && pace->window_samples < new_exits * LEAST_SAMPLES_PER_EXIT;
    pace->needed_time = is_needed ? now : pace->needed_time;
    pace->window_time = now;
    pace->window_exits = exits;
    pace->window_samples = 0;
    bool wants_fine = is_needed || (pace->is_fine && now - pace->needed_time < LINGER_NS);
    bool was_unconfirmed = pace->is_change_unconfirmed;
    pace->is_change_unconfirmed = wants_fine != pace->is_fine;
    if (wants_fine == pace->is_fine)
        return was_unconfirmed;
    pace->is_fine = wants_fine;
    pace->change_time = now;
    return true;
}
