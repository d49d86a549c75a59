/* What `unspool report` does with a saved profile: it is named, merged, filtered and written in
 * every format. What was written must then read as the same totals. */
#ifndef USP_FUZZ_SAVED_H
#define USP_FUZZ_SAVED_H

#include "harness.h"

#include "base/bytes.h"

void fuzz_read_saved(usp_bytes input);

#endif
