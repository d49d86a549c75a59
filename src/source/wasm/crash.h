/* Snapshots of a WebAssembly guest that has trapped, from the text that its engine printed or from
 * a coredump. Both list their frames, so nothing is walked. */
#ifndef USP_SOURCE_WASM_CRASH_H
#define USP_SOURCE_WASM_CRASH_H

#include "source/snapshot.h"

bool usp_wasm_crash_recognise(usp_bytes bytes);

/* Neither input identifies its module, so of the files at `paths` it takes the one whose code fits
 * the frames best. */
usp_status usp_wasm_crash_load(usp_snapshot *snapshot, usp_bytes bytes, const char *const *paths,
                               size_t path_count, usp_error *err);

#endif
