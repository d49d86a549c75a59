/* From a WebAssembly guest's stops to profiles. It keeps stacks of unnamed sites, so that a guest
 * waits only for its walk, and names them whenever a profile is asked for. */
#ifndef USP_PROFILE_GUEST_PROFILER_H
#define USP_PROFILE_GUEST_PROFILER_H

#include "profile/profile.h"
#include "source/wasm/sampler.h"

typedef struct usp_guest_profiler_options {
    const char *process_name; /* borrowed */
    uint64_t interval_ns;
    bool with_inlines, with_timeline, sees_frees;
} usp_guest_profiler_options;

typedef struct usp_guest_stack {
    usp_guest_values values;
    uint64_t allocation_samples;
    usp_end end;
} usp_guest_stack;

typedef struct usp_guest_profiler {
    usp_guest_profiler_options options;
    usp_guest_unwinder *unwinder;
    usp_module *module; /* which the unwinder holds */
    size_t site_count;
    usp_call_tree tree;                 /* of process ids, then marks and sites */
    USP_VECTOR(usp_guest_stack) stacks; /* one for each node */
    USP_VECTOR(usp_timed_sample) timeline;
    uint64_t started_at;
} usp_guest_profiler;

/* Deinitialise it after a failure too. */
usp_status usp_guest_profiler_init(usp_guest_profiler *profiler, usp_module *module,
                                   const usp_guest_profiler_options *options, usp_error *err);
void usp_guest_profiler_deinit(usp_guest_profiler *profiler);

usp_guest_listener usp_guest_profiler_listener(usp_guest_profiler *profiler);

/* The samples that had been taken at some time. All zero is the start. */
typedef struct usp_guest_moment {
    uint64_t time;
    USP_VECTOR(double) samples;
} usp_guest_moment;

/* False when memory runs out. */
bool usp_guest_moment_init(usp_guest_moment *moment, const usp_guest_profiler *profiler);
void usp_guest_moment_deinit(usp_guest_moment *moment, const usp_guest_profiler *profiler);

typedef enum usp_guest_view {
    USP_VIEW_CPU,
    USP_VIEW_ALLOCATED,
    USP_VIEW_IN_USE, /* the same values, but with those in use first, where they are known */
} usp_guest_view;

/* `since` applies to the CPU, and may be NULL. Deinitialise the profile after a failure too. */
usp_status usp_guest_profiler_build(usp_guest_profiler *profiler, usp_guest_view view,
                                    const usp_guest_moment *since, usp_profile_detail detail,
                                    usp_profile *profile, usp_error *err);

#endif
