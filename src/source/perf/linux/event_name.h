/* Reads the name of an event, in the spelling of the perf tool. */
#ifndef USP_SOURCE_PERF_LINUX_EVENT_NAME_H
#define USP_SOURCE_PERF_LINUX_EVENT_NAME_H

#include "base/alloc.h"
#include "base/error.h"

typedef struct usp_named_event {
    uint32_t type;
    uint64_t config;
    bool wants_user, wants_kernel; /* from ":u" and ":k"; neither is set if both will do */
    bool occurs_only_in_kernel;
    uint8_t precision; /* from ":p" to ":ppp" */
} usp_named_event;

/* Takes names such as "page-faults", "cycles:u", "LLC-load-misses", "r01c2" and
 * "sched:sched_switch". Errors leave the subject to the caller; USP_E_ARG is for a wrong name. */
usp_status usp_parse_event_name(const usp_allocator *allocator, const char *name,
                                usp_named_event *event, usp_error *err);

#endif
