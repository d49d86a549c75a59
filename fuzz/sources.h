/* What `unspool stack` and `unspool report` do with a file, up to every one of their outputs. The
 * programs of the seeds are at hand, so that walks get far and frames have names. */
#ifndef USP_FUZZ_SOURCES_H
#define USP_FUZZ_SOURCES_H

#include "harness.h"

#include "base/bytes.h"

/* `named_file` is a companion, as a user would name the executable of a core or the module of a
 * trap; or NULL. */
void fuzz_print_stacks(usp_bytes input, const char *named_file);

/* Reports on a perf recording, of samples or of a processor trace. */
void fuzz_report(usp_bytes input);

#endif
