/* What the samples of each perf event measure, and what one of them weighs. A sample stands for its
 * period: the number of events since the sample before, which the kernel changes all the time when
 * it is asked for a rate. Events that count the same on different kinds of core share one measure.
 * Not thread-safe. */
#ifndef USP_SOURCE_PERF_MEASURES_H
#define USP_SOURCE_PERF_MEASURES_H

#include "format/perf/description.h"
#include "source/sample.h"

typedef struct usp_perf_measures {
    const usp_perf_description *description;
    const char *wanted_event; /* NULL for any */
    /* NULL for an event that is not wanted. A measure's rank is the index of its first event. */
    USP_VECTOR(usp_measure *) by_event;
    usp_arena arena;
} usp_perf_measures;

/* The description and the name are borrowed. */
void usp_perf_measures_init(usp_perf_measures *measures, const usp_perf_description *description,
                            const usp_allocator *allocator, const char *wanted_event);
void usp_perf_measures_deinit(usp_perf_measures *measures);

/* `*measure` is NULL if the user asked for another event. */
usp_status usp_perf_measures_find(usp_perf_measures *measures, size_t event,
                                  const usp_measure **measure, usp_error *err);

/* Gives the measures their events' final names, which a piped recording may tell late. `*first` is
 * the measure of the first event that is wanted; it is an error if none is. */
usp_status usp_perf_measures_settle(usp_perf_measures *measures, const usp_measure **first,
                                    usp_error *err);

/* Sets the count and the values of a sample whose measure is set. */
void usp_perf_weigh_sample(usp_sample *sample, const usp_perf_attributes *attributes,
                           uint64_t period);

#endif
