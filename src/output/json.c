#include "output/json.h"

#include "output/text.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MAX_HEX_DIGITS = 16 };

static void start_line(usp_json *json) {
    if (json->is_pretty)
        fprintf(json->out, "\n%*s", (int)(2 * json->depth), "");
}

static void start_value(usp_json *json, const char *key) {
    if (json->needs_comma)
        putc(',', json->out);
    json->needs_comma = true;
    if (json->depth > 0)
        start_line(json);
    if (key) {
        usp_write_json_string(json->out, key, json->is_in_html);
        fputs(json->is_pretty ? ": " : ":", json->out);
    }
}

static void open_group(usp_json *json, const char *key, char bracket) {
    start_value(json, key);
    putc(bracket, json->out);
    json->needs_comma = false;
    json->depth++;
}

static void close_group(usp_json *json, char bracket) {
    bool has_members = json->needs_comma;
    json->depth--;
    if (has_members)
        start_line(json);
    putc(bracket, json->out);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        putc('\n', json->out);
}

void usp_json_open_object(usp_json *json, const char *key) {
    open_group(json, key, '{');
}

void usp_json_close_object(usp_json *json) {
    close_group(json, '}');
}

void usp_json_open_array(usp_json *json, const char *key) {
    open_group(json, key, '[');
}

void usp_json_close_array(usp_json *json) {
    close_group(json, ']');
}

void usp_json_null(usp_json *json, const char *key) {
    usp_json_string(json, key, NULL);
}

void usp_json_flag(usp_json *json, const char *key, bool value) {
    start_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void usp_json_string(usp_json *json, const char *key, const char *text) {
    start_value(json, key);
    usp_write_json_string(json->out, text, json->is_in_html);
}

void usp_json_number(usp_json *json, const char *key, uint64_t value) {
    start_value(json, key);
    if (value <= INT64_MAX)
        usp_write_integer(json->out, (int64_t)value);
    else
        fprintf(json->out, "%" PRIu64, value);
}

void usp_json_signed(usp_json *json, const char *key, int64_t value) {
    start_value(json, key);
    usp_write_integer(json->out, value);
}

void usp_json_number_if(usp_json *json, bool is_known, const char *key, uint64_t value) {
    if (is_known)
        usp_json_number(json, key, value);
    else
        usp_json_null(json, key);
}

void usp_json_real(usp_json *json, const char *key, double value) {
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        usp_format(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    start_value(json, key);
    fputs(text, json->out);
}

void usp_json_hex(usp_json *json, const char *key, uint64_t value, unsigned digits) {
    char text[MAX_HEX_DIGITS];
    size_t count = 0;
    do {
        text[sizeof text - ++count] = "0123456789abcdef"[value & 0xf];
        value >>= 4;
    } while (count < sizeof text && (value != 0 || count < digits));
    start_value(json, key);
    fputs("\"0x", json->out);
    fwrite(text + sizeof text - count, 1, count, json->out);
    putc('"', json->out);
}
