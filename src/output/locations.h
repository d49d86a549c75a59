/* A profile's frames as pprof and OTLP see them. A location is a function at one address, with the
 * calls that are inlined into it there. A profile joins many processes, so each module is given a
 * load address of its own. */
#ifndef USP_OUTPUT_LOCATIONS_H
#define USP_OUTPUT_LOCATIONS_H

#include "profile/profile.h"

typedef struct usp_locations {
    const usp_allocator *allocator;
    /* Locations are numbered from 1. One with no inlined calls has the number of its frame plus 1.
     */
    uint32_t *location_of_node;
    uint32_t *caller_of_node; /* the innermost node of the location that called the node's own */
    size_t limit;             /* all numbers are below this */
    uint32_t *start_lines;    /* for each of the profile's functions */
} usp_locations;

/* False when memory runs out. Deinitialise the locations after a failure too. */
bool usp_locations_init(usp_locations *locations, const usp_profile *profile);
void usp_locations_deinit(usp_locations *locations);

/* Whether the node is an inlined call, whose location also has the node's parent. */
static inline bool usp_shares_callers_location(const usp_profile *profile, uint32_t node) {
    const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
    return frame->kind == USP_FRAME_IS_INLINED && !usp_frame_is_in_language(profile, frame) &&
           usp_frame_is_code(usp_profile_frame_of(profile, profile->tree.nodes.items[node].parent));
}

typedef struct usp_module_placement {
    uint64_t load_address;
    uint64_t start, limit, file_offset; /* of its code */
} usp_module_placement;

/* `number` is from 1, and differs for each module. */
usp_module_placement usp_place_module(const usp_profile_module *module, uint32_t number);

/* `load_address` is that of the frame's module, or 0 if it has none. */
uint64_t usp_address_of_frame(const usp_profile *profile, const usp_profile_frame *frame,
                              uint64_t load_address);

#endif
