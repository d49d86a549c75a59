#include "source/report/ips_body.h"

#include <ctype.h>

enum {
    /* Jansson keeps each value in a block of its own, of about 100 bytes with its key. */
    MAX_VALUES = 1 << 21,
    MAX_SIZE = 1 << 26,
    SAFE_DIGITS = 18, /* always fit a signed 64-bit number */
};

/* The members that are read, none of which the header's line or any inner object has. */
static const char *const members[] = {
    "\"osVersion\"",      "\"captureTime\"",     "\"pid\"",
    "\"cpuType\"",        "\"procName\"",        "\"bundleInfo\"",
    "\"exception\"",      "\"termination\"",     "\"asi\"",
    "\"asiBacktraces\"",  "\"exceptionReason\"", "\"lastExceptionBacktrace\"",
    "\"faultingThread\"", "\"threads\"",         "\"usedImages\"",
};

static bool scan_key(usp_bytes *line, const char *key) {
    while (usp_scan_through(line, key, NULL))
        if (usp_scan_phrase(line, ":"))
            return true;
    return false;
}

bool usp_ips_line_shows_body(usp_bytes line) {
    static const char *const telling[] = {"\"faultingThread\"", "\"usedImages\"", "\"imageOffset\"",
                                          "\"rawCodes\""};
    for (size_t i = 0; i < USP_COUNT_OF(telling); i++) {
        usp_bytes rest = line;
        if (scan_key(&rest, telling[i]))
            return true;
    }
    return false;
}

/* The line from its first member on; empty if it has none. */
static usp_bytes from_first_member(usp_bytes line) {
    size_t first = line.size;
    for (size_t i = 0; i < USP_COUNT_OF(members); i++) {
        usp_bytes rest = line;
        while (usp_scan_through(&rest, members[i], NULL)) {
            size_t start = line.size - rest.size - strlen(members[i]);
            if (usp_scan_phrase(&rest, ":")) {
                first = (size_t)usp_min(first, start);
                break;
            }
        }
    }
    return usp_bytes_clip(line, first, UINT64_MAX);
}

static void append(usp_ips_body *body, const void *text, size_t size) {
    body->is_out_of_memory |= !usp_vector_append(body->allocator, &body->text, text, size);
}

static size_t size_of_string(usp_bytes text) {
    size_t size = 1;
    while (size < text.size && text.data[size] != '"')
        size += text.data[size] == '\\' ? 2 : 1;
    return size + 1;
}

static size_t size_of_number(usp_bytes text, bool *is_integer) {
    size_t size = 1;
    *is_integer = true;
    for (; size < text.size && text.data[size] && strchr("0123456789+-.eE", text.data[size]);
         size++)
        *is_integer = *is_integer && isdigit(text.data[size]);
    return size;
}

static void add_punctuation(usp_ips_body *body, char mark) {
    if (mark == ',')
        body->whole_size = body->text.count;
    append(body, &mark, 1);
    if (mark == '{' || mark == '[') {
        body->is_too_large |= body->depth == USP_IPS_MAX_DEPTH;
        if (!body->is_too_large)
            body->closers[body->depth++] = mark == '{' ? '}' : ']';
    } else if (mark == '}' || mark == ']') {
        body->has_ended = --body->depth == 0;
    } else if (mark != ',') {
        return;
    }
    if (mark != ',' && !body->is_too_large)
        body->whole_size = body->text.count;
    body->is_too_large |= ++body->value_count > MAX_VALUES;
}

static bool is_open(const usp_ips_body *body) {
    return !body->has_ended && !body->is_too_large && !body->is_out_of_memory;
}

/* Returns the token's size. A string that the line cuts off ends the body, as a Markdown code fence
 * does. */
static size_t add_token(usp_ips_body *body, usp_bytes text) {
    uint8_t first = text.data[0];
    size_t size = 1;
    if (first == '"') {
        size = size_of_string(text);
        body->has_ended = size > text.size;
        if (!body->has_ended)
            append(body, text.data, size);
    } else if (isdigit(first) || first == '-') {
        bool is_integer = false;
        size = size_of_number(text, &is_integer);
        size_t quotes = is_integer && size > SAFE_DIGITS;
        append(body, "\"", quotes);
        append(body, text.data, size);
        append(body, "\"", quotes);
    } else if (first == '`') {
        body->has_ended = true;
    } else if (!isspace(first)) {
        add_punctuation(body, (char)first);
    }
    return size;
}

void usp_ips_body_add_line(usp_ips_body *body, usp_bytes line) {
    if (body->has_started) {
        if (!usp_scan_log_prefix(&line, body->prefix))
            return;
    } else {
        usp_bytes whole = line;
        usp_bytes prefix = {0};
        line = from_first_member(whole);
        if (line.size == 0)
            return;
        usp_scan_through(&whole, "\"", &prefix);
        usp_cut_suffix(&prefix, "{");
        body->prefix = usp_log_prefix_of(prefix);
        body->has_started = true;
        add_punctuation(body, '{');
    }
    while (line.size && is_open(body)) {
        line = usp_bytes_clip(line, add_token(body, line), UINT64_MAX);
        body->is_too_large |= body->text.count > MAX_SIZE;
    }
}

void usp_ips_body_finish(usp_ips_body *body) {
    body->text.count = (size_t)usp_min(body->text.count, body->whole_size);
    for (size_t i = body->depth; i > 0; i--)
        append(body, &body->closers[i - 1], 1);
}
