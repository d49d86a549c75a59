/* Tells a failed assert from a plain abort. msvcrt.dll prints its message and keeps no copy, so the
 * assertion is taken from the call that the program made. */
#ifndef USP_CRASH_WINDOWS_ASSERTION_H
#define USP_CRASH_WINDOWS_ASSERTION_H

#include "base/safe_text.h"
#include "self/walk.h"

/* Finds the C runtimes' functions. It takes the loader's lock, so it must precede the crash. */
void usp_assertion_prepare(void);

/* Adds the message if the walk leads through assert, in the runtime's own words. Where the
 * arguments are not certain, that is only "Assertion failed". */
bool usp_assertion_describe(const usp_own_walk *walk, usp_safe_text *text);

#endif
