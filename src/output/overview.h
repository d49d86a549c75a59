/* Writes the groups of a triage. */
#ifndef USP_OUTPUT_OVERVIEW_H
#define USP_OUTPUT_OVERVIEW_H

#include "triage/overview.h"

#include <stdio.h>

/* For people: the groups, the symbols that are missing, and the inputs that could not be used. */
void usp_write_overview_text(FILE *out, const usp_overview *overview, bool is_coloured);
/* The same as one HTML file, which has no script and loads nothing. */
void usp_write_overview_page(FILE *out, const usp_overview *overview);
/* One line for each group, and nothing else. */
void usp_write_overview_json(FILE *out, const usp_overview *overview);

#endif
