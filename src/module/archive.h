/* Libraries that Android loads straight out of an APK. Such a library goes by the path
 * "ARCHIVE!/MEMBER", whether the input says so itself or records only a mapping of the archive. */
#ifndef USP_MODULE_ARCHIVE_H
#define USP_MODULE_ARCHIVE_H

#include "base/text.h"
#include "module/module.h"

/* The member of that name; or, if it is NULL, the one with the identity that `choice` gives. */
usp_status usp_archive_open_member(usp_mapped_file *file, const char *archive_path,
                                   const char *name, const usp_image_choice *choice,
                                   usp_binary **binary, usp_error *err);

typedef struct usp_archived_library {
    char recorded_path[USP_PATH_SIZE]; /* with the archive where the input has it */
    char found_path[USP_PATH_SIZE];    /* with the archive where it was found */
    uint64_t offset;                   /* of its first byte, in the archive */
} usp_archived_library;

/* Goes by the name alone, so that declaring any other module opens nothing. */
bool usp_may_be_archive(const char *path);

/* Looks for the archive that the spec's path names, and in it for the library that holds the spec's
 * file offset or, where that is 0, has its identity. */
bool usp_archive_find_library(usp_context *context, const usp_module_spec *spec,
                              usp_archived_library *library);

#endif
