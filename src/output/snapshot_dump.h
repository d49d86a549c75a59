/* A snapshot of a running process as a minidump, from which the same stacks can be walked. */
#ifndef USP_OUTPUT_SNAPSHOT_DUMP_H
#define USP_OUTPUT_SNAPSHOT_DUMP_H

#include "source/snapshot.h"

#include <stdio.h>

/* `out` is an empty file that can be sought in. */
usp_status usp_write_snapshot_dump(FILE *out, const usp_snapshot *snapshot, usp_error *err);

#endif
