#include "triage/schedule.h"

#include <stdlib.h>

static int compare_inputs(const void *first_input, const void *second_input) {
    const usp_triage_input *first = first_input;
    const usp_triage_input *second = second_input;
    if (first->build != second->build)
        return first->build < second->build ? -1 : 1;
    if (first->libraries != second->libraries)
        return first->libraries < second->libraries ? -1 : 1;
    if (first->time != second->time)
        return first->time > second->time ? -1 : 1;
    return strcmp(second->path, first->path);
}

void usp_schedule_init(usp_schedule *schedule, usp_triage_inputs *inputs) {
    if (inputs->count > 1)
        qsort(inputs->items, inputs->count, sizeof *inputs->items, compare_inputs);
    *schedule = (usp_schedule){.inputs = inputs->items, .count = inputs->count};
}

static void start_next_build(usp_schedule *schedule, size_t lane) {
    size_t first = schedule->next_build;
    while (schedule->next_build < schedule->count &&
           schedule->inputs[schedule->next_build].build == schedule->inputs[first].build)
        schedule->next_build++;
    schedule->lanes[lane].next = first;
    schedule->lanes[lane].end = schedule->next_build;
}

const usp_triage_input *usp_schedule_take(usp_schedule *schedule, size_t worker) {
    /* A worker goes to the others' lanes only when no build is left to start. */
    for (size_t i = 0; i < USP_MAX_BUILDS_IN_HAND; i++) {
        size_t lane = (worker + i) % USP_MAX_BUILDS_IN_HAND;
        if (schedule->lanes[lane].next == schedule->lanes[lane].end)
            start_next_build(schedule, lane);
        if (schedule->lanes[lane].next < schedule->lanes[lane].end)
            return &schedule->inputs[schedule->lanes[lane].next++];
    }
    return NULL;
}
