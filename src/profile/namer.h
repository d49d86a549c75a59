/* Turns a tree of locations into a profile's tree of named frames: from each module's symbols, a
 * JIT's list or the kernel's. A location with no name becomes "module+0xOFFSET". */
#ifndef USP_PROFILE_NAMER_H
#define USP_PROFILE_NAMER_H

#include "profile/code_lists.h"
#include "profile/profile.h"

#include <unspool/symbol.h>

typedef struct usp_namer {
    usp_profile *profile;
    usp_code_lists lists;
    usp_symbolizer *symbolizer;

    USP_VECTOR(uint32_t) module_by_region; /* USP_NO_OWNER until it has a frame */
    usp_interner mangled_names;
    USP_VECTOR(uint32_t) name_by_mangled_name;
    usp_arena scratch;
    USP_VECTOR(uint32_t) frames; /* for each location: a count, then frames, outermost first */

    /* Locations come in order, so these mostly serve the next one too. */
    uint32_t module;
    uint64_t function_offset; /* USP_NO_OFFSET if none */
    uint32_t function_name;
} usp_namer;

/* Takes over `lists`. Deinitialise it after a failure too. */
usp_status usp_namer_init(usp_namer *namer, usp_profile *profile, usp_code_lists lists,
                          bool with_inlines, usp_error *err);
void usp_namer_deinit(usp_namer *namer);

/* Adds the values of `unnamed` to the profile. Afterwards each of its nodes has, in place of its
 * frame, the profile's node for the same stack. */
usp_status usp_namer_add_tree(usp_namer *namer, const usp_locations *locations,
                              usp_call_tree *unnamed, usp_error *err);

#endif
