/* What an input says about a module, from which the module's files can be found. */
#ifndef USP_MODULE_SPEC_H
#define USP_MODULE_SPEC_H

#include "module/search.h"

typedef struct usp_module_spec {
    const char *path;
    const char *debug_name; /* may be NULL */
    usp_cpu cpu;
    usp_identity identity;
    usp_file_origin origin;
    /* The file offset of a mapping of the module, if known. In an archive such as an APK, it picks
     * the library. */
    uint64_t file_offset;
    /* The module is placed by file offsets, so a debug file without the binary would give wrong
     * names. */
    bool needs_code;
    /* Where the files of the process's container can be reached while the process runs; else
     * NULL. */
    const char *own_root;
    /* If this is limited, `own_root` is its root, and paths that the process has chosen are tried
     * nowhere else. Processes share the module only if they have one user and one root. */
    usp_reach reach;
    /* Paths to the binary that may soon stop working, as under /proc. They are tried at once. */
    const char *const *hints;
    size_t hint_count;
} usp_module_spec;

#endif
