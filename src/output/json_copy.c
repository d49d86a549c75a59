#include "output/json_copy.h"

#if USP_HAVE_JANSSON

#include <jansson.h>

enum { MAX_DEPTH = 32 }; /* of the whole document; a deeper value becomes null */

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void copy_value(usp_json *json, const char *key, json_t *value) {
    if (json_is_object(value) && json->depth < MAX_DEPTH) {
        usp_json_open_object(json, key);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            copy_value(json, json_object_iter_key(at), json_object_iter_value(at));
        usp_json_close_object(json);
    } else if (json_is_array(value) && json->depth < MAX_DEPTH) {
        usp_json_open_array(json, key);
        for (size_t i = 0; i < json_array_size(value); i++)
            copy_value(json, NULL, json_array_get(value, i));
        usp_json_close_array(json);
    } else if (json_is_string(value)) {
        usp_json_string(json, key, json_string_value(value));
    } else if (json_is_integer(value)) {
        usp_json_signed(json, key, json_integer_value(value));
    } else if (json_is_real(value)) {
        usp_json_real(json, key, json_real_value(value));
    } else if (json_is_boolean(value)) {
        usp_json_flag(json, key, json_is_true(value));
    } else {
        usp_json_null(json, key);
    }
}

void usp_json_copy(usp_json *json, const char *key, usp_bytes text) {
    json_t *value =
        text.size ? json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY, NULL) : NULL;
    copy_value(json, key, value);
    json_decref(value);
}

#else

void usp_json_copy(usp_json *json, const char *key, usp_bytes text) {
    (void)text;
    usp_json_null(json, key);
}

#endif
