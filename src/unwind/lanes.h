/* The walker's fast path. */
#ifndef USP_UNWIND_LANES_H
#define USP_UNWIND_LANES_H

#include "unwind/walker.h"

/* Runs valid walks, `stride` bytes apart. */
void usp_walker_run_lanes(usp_walker *walker, usp_walk *walks, size_t count, size_t stride);

/* The same for one walk, which has no others to take turns with. */
void usp_walker_run_alone(usp_walker *walker, usp_walk *walk);

#endif
