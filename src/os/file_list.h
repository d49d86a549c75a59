/* Lists the files that a user means by some paths: each file, and all that lies below each folder.
 */
#ifndef USP_OS_FILE_LIST_H
#define USP_OS_FILE_LIST_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

typedef struct usp_listed_file {
    const char *path;
    bool was_named;           /* by the user, rather than found in a folder */
    const usp_error *problem; /* set for a folder that cannot be read, and names it; else NULL */
} usp_listed_file;

/* Start one as `(usp_file_list){.memory.allocator = allocator}`. */
typedef struct usp_file_list {
    USP_VECTOR(usp_listed_file) files;
    usp_arena memory;
} usp_file_list;

/* Adds `path` itself, or for a folder the regular files at any depth, in the order of their names.
 * Like `find`, it follows no link to a folder below `path`, so links can form no circle. False when
 * memory runs out. */
bool usp_file_list_add(usp_file_list *list, const char *path);
void usp_file_list_deinit(usp_file_list *list);

#endif
