/* Reads our own flame-graph page: finds the profile in the HTML, which a browser may have saved
 * with changes, and has Jansson parse it. */
#include "saved/reader.h"

#include "base/text.h"

#include <ctype.h>

#if USP_HAVE_JANSSON
#include "saved/page_data.h"
#endif

/* The limit bounds Jansson's memory: it allocates a block for each value, and several for an array
 * or object. */
#define MAX_VALUES 33554432
enum { COST_OF_A_BRACKET = 4 };

static bool starts_with_in_any_case(usp_bytes text, const char *lower_case) {
    size_t size = strlen(lower_case);
    for (size_t i = 0; i < size; i++)
        if (i == text.size || tolower(text.data[i]) != lower_case[i])
            return false;
    return true;
}

static bool recognises(usp_bytes text) {
    while (text.size && isspace(text.data[0]))
        text = usp_bytes_clip(text, 1, UINT64_MAX);
    return starts_with_in_any_case(text, "<!doctype html") ||
           starts_with_in_any_case(text, "<html") || starts_with_in_any_case(text, "<!--");
}

/* Takes `text` up to the end of the first `wanted`, and gives what came before that. */
static bool take_through(usp_bytes *text, const char *wanted, usp_bytes *before) {
    size_t size = strlen(wanted);
    for (size_t at = 0; at + size <= text->size; at++) {
        if (text->data[at] == (uint8_t)wanted[0] && memcmp(text->data + at, wanted, size) == 0) {
            *before = (usp_bytes){text->data, at};
            *text = usp_bytes_clip(*text, at + size, UINT64_MAX);
            return true;
        }
    }
    return false;
}

/* A saved page also holds the names of functions as HTML. Those cannot pass for the profile's
 * script tag, since a browser escapes '<' in text and '"' in attributes. */
static usp_status find_data(usp_bytes text, usp_bytes *data, usp_error *err) {
    usp_bytes passed;
    usp_bytes tag;
    while (take_through(&text, "<script", &passed) && take_through(&text, ">", &tag)) {
        if (!take_through(&tag, " id=\"profile\"", &passed))
            continue;
        if (take_through(&text, "</script", data))
            return USP_OK;
        return usp_fail(err, USP_E_MALFORMED, "the page is cut short within its profile");
    }
    return usp_fail(err, USP_E_MALFORMED,
                    "is a web page with no profile in it: unspool did not write it, or it was cut "
                    "short or saved without its scripts");
}

static usp_status check_size(usp_bytes data, usp_error *err) {
    uint64_t values = 0;
    for (size_t i = 0; i < data.size; i++) {
        values += data.data[i] == ',';
        values += data.data[i] == '[' || data.data[i] == '{' ? COST_OF_A_BRACKET : 0;
    }
    return values <= MAX_VALUES
               ? USP_OK
               : usp_fail(err, USP_E_LIMIT,
                          "the page holds more than " USP_DIGITS_OF(MAX_VALUES) " values");
}

#if USP_HAVE_JANSSON
static usp_status read_json(usp_profile_builder *builder, usp_bytes text, usp_error *err) {
    json_error_t problem;
    json_t *data = json_loadb((const char *)text.data, text.size, 0, &problem);
    if (!data && json_error_code(&problem) == json_error_out_of_memory)
        return usp_fail_memory(err);
    if (!data && json_error_code(&problem) == json_error_invalid_utf8)
        return usp_fail(err, USP_E_MALFORMED, "the page is no longer in UTF-8; save it as that");
    if (!data)
        return usp_fail_at(err, USP_E_MALFORMED, "the page's profile", (uint64_t)problem.position,
                           "the JSON is damaged");
    usp_status status = usp_read_page_data(builder, data, err);
    json_decref(data);
    return status;
}
#else
static usp_status read_json(usp_profile_builder *builder, usp_bytes text, usp_error *err) {
    (void)builder, (void)text;
    return usp_fail(err, USP_E_UNSUPPORTED, "reading a page needs a build with Jansson");
}
#endif

static usp_status read_page(usp_profile_builder *builder, usp_bytes text, usp_error *err) {
    usp_bytes data;
    USP_TRY(find_data(text, &data, err));
    USP_TRY(check_size(data, err));
    return read_json(builder, data, err);
}

const usp_profile_reader usp_page_reader = {recognises, read_page};
