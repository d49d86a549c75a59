/* The files that a profile can be written as. */
#ifndef USP_OUTPUT_PROFILE_FORMATS_H
#define USP_OUTPUT_PROFILE_FORMATS_H

#include "base/error.h"
#include "profile/profile.h"

#include <stdio.h>

/* A write that fails is left for the stream's owner to find. */
typedef usp_status usp_profile_writer(FILE *out, const usp_profile *profile, usp_error *err);

usp_profile_writer usp_write_folded, usp_write_pprof, usp_write_firefox, usp_write_flame_graph;

typedef struct usp_profile_format {
    const char *extension;
    usp_profile_writer *write;
    usp_profile_detail detail; /* that the profile must have */
    bool is_compressed;        /* with gzip, after writing */
} usp_profile_format;

/* By the path's extension. NULL if it names no format. */
const usp_profile_format *usp_profile_format_of(const char *path);

usp_status usp_write_profile(FILE *out, const usp_profile_format *format,
                             const usp_profile *profile, usp_error *err);
/* The path names a format. The file appears whole or not at all. */
usp_status usp_write_profile_file(const char *path, const usp_profile *profile, usp_error *err);

/* The hottest functions, how many stacks are complete, and why the others are not. */
usp_status usp_write_profile_summary(FILE *out, const usp_profile *profile, bool with_colour,
                                     usp_error *err);

#endif
