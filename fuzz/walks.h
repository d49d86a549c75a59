/* What the targets that walk stacks share. */
#ifndef USP_FUZZ_WALKS_H
#define USP_FUZZ_WALKS_H

#include "harness.h"
#include "support/scene.h"

/* One of the scenes that fuzz/inputs/unwind.py built. Any number picks one. */
const scene *fuzz_scene(size_t number);

/* Kept between runs, since a new one takes longer than a walk. No rule that it has cached applies
 * to a later address space. */
usp_walker *fuzz_walker(bool scans);

/* Walks by the fast path and in full. The two must agree, and give frames that are possible. */
void fuzz_walk(usp_walker *walker, const usp_address_space *space, const scene_thread *thread);

/* Every part of it must be one that the walker can evaluate. */
void fuzz_check_rule(const usp_arch *arch, const usp_rule *rule);

#endif
