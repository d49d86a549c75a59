/* What `unspool stack` and `unspool report` do with a file, up to every one of their outputs. The
 * programs of the seeds are at hand, so that walks get far and frames have names. */
#ifndef USP_FUZZ_SOURCES_H
#define USP_FUZZ_SOURCES_H

#include "harness.h"

#include "base/bytes.h"

/* `named_file` is a companion, as a user would name the executable of a core or the module of a
 * trap; or NULL. */
void fuzz_print_stacks(usp_bytes input, const char *named_file);
/* The same for a snapshot of a file that is open already. */
void fuzz_print_snapshot(usp_context *context, const usp_snapshot *snapshot);

/* Reports on a perf recording, of samples or of a processor trace. */
void fuzz_report(usp_bytes input);

#endif
