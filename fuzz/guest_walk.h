#ifndef USP_FUZZ_GUEST_WALK_H
#define USP_FUZZ_GUEST_WALK_H

#include "harness.h"

/* Walks a WebAssembly guest and names its frames, none of which may fail. */
void fuzz_walk_guest(usp_module *module, const usp_guest_state *state);

#endif
