/* The sink that turns any source's samples into a profile: it walks those that need it, and passes
 * them to an aggregator. Of several measures it keeps the one of the lowest rank. Not thread-safe.
 */
#ifndef USP_PROFILE_PROFILER_H
#define USP_PROFILE_PROFILER_H

#include "profile/aggregator.h"

typedef struct usp_profiler usp_profiler;

usp_status usp_profiler_create(usp_context *context, const usp_profile_options *options,
                               usp_profiler **profiler, usp_error *err);
/* Destroy the profiler before its source, whose text and owners it borrows. */
void usp_profiler_destroy(usp_profiler *profiler);

usp_sample_sink usp_profiler_sink(usp_profiler *profiler);

/* Hands over the profile of the samples so far, and starts afresh. On success the caller
 * deinitialises the profile. */
usp_status usp_profiler_take(usp_profiler *profiler, const usp_account *account,
                             usp_profile *profile, usp_error *err);

#endif
