#include "os/read_all.h"

enum { LEAST_READ = 4096, LARGEST_FILE = 1 << 30 };

static usp_status read_to_end(const usp_allocator *allocator, usp_file file, usp_buffer *buffer,
                              usp_error *err) {
    for (size_t count = 1; count > 0; buffer->count += count) {
        if (buffer->count > LARGEST_FILE)
            return usp_fail(err, USP_E_LIMIT, "is larger than 1 GiB");
        if (!usp_vector_reserve(allocator, buffer, buffer->count + LEAST_READ))
            return usp_fail_memory(err);
        USP_TRY(usp_file_read(file, buffer->items + buffer->count, buffer->capacity - buffer->count,
                              &count, err));
    }
    return USP_OK;
}

usp_status usp_read_all(const usp_allocator *allocator, const char *path, usp_buffer *buffer,
                        usp_error *err) {
    buffer->count = 0;
    usp_file file;
    USP_TRY(usp_file_open_regular(path, &file, err));
    usp_status status = read_to_end(allocator, file, buffer, err);
    usp_file_close(file);
    return status;
}
