/* Files that have no name until they are given one, and so vanish with a process that dies. */
#ifndef USP_OS_UNNAMED_FILE_H
#define USP_OS_UNNAMED_FILE_H

#include <stdbool.h>

/* A descriptor for writing, or -1 where the host or the folder's file system has no such files. */
int usp_unnamed_file_create(const char *folder, bool is_private);
/* `path` must not exist. A failure sets errno. */
bool usp_unnamed_file_link(int descriptor, const char *path);

#endif
