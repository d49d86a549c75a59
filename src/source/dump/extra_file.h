/* The JSON file that Firefox writes beside a minidump, which minidump-stackwalk calls "evil". */
#ifndef USP_SOURCE_DUMP_EXTRA_FILE_H
#define USP_SOURCE_DUMP_EXTRA_FILE_H

#include "source/snapshot.h"

/* Reads the file's text, and gives the modules their signers. Also gives the threads' names and the
 * microcode's version, where the dump has none. A member of the wrong form is passed over. Errors
 * leave the subject to the caller. */
usp_status usp_snapshot_add_extra(usp_snapshot *snapshot, usp_bytes text, usp_error *err);

#endif
