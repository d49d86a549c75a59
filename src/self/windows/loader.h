/* The loader's list of this process's modules. Asking the loader itself would take its lock, which
 * a thread that crashes in DllMain keeps. So the list is read as it lies, with a test of each
 * link. */
#ifndef USP_SELF_WINDOWS_LOADER_H
#define USP_SELF_WINDOWS_LOADER_H

#include "base/text.h"

/* Starts as zeros. */
typedef struct usp_loader_entry {
    uintptr_t start;
    uintptr_t path, path_size; /* of UTF-16 text */

    uintptr_t next_link;
    size_t count;
} usp_loader_entry;

/* Moves on to the next module; the executable is the first. False after the last. */
bool usp_loader_next(usp_loader_entry *entry);

/* The path is "" if it cannot be read. */
void usp_loader_read_path(const usp_loader_entry *entry, char path[USP_PATH_SIZE]);

#endif
