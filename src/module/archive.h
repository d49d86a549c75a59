/* Libraries that Android loads straight out of an APK. Such a library goes by the path
 * "ARCHIVE!/MEMBER", whether the input says so itself or records only a mapping of the archive. */
#ifndef USP_MODULE_ARCHIVE_H
#define USP_MODULE_ARCHIVE_H

#include "base/text.h"
#include "module/identity.h"

/* Which member to find. The first field that is set decides. */
typedef struct usp_wanted_member {
    const char *name;
    uint64_t file_offset; /* of any of the member's bytes */
    const usp_identity *identity;
} usp_wanted_member;

/* `name` and `bytes` are borrowed from `file`. */
usp_status usp_archive_find_member(usp_bytes file, usp_wanted_member wanted, usp_bytes *name,
                                   usp_bytes *bytes, usp_error *err);
bool usp_archive_member_has_identity(usp_bytes bytes, const usp_identity *wanted);
/* False if the path is too long. */
bool usp_archive_member_path(char path[USP_PATH_SIZE], const char *archive_path, usp_bytes name);

/* Goes by the name alone, so that declaring any other module opens nothing. */
bool usp_may_be_archive(const char *path);

#endif
