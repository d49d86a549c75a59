#include "os/input.h"

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

const char *usp_input_name(const char *path) {
    return is_standard_input(path) ? "standard input" : path;
}

static usp_status read_head(usp_input *input, usp_error *err) {
    for (size_t count = 1; count > 0 && input->head_size < sizeof input->head;) {
        USP_TRY(usp_file_read(input->file, input->head + input->head_size,
                              sizeof input->head - input->head_size, &count, err));
        input->head_size += count;
    }
    return USP_OK;
}

usp_status usp_input_open(const char *path, usp_input *input, usp_error *err) {
    *input = (usp_input){0};
    USP_TRY(is_standard_input(path) ? usp_file_open_standard_input(&input->file, err)
                                    : usp_file_open(path, &input->file, err));
    usp_status status = read_head(input, err);
    if (status != USP_OK)
        usp_input_close(input);
    return status;
}

void usp_input_close(usp_input *input) {
    usp_file_close(input->file);
}

usp_status usp_input_read(usp_input *input, void *buffer, size_t capacity, size_t *count,
                          usp_error *err) {
    if (input->head_taken == sizeof input->head)
        return usp_file_read(input->file, buffer, capacity, count, err);
    *count = (size_t)usp_min(capacity, input->head_size - input->head_taken);
    memcpy(buffer, input->head + input->head_taken, *count);
    input->head_taken += *count;
    return USP_OK;
}

usp_status usp_input_read_all(const usp_allocator *allocator, usp_input *input, usp_buffer *buffer,
                              usp_error *err) {
    if (!usp_vector_reserve(allocator, buffer, sizeof input->head))
        return usp_fail_memory(err);
    memcpy(buffer->items, input->head, input->head_size);
    buffer->count = input->head_size;
    bool has_ended = input->head_size < sizeof input->head;
    return has_ended ? USP_OK : usp_read_rest(allocator, input->file, buffer, err);
}
