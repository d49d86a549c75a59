#include "output/json.h"

#include "output/text.h"

#include <float.h>
#include <stdlib.h>

enum { MAX_HEX_DIGITS = 16 };

static void start_line(usp_json *json) {
    if (!json->is_pretty)
        return;
    usp_put_char(&json->printer, '\n');
    for (unsigned i = 0; i < json->depth; i++)
        usp_put(&json->printer, "  ");
}

static void start_value(usp_json *json, const char *key) {
    if (json->depth == 0)
        json->printer = usp_printer_to_file(json->out, json->buffer, sizeof json->buffer);
    if (json->needs_comma)
        usp_put_char(&json->printer, ',');
    json->needs_comma = true;
    if (json->depth > 0)
        start_line(json);
    if (key) {
        usp_put_json_string(&json->printer, key, json->is_in_html);
        usp_put(&json->printer, json->is_pretty ? ": " : ":");
    }
}

static void open_group(usp_json *json, const char *key, char bracket) {
    start_value(json, key);
    usp_put_char(&json->printer, bracket);
    json->needs_comma = false;
    json->depth++;
}

static void close_group(usp_json *json, char bracket) {
    bool has_members = json->needs_comma;
    json->depth--;
    if (has_members)
        start_line(json);
    usp_put_char(&json->printer, bracket);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0) {
        usp_put_char(&json->printer, '\n');
        usp_printer_flush(&json->printer);
    }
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
    usp_put(&json->printer, value ? "true" : "false");
}

void usp_json_string(usp_json *json, const char *key, const char *text) {
    start_value(json, key);
    usp_put_json_string(&json->printer, text, json->is_in_html);
}

void usp_json_number(usp_json *json, const char *key, uint64_t value) {
    start_value(json, key);
    usp_put_decimal(&json->printer, value);
}

void usp_json_signed(usp_json *json, const char *key, int64_t value) {
    start_value(json, key);
    usp_put_signed(&json->printer, value);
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
    usp_put(&json->printer, text);
}

void usp_json_hex(usp_json *json, const char *key, uint64_t value, unsigned digits) {
    start_value(json, key);
    usp_put(&json->printer, "\"0x");
    usp_put_hex(&json->printer, value, (unsigned)usp_min(usp_max(digits, 1), MAX_HEX_DIGITS));
    usp_put_char(&json->printer, '"');
}
