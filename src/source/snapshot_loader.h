/* The loader of one format of snapshot file. Each is a row of the table in snapshot/open.c. */
#ifndef USP_SOURCE_SNAPSHOT_LOADER_H
#define USP_SOURCE_SNAPSHOT_LOADER_H

#include "source/snapshot.h"

/* Every field is borrowed. Only `bytes` stays valid after loading. */
typedef struct usp_snapshot_input {
    usp_bytes bytes;
    /* The files that the user named, for a format that does not say which binary it is of. */
    const char *const *named_files;
    size_t named_file_count;
} usp_snapshot_input;

typedef struct usp_snapshot_loader {
    bool (*recognise)(usp_bytes bytes);
    /* Fills an empty snapshot. Damage that leaves some of it usable is a warning, not a failure. */
    usp_status (*load)(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err);
} usp_snapshot_loader;

extern const usp_snapshot_loader usp_snapshot_minidump, usp_snapshot_microdump,
    usp_snapshot_elf_core, usp_snapshot_wasm_coredump, usp_snapshot_wasm_trap,
    usp_snapshot_apple_text, usp_snapshot_apple_json, usp_snapshot_tombstone,
    usp_snapshot_own_report, usp_snapshot_sanitizer_report, usp_snapshot_backtrace_symbols;

#endif
