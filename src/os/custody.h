/* What a cache must know about its files before it trusts or writes them. A host that cannot tell
 * answers false or 0 to everything, and so has no disk cache. */
#ifndef USP_OS_CUSTODY_H
#define USP_OS_CUSTODY_H

#include "os/file.h"

typedef struct usp_custody {
    /* When the contents, name or permissions last changed. No program can set this time. */
    int64_t changed_ns;
    bool is_private; /* it is this user's, and no other may write to it */
} usp_custody;

usp_custody usp_file_custody(usp_file file);

/* Whether the folder is this user's, and no other user may write to it. */
bool usp_folder_is_private(const char *path);
/* Whether the folder is this user's or the administrator's. Under sudo, the home folder may be
 * neither. */
bool usp_folder_is_own_or_common(const char *path);

/* The size of the largest file that this process could write into the folder. */
uint64_t usp_folder_room(const char *path);

#endif
