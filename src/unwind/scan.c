/* Scanning is not written yet. */
#include "unwind/scan.h"

bool usp_scan_for_caller(const usp_walk_target *target, const usp_frame_state *callee,
                         uint64_t from, usp_frame_state *caller) {
    (void)target, (void)callee, (void)from, (void)caller;
    return false;
}
