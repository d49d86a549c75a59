#include "net/headers.h"

#include "net/urls.h"
#include "os/file.h"

#include <ctype.h>

#define MAX_FILE_KIB 64
enum { MAX_FILE_SIZE = MAX_FILE_KIB << 10 };

static usp_bytes without_blanks_around(usp_bytes line) {
    while (line.size && isspace(line.data[0]))
        line = usp_bytes_clip(line, 1, UINT64_MAX);
    while (line.size && isspace(line.data[line.size - 1]))
        line.size--;
    return line;
}

/* A name, a colon and a value. A control character could start another header or request. */
static bool is_header(usp_bytes line) {
    size_t name_size = 0;
    while (name_size < line.size && line.data[name_size] != ':' && isgraph(line.data[name_size]))
        name_size++;
    if (name_size == 0 || name_size + 1 >= line.size || line.data[name_size] != ':')
        return false;
    for (size_t i = name_size; i < line.size; i++)
        if (line.data[i] < ' ' && line.data[i] != '\t')
            return false;
    return true;
}

static usp_status fail_form(usp_error *err) {
    return usp_fail(err, USP_E_MALFORMED, "does not make a header of the form 'Name: value'");
}

usp_status usp_headers_add_line(usp_headers *headers, usp_bytes line, usp_error *err) {
    line = without_blanks_around(line);
    if (!is_header(line))
        return fail_form(err);
    usp_header_line *added = usp_arena_alloc(headers->memory, 1, sizeof *added);
    const char *text = usp_arena_copy(headers->memory, line.data, line.size);
    if (!added || !text)
        return usp_fail_memory(err);
    *added = (usp_header_line){text, NULL};
    *(headers->last ? &headers->last->next : &headers->first) = added;
    headers->last = added;
    return USP_OK;
}

usp_status usp_headers_add(usp_headers *headers, usp_bytes name, const char *scheme,
                           usp_bytes value, usp_error *err) {
    const usp_allocator *allocator = headers->memory->allocator;
    const usp_bytes parts[] = {without_blanks_around(name), usp_bytes_of_string(": "),
                               usp_bytes_of_string(scheme), without_blanks_around(value)};
    if (parts[USP_COUNT_OF(parts) - 1].size == 0)
        return fail_form(err);
    usp_buffer line = {0};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < USP_COUNT_OF(parts); i++)
        has_memory = usp_vector_append(allocator, &line, parts[i].data, parts[i].size);
    usp_status status = has_memory ? usp_headers_add_line(headers, usp_buffer_bytes(&line), err)
                                   : usp_fail_memory(err);
    usp_vector_deinit(allocator, &line);
    return status;
}

/* Unescapes the value of `pair` in place. */
static usp_status add_pair(usp_headers *headers, char *pair, usp_error *err) {
    size_t name_size = strcspn(pair, "=");
    if (without_blanks_around(usp_bytes_of_string(pair)).size == 0)
        return USP_OK;
    if (!pair[name_size])
        return usp_fail(err, USP_E_MALFORMED, "is not of the form 'name=value,name=value'");
    char *value = pair + name_size + 1;
    usp_unescape_url_text(value, value, strlen(value) + 1);
    return usp_headers_add(headers, (usp_bytes){(const uint8_t *)pair, name_size}, "",
                           usp_bytes_of_string(value), err);
}

usp_status usp_headers_add_pairs(usp_headers *headers, const char *pairs, usp_error *err) {
    while (*pairs) {
        size_t size = strcspn(pairs, ",");
        char *pair = usp_arena_copy(headers->memory, pairs, size);
        USP_TRY(pair ? add_pair(headers, pair, err) : usp_fail_memory(err));
        pairs += size + (pairs[size] == ',');
    }
    return USP_OK;
}

bool usp_headers_add_lines(usp_headers *headers, usp_bytes text,
                           void (*on_bad_line)(void *state, size_t number), void *state) {
    usp_bytes line;
    for (size_t number = 1; usp_take_line(&text, &line); number++) {
        usp_status status = usp_headers_add_line(headers, line, NULL);
        if (status == USP_E_MEMORY)
            return false;
        if (status != USP_OK && without_blanks_around(line).size)
            on_bad_line(state, number);
    }
    return true;
}

usp_status usp_read_secret_file(const usp_allocator *allocator, const char *path, usp_buffer *text,
                                usp_error *err) {
    text->count = 0;
    if (!usp_vector_reserve(allocator, text, MAX_FILE_SIZE + 1))
        return usp_fail_memory(err);
    usp_file file;
    USP_TRY(usp_file_open(path, &file, err));
    usp_status status = USP_OK;
    for (size_t count = 1; status == USP_OK && count > 0 && text->count <= MAX_FILE_SIZE;
         text->count += count)
        status = usp_file_read(file, text->items + text->count, MAX_FILE_SIZE + 1 - text->count,
                               &count, err);
    usp_file_close(file);
    if (status == USP_OK && text->count > MAX_FILE_SIZE)
        return usp_fail(err, USP_E_LIMIT, "is larger than " USP_DIGITS_OF(MAX_FILE_KIB) " KiB");
    usp_bytes plain = usp_without_byte_order_mark(usp_buffer_bytes(text));
    if (plain.size)
        memmove(text->items, plain.data, plain.size);
    text->count = plain.size;
    return status;
}
