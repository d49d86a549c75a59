/* What the printed tables share. */
#ifndef USP_OUTPUT_TERMINAL_H
#define USP_OUTPUT_TERMINAL_H

#include "profile/profile.h"

#include <stdio.h>

/* Escape sequences, or empty strings where there is no colour. */
typedef struct usp_terminal_style {
    const char *bold, *faint, *red, *blue, *plain;
} usp_terminal_style;

usp_terminal_style usp_terminal_style_of(bool with_colour);

/* A name that is too long for a table is cut, and ends in "...". */
void usp_write_short_name(FILE *out, const char *name);

/* As in "memcpy  (libc.so.6)". */
void usp_write_function(FILE *out, const usp_profile *profile, uint32_t function,
                        const usp_terminal_style *style);

#endif
