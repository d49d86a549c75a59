/* Writes JSON as a stream, and keeps track of the commas. In each call `key` names the member of
 * the open object; it is NULL for an element of an array, and for the outermost object or array.
 * Keys and strings may come from untrusted input. */
#ifndef USP_OUTPUT_JSON_H
#define USP_OUTPUT_JSON_H

#include "output/printer.h"

/* Start with `(usp_json){.out = file}`. A line break follows each outermost object or array, and
 * only then has all of it reached the file. */
typedef struct usp_json {
    FILE *out;
    bool is_pretty;  /* a line for each member, indented by two spaces for each level */
    bool is_in_html; /* the text must be safe inside a script element */
    bool needs_comma;
    unsigned depth;
    usp_printer printer;
    char buffer[1024];
} usp_json;

void usp_json_open_object(usp_json *json, const char *key);
void usp_json_close_object(usp_json *json);
void usp_json_open_array(usp_json *json, const char *key);
void usp_json_close_array(usp_json *json);

void usp_json_null(usp_json *json, const char *key);
void usp_json_flag(usp_json *json, const char *key, bool value);
/* Writes null if `text` is NULL. */
void usp_json_string(usp_json *json, const char *key, const char *text);
void usp_json_number(usp_json *json, const char *key, uint64_t value);
void usp_json_signed(usp_json *json, const char *key, int64_t value);
/* Writes null unless the value `is_known`. */
void usp_json_number_if(usp_json *json, bool is_known, const char *key, uint64_t value);
/* A finite number, with all the digits that are needed to read it back. */
void usp_json_real(usp_json *json, const char *key, double value);
/* A string of "0x" and at least `digits` digits, of which there are at most 16. */
void usp_json_hex(usp_json *json, const char *key, uint64_t value, unsigned digits);

#endif
