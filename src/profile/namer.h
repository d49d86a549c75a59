/* Gives each location its frames in a profile, once: from the module's symbols, a JIT's list or the
 * kernel's. A location with no name becomes "module+0xOFFSET". */
#ifndef USP_PROFILE_NAMER_H
#define USP_PROFILE_NAMER_H

#include "profile/locations.h"
#include "profile/profile.h"
#include "source/perf/session.h"
#include "symbol/name_list.h"

#include <unspool/symbol.h>

typedef struct usp_namer {
    usp_context *context;
    usp_perf_session *session;
    const char *kallsyms; /* the user's file, or NULL */
    usp_symbolizer *symbolizer;

    bool has_read_kernel_names;
    usp_name_list kernel_names;
    usp_map generated_names;     /* by pid */
    usp_map checked_modules;     /* by address */
    USP_VECTOR(uint32_t) frames; /* for each location: a count, then frames, outermost first */
} usp_namer;

/* Deinitialise it after a failure too. */
usp_status usp_namer_init(usp_namer *namer, usp_perf_session *session, bool with_inlines,
                          const char *kallsyms, usp_error *err);
void usp_namer_deinit(usp_namer *namer);

/* `*frames` is valid until the next call. */
usp_status usp_namer_frames_of(usp_namer *namer, usp_profile *profile, usp_locations *locations,
                               uint32_t location, const uint32_t **frames, size_t *count,
                               usp_error *err);

#endif
