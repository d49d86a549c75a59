/* Writes JSON that came from an input as a value of our own JSON. It is parsed first, so that it
 * cannot break the document that it goes into. */
#ifndef USP_OUTPUT_JSON_COPY_H
#define USP_OUTPUT_JSON_COPY_H

#include "base/bytes.h"
#include "output/json.h"

/* Writes null for text that is no JSON, and in a build without Jansson. */
void usp_json_copy(usp_json *json, const char *key, usp_bytes text);

#endif
