/* What a Microsoft store may hold in a file's stead: a cabinet whose name ends in an underscore, or
 * a file.ptr that says where the file is. */
#ifndef USP_LOCATE_STAND_INS_H
#define USP_LOCATE_STAND_INS_H

#include "locate/places.h"

/* Each takes the key of the file itself. */
void usp_cabinet_key(const char *store_key, char key[USP_KEY_SIZE]);
void usp_pointer_key(const char *store_key, char key[USP_KEY_SIZE]);

/* Where the file.ptr at `path` leads. If nowhere, the search is told so of `origin`. */
bool usp_read_store_pointer(const usp_proposer *proposer, const char *path, const char *origin,
                            char target[USP_PATH_SIZE]);

#endif
