/* A file of HTTP headers, one to a line, as DEBUGINFOD_HEADERS_FILE names it. */
#ifndef USP_LOCATE_HEADERS_FILE_H
#define USP_LOCATE_HEADERS_FILE_H

#include "locate/places.h"

/* The lines last as long as the places. Fails only for want of memory: a file that cannot be read,
 * or a line that is no header, is warned of and left out. */
usp_status usp_read_headers_file(usp_places *places, const char *path,
                                 const usp_header_line **headers, usp_error *err);

#endif
