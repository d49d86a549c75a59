/* The pipeline from a session's samples to a named call tree. Not thread-safe. */
#ifndef USP_PROFILE_PROFILER_H
#define USP_PROFILE_PROFILER_H

#include "profile/profile.h"
#include "source/perf/session.h"

typedef struct usp_profiler usp_profiler;

/* Strings are borrowed, and may be NULL. */
typedef struct usp_profiler_options {
    const char *event; /* by default the first that has samples */
    const char *kallsyms;
    bool with_inlines;
    usp_profile_detail detail;
} usp_profiler_options;

/* Becomes the session's sink. The session must outlive the profiler. */
usp_status usp_profiler_create(usp_perf_session *session, const usp_profiler_options *options,
                               usp_profiler **profiler, usp_error *err);
void usp_profiler_destroy(usp_profiler *profiler);

/* Once all samples are in. The profile is borrowed from the profiler. */
usp_status usp_profiler_finish(usp_profiler *profiler, const usp_profile **profile, usp_error *err);

#endif
