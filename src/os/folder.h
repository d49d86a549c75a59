/* Making folders, for caches and stores. Errors name the path. */
#ifndef USP_OS_FOLDER_H
#define USP_OS_FOLDER_H

#include "base/text.h"

typedef enum usp_folder_access {
    USP_FOLDER_PRIVATE, /* to this user */
    USP_FOLDER_SHARED,
} usp_folder_access;

/* Creates the missing folders on the way to a file. */
usp_status usp_folder_create_above(const char *path, usp_folder_access access, usp_error *err);

/* Whether a path that has been resolved lies anywhere below the folder. */
bool usp_folder_holds(const char *folder, const char *real_path);

/* Where this user's programs keep their caches. False if there is no such place. */
bool usp_user_cache_folder(char folder[USP_PATH_SIZE]);

#endif
