/* An event of a recording: what it is called, and whether another counts the same thing.
 * A hybrid CPU has one PMU for each kind of core, so perf opens "cycles" there as
 * "cpu_core/cycles/" and "cpu_atom/cycles/". We call such events twins.
 * Specification: intel-hybrid.txt in the documentation of perf. */
#ifndef USP_FORMAT_PERF_EVENT_H
#define USP_FORMAT_PERF_EVENT_H

#include "format/perf/records.h"

typedef struct usp_perf_event {
    usp_perf_attributes attributes;
    const char *name;
} usp_perf_event;

/* perf's name for the common events; NULL for others. */
const char *usp_perf_usual_name(const usp_perf_attributes *attributes);

enum { USP_PERF_PLAIN_NAME_SIZE = 256 };

/* The name without the kind of core: "cycles:u" for "cpu_core/cycles/u". A long one is cut off. */
void usp_perf_plain_name(const usp_perf_event *event, char plain[USP_PERF_PLAIN_NAME_SIZE]);

/* "cycles" also names "cycles:u", "cycles/period=1000/" and "cpu_atom/cycles/". */
bool usp_perf_event_is_named(const usp_perf_event *event, const char *name);

/* Whether the events count the same thing, each on another kind of core. */
bool usp_perf_events_are_twins(const usp_perf_event *a, const usp_perf_event *b);

#endif
