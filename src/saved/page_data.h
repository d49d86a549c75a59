/* Reads the JSON of a page, in any of the versions that docs/reference/page-data.md describes.
 * Built only with Jansson. */
#ifndef USP_SAVED_PAGE_DATA_H
#define USP_SAVED_PAGE_DATA_H

#include "saved/builder.h"

#include <jansson.h>

usp_status usp_read_page_data(usp_profile_builder *builder, const json_t *data, usp_error *err);

#endif
