/* Decides which function each of a tally's addresses in generated code was in. This waits until the
 * tally is named, because a JIT may log a function long after the function has started to run. */
#ifndef USP_PROFILE_JIT_FUNCTIONS_H
#define USP_PROFILE_JIT_FUNCTIONS_H

#include "profile/tally.h"

/* Reads the JITs' files, and rebuilds the tally's tree with functions in place of the addresses,
 * and without the times. The tally takes no more samples until it is cleared. False when memory
 * runs out. */
bool usp_tally_find_jit_functions(usp_tally *tally);

#endif
