#include "os/read_all.h"

#define LARGEST_FILE_GIB 1
enum { LEAST_READ = 4096, LARGEST_READ = 1 << 24, LARGEST_FILE = LARGEST_FILE_GIB << 30 };

static usp_status fail_too_large(usp_error *err) {
    return usp_fail(err, USP_E_LIMIT, "is larger than " USP_DIGITS_OF(LARGEST_FILE_GIB) " GiB");
}

usp_status usp_read_rest(const usp_allocator *allocator, usp_file file, usp_buffer *buffer,
                         usp_error *err) {
    usp_file_stamp stamp;
    if (usp_file_describe(file, &stamp) == USP_FILE_REGULAR && stamp.size > LARGEST_FILE)
        return fail_too_large(err);
    for (size_t count = 1; count > 0; buffer->count += count) {
        if (buffer->count > LARGEST_FILE)
            return fail_too_large(err);
        if (!usp_vector_reserve(allocator, buffer, buffer->count + LEAST_READ))
            return usp_fail_memory(err);
        USP_TRY(usp_file_read(file, buffer->items + buffer->count,
                              (size_t)usp_min(buffer->capacity - buffer->count, LARGEST_READ),
                              &count, err));
    }
    return USP_OK;
}

usp_status usp_read_all(const usp_allocator *allocator, const char *path, usp_buffer *buffer,
                        usp_error *err) {
    buffer->count = 0;
    usp_file file;
    USP_TRY(usp_file_open_regular(path, &file, err));
    usp_status status = usp_read_rest(allocator, file, buffer, err);
    usp_file_close(file);
    return status;
}
