/* The files that a profile can be written as. */
#ifndef USP_OUTPUT_PROFILE_FORMATS_H
#define USP_OUTPUT_PROFILE_FORMATS_H

#include "base/error.h"
#include "output/presentation.h"

#include <stdio.h>

/* A write that fails is left for the stream's owner to find. */
typedef usp_status usp_profile_writer(FILE *out, const usp_profile *profile, usp_error *err);
typedef usp_status usp_presentation_writer(FILE *out, const usp_presentation *shown,
                                           usp_error *err);

usp_profile_writer usp_write_folded, usp_write_pprof, usp_write_firefox;
usp_presentation_writer usp_write_flame_graph, usp_write_svg, usp_write_folded_comparison,
    usp_write_pprof_comparison;

/* A format is for other tools, and has `write`, or is for people, and has `present`. */
typedef struct usp_profile_format {
    const char *extension;
    usp_profile_detail detail; /* that the profile must have */
    bool is_compressed;        /* with gzip, after writing */
    usp_profile_writer *write;
    usp_presentation_writer *present;
    usp_presentation_writer *compare; /* NULL if the format cannot hold a comparison */
} usp_profile_format;

/* By the path's extension. NULL if it names no format. */
const usp_profile_format *usp_profile_format_of(const char *path);

/* A format for other tools needs only the presentation's profile. */
usp_status usp_write_profile(FILE *out, const usp_profile_format *format,
                             const usp_presentation *shown, usp_error *err);
/* The path names a format. The file appears whole or not at all. */
usp_status usp_write_profile_file(const char *path, const usp_presentation *shown, usp_error *err);

/* The hottest functions, how many stacks are complete, and why the others are not. */
usp_status usp_write_profile_summary(FILE *out, const usp_presentation *shown, bool with_colour,
                                     usp_error *err);

/* The functions that changed, and what was compared. */
void usp_write_comparison_summary(FILE *out, const usp_presentation *shown, bool with_colour);

#endif
