#include "source/perf/measures.h"

#include "base/text.h"

enum { FURTHEST_TWIN = 256 }; /* in events */

static const usp_column cpu_column = {"cpu", "nanoseconds", false};

void usp_perf_measures_init(usp_perf_measures *measures, const usp_perf_description *description,
                            const usp_allocator *allocator, const char *wanted_event) {
    *measures = (usp_perf_measures){
        .description = description, .wanted_event = wanted_event, .arena.allocator = allocator};
}

void usp_perf_measures_deinit(usp_perf_measures *measures) {
    usp_vector_deinit(measures->arena.allocator, &measures->by_event);
    usp_arena_deinit(&measures->arena);
}

/* The columns are the number of samples, the CPU time if samples come by time, and last the
 * period. */
static usp_measure describe(const usp_perf_event *event, size_t index) {
    const usp_perf_attributes *attributes = &event->attributes;
    usp_measure measure = {.event = event->name,
                           .noun = "sample",
                           .rank = (uint32_t)index,
                           .columns = {USP_SAMPLES_COLUMN},
                           .column_count = 1,
                           .interval_ns = attributes->interval_ns,
                           .has_times = true,
                           .excludes_kernel = attributes->excludes_kernel};
    if (attributes->counts_nanoseconds || attributes->interval_ns)
        measure.columns[measure.column_count++] = cpu_column;
    if (!attributes->counts_nanoseconds)
        measure.columns[measure.column_count++] = (usp_column){event->name, "count", false};
    measure.main_column = measure.column_count - 1;
    return measure;
}

/* Whether every event of the measure is a twin of `event`: the same count on another kind of
 * core. */
static bool can_join(const usp_perf_measures *measures, const usp_measure *measure,
                     const usp_perf_event *event) {
    for (size_t i = measure->rank; i < measures->by_event.count; i++)
        if (measures->by_event.items[i] == measure &&
            !usp_perf_events_are_twins(&measures->description->events.items[i], event))
            return false;
    return true;
}

/* Twins come close together, so only the latest events are searched. */
static usp_measure *find_twins_measure(const usp_perf_measures *measures,
                                       const usp_perf_event *event) {
    size_t count = measures->by_event.count;
    for (size_t i = count - (size_t)usp_min(count, FURTHEST_TWIN); i < count; i++) {
        usp_measure *measure = measures->by_event.items[i];
        if (measure && measure->rank == i && can_join(measures, measure, event))
            return measure;
    }
    return NULL;
}

/* A measure that several events share goes by their name without the kind of core. */
static bool name_as_shared(usp_perf_measures *measures, usp_measure *measure) {
    char plain[USP_PERF_PLAIN_NAME_SIZE];
    usp_perf_event event = measures->description->events.items[measure->rank];
    usp_perf_plain_name(&event, plain);
    event.name = usp_arena_copy(&measures->arena, plain, strlen(plain) + 1);
    if (event.name)
        *measure = describe(&event, measure->rank);
    return event.name != NULL;
}

static bool add_next_event(usp_perf_measures *measures) {
    size_t index = measures->by_event.count;
    const usp_perf_event *event = &measures->description->events.items[index];
    if (measures->wanted_event && !usp_perf_event_is_named(event, measures->wanted_event))
        return usp_vector_push(measures->arena.allocator, &measures->by_event, NULL);
    usp_measure *measure = find_twins_measure(measures, event);
    if (measure && !name_as_shared(measures, measure))
        return false;
    if (!measure) {
        usp_measure own = describe(event, index);
        measure = usp_arena_copy(&measures->arena, &own, sizeof own);
    }
    return measure && usp_vector_push(measures->arena.allocator, &measures->by_event, measure);
}

usp_status usp_perf_measures_find(usp_perf_measures *measures, size_t event,
                                  const usp_measure **measure, usp_error *err) {
    while (measures->by_event.count <= event)
        if (!add_next_event(measures))
            return usp_fail_memory(err);
    *measure = measures->by_event.items[event];
    return USP_OK;
}

static usp_status fail_for_want_of_event(const usp_perf_measures *measures, usp_error *err) {
    const usp_perf_description *description = measures->description;
    char names[sizeof err->subject / 2] = "";
    for (size_t i = 0, used = 0; i < description->events.count; i++, used = strlen(names))
        usp_format(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                   description->events.items[i].name);
    usp_status status = usp_fail(err, USP_E_MISSING, "no such event was recorded");
    usp_error_add_subject(err, "'%s' is none of %s",
                          measures->wanted_event ? measures->wanted_event : "", names);
    return status;
}

usp_status usp_perf_measures_settle(usp_perf_measures *measures, const usp_measure **first,
                                    usp_error *err) {
    *first = NULL;
    for (size_t i = 0; i < measures->description->events.count; i++) {
        const usp_measure *measure = NULL;
        USP_TRY(usp_perf_measures_find(measures, i, &measure, err));
        if (measure && measure->rank == i)
            *measures->by_event.items[i] = describe(&measures->description->events.items[i], i);
        else if (measure && !name_as_shared(measures, measures->by_event.items[i]))
            return usp_fail_memory(err);
        *first = *first ? *first : measure;
    }
    return *first ? USP_OK : fail_for_want_of_event(measures, err);
}

void usp_perf_weigh_sample(usp_sample *sample, const usp_perf_attributes *attributes,
                           uint64_t period) {
    sample->count = sample->values[0] = 1;
    sample->cpu_ns = sample->values[1] =
        attributes->counts_nanoseconds ? period : attributes->interval_ns;
    sample->values[sample->measure->main_column] = period;
}
