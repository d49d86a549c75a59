/* Finds the library that an input means when it records a mapping of an archive. */
#ifndef USP_MODULE_ARCHIVED_LIBRARY_H
#define USP_MODULE_ARCHIVED_LIBRARY_H

#include "base/text.h"
#include "module/search.h"

typedef struct usp_archived_library {
    char recorded_path[USP_PATH_SIZE]; /* with the archive where the input has it */
    char found_path[USP_PATH_SIZE];    /* with the archive where it was found */
    uint64_t offset;                   /* of its first byte, in the archive */
} usp_archived_library;

/* Looks for the archive that the request's path names, and in it for the library that holds
 * `file_offset` or, where that is 0, has the request's identity. */
bool usp_archive_find_library(usp_context *context, const usp_file_request *request,
                              uint64_t file_offset, usp_archived_library *library);

#endif
