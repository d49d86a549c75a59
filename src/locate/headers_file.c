#include "locate/headers_file.h"

typedef struct reading {
    const usp_places *places;
    const char *path;
} reading;

static void warn_of_line(void *state, size_t number) {
    const reading *r = state;
    usp_error problem;
    usp_fail(&problem, USP_E_MALFORMED, "is not of the form 'Name: value', and is not sent");
    usp_error_add_subject(&problem, "DEBUGINFOD_HEADERS_FILE: %s: line %zu", r->path, number);
    usp_places_warn(r->places, &problem);
}

usp_status usp_read_headers_file(usp_places *places, const char *path,
                                 const usp_header_line **headers, usp_error *err) {
    usp_headers read = {.memory = &places->text};
    usp_buffer text = {0};
    usp_error problem;
    usp_status status = usp_read_secret_file(places->text.allocator, path, &text, &problem);
    bool has_memory = status != USP_E_MEMORY;
    if (status == USP_OK) {
        has_memory = usp_headers_add_lines(&read, usp_buffer_bytes(&text), warn_of_line,
                                           &(reading){places, path});
    } else if (has_memory) {
        usp_error_add_subject(&problem, "DEBUGINFOD_HEADERS_FILE: %s", path);
        usp_places_warn(places, &problem);
    }
    usp_vector_deinit(places->text.allocator, &text);
    *headers = read.first;
    return has_memory ? USP_OK : usp_fail_memory(err);
}
