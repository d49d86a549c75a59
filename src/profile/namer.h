/* Turns a tree of locations into a profile's tree of names: from each module's symbols, a JIT's
 * list or the kernel's. A location with no name becomes "module+0xOFFSET". */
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

    usp_interner mangled_names;
    USP_VECTOR(uint32_t) frame_by_mangled_name;
    usp_arena scratch;

    /* Locations come in order, so these mostly serve the next one too. */
    const usp_region *region;
    const char *region_name;
    uint64_t function_offset; /* USP_NO_OFFSET if none */
    uint32_t function_frame;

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

/* Adds the samples of `unnamed` to the profile. Its nodes are of no use afterwards. */
usp_status usp_namer_add_tree(usp_namer *namer, usp_profile *profile,
                              const usp_locations *locations, usp_call_tree *unnamed,
                              usp_error *err);

#endif
