#include "locate/headers_file.h"

#include "os/file.h"

#include <ctype.h>

enum { MAX_FILE_SIZE = 64 << 10 };

/* The file may be a pipe, which keeps a secret off the disk. `text` holds MAX_FILE_SIZE + 1. */
static usp_status read_text(const char *path, uint8_t *text, size_t *size, usp_error *err) {
    usp_file file;
    USP_TRY(usp_file_open(path, &file, err));
    usp_status status = USP_OK;
    for (size_t count = 1; status == USP_OK && count > 0 && *size <= MAX_FILE_SIZE; *size += count)
        status = usp_file_read(file, text + *size, MAX_FILE_SIZE + 1 - *size, &count, err);
    usp_file_close(file);
    if (status == USP_OK && *size > MAX_FILE_SIZE)
        return usp_fail(err, USP_E_LIMIT, "is larger than 64 KiB");
    return status;
}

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

/* The warning leaves the line's text out, since that may be a secret. */
static void warn_of_line(const usp_places *places, const char *path, size_t number) {
    usp_error problem;
    usp_fail(&problem, USP_E_MALFORMED, "is not of the form 'Name: value', and is not sent");
    usp_error_add_subject(&problem, "DEBUGINFOD_HEADERS_FILE: %s: line %zu", path, number);
    usp_places_warn(places, &problem);
}

/* False when memory runs out. */
static bool parse(usp_places *places, const char *path, usp_bytes text,
                  const usp_header_line **headers) {
    const usp_header_line **end = headers;
    usp_bytes line;
    for (size_t number = 1; usp_take_line(&text, &line); number++) {
        line = without_blanks_around(line);
        if (!is_header(line)) {
            if (line.size)
                warn_of_line(places, path, number);
            continue;
        }
        usp_header_line *added = usp_arena_alloc(&places->text, 1, sizeof *added);
        if (!added)
            return false;
        *added = (usp_header_line){.text = usp_arena_copy(&places->text, line.data, line.size)};
        if (!added->text)
            return false;
        *end = added;
        end = &added->next;
    }
    return true;
}

usp_status usp_read_headers_file(usp_places *places, const char *path,
                                 const usp_header_line **headers, usp_error *err) {
    *headers = NULL;
    uint8_t *text = usp_alloc(places->text.allocator, MAX_FILE_SIZE + 1, 1);
    if (!text)
        return usp_fail_memory(err);
    size_t size = 0;
    bool has_memory = true;
    usp_error problem;
    if (read_text(path, text, &size, &problem) == USP_OK) {
        has_memory =
            parse(places, path, usp_without_byte_order_mark((usp_bytes){text, size}), headers);
    } else {
        usp_error_add_subject(&problem, "DEBUGINFOD_HEADERS_FILE: %s", path);
        usp_places_warn(places, &problem);
    }
    usp_free(places->text.allocator, text);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
