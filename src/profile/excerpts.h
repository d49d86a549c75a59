/* The text of a profile's hot lines, with a few lines around each, from one folder of sources. A
 * profile may come from anyone, and a page may go to anyone, so nothing outside the folder is read,
 * whatever the profile's paths or the folder's links say. */
#ifndef USP_PROFILE_EXCERPTS_H
#define USP_PROFILE_EXCERPTS_H

#include "base/error.h"
#include "profile/profile.h"

#define USP_LARGEST_SOURCE_MIB 16

typedef struct usp_excerpt {
    uint32_t file; /* a number in the profile's text */
    uint32_t line;
    const char *text;
} usp_excerpt;

typedef struct usp_excerpts {
    USP_VECTOR(usp_excerpt) lines; /* by file, and then by line */
    size_t hot_file_count;         /* how many files were looked for */
    size_t found_file_count;       /* how many of those the folder has, readable or not */
    usp_arena arena;
} usp_excerpts;

/* A file that is absent, unreadable or not the profile's is left out. Deinitialise the excerpts
 * after a failure too. */
usp_status usp_excerpts_init(usp_excerpts *excerpts, const usp_profile *profile, const char *folder,
                             usp_error *err);
void usp_excerpts_deinit(usp_excerpts *excerpts);

#endif
