/* The last resort: searching the stack for something that looks like a return address. */
#ifndef USP_UNWIND_SCAN_H
#define USP_UNWIND_SCAN_H

#include "unwind/target.h"

/* An environment's `scan`, for a target that has an address space. */
bool usp_scan_for_caller(const usp_walk_target *target, const usp_frame_state *callee,
                         uint64_t from, usp_frame_state *caller);

/* An environment's `scan_for_skipped`. A leaf such as memcpy keeps no frame pointer, so following
 * the frame pointer leads to the leaf's caller's caller, which `caller` holds on entry. If that
 * frame has called a function directly, and scanning first finds a return address into that very
 * function, then the scanned frame is the leaf's caller. */
bool usp_scan_for_skipped_caller(const usp_walk_target *target, const usp_frame_state *callee,
                                 usp_frame_state *caller);

#endif
