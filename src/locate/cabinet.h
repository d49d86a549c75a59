/* Microsoft cabinets, in which symbol stores compress single files. libmspack does the work, and is
 * loaded on first use. */
#ifndef USP_LOCATE_CABINET_H
#define USP_LOCATE_CABINET_H

#include "base/bytes.h"
#include "base/error.h"

#include <stdio.h>

/* Writes the cabinet's first file to `out`, whatever that is called. */
usp_status usp_cabinet_unpack(usp_bytes cabinet, FILE *out, usp_error *err);

#endif
