#include "os/linux/time_namespace.h"

#include "base/text.h"
#include "os/read_all.h"
#include "os/thread.h"

enum { PROC_PATH_SIZE = 48 };

/* The line is "monotonic SECONDS NANOSECONDS", and the seconds may be negative. */
static uint64_t parse_offsets(usp_bytes text) {
    for (usp_bytes line; usp_take_line(&text, &line);) {
        if (!usp_bytes_start_with(usp_take_word(&line), "monotonic", strlen("monotonic")))
            continue;
        usp_bytes word = usp_take_word(&line);
        bool is_negative = usp_bytes_start_with(word, "-", 1);
        uint64_t seconds = 0;
        uint64_t nanoseconds = 0;
        if (usp_parse_decimal(usp_bytes_clip(word, is_negative, UINT64_MAX), &seconds) &&
            usp_parse_decimal(usp_take_word(&line), &nanoseconds))
            return (is_negative ? 0 - seconds : seconds) * USP_NS_PER_SECOND + nanoseconds;
    }
    return 0;
}

uint64_t usp_monotonic_offset(const usp_allocator *allocator, uint32_t pid) {
    char path[PROC_PATH_SIZE] = "/proc/self/timens_offsets";
    if (pid)
        usp_format(path, sizeof path, "/proc/%u/timens_offsets", pid);
    usp_buffer text = {0};
    bool is_read = usp_read_all(allocator, path, &text, NULL) == USP_OK;
    uint64_t offset = is_read ? parse_offsets(usp_buffer_bytes(&text)) : 0;
    usp_vector_deinit(allocator, &text);
    return offset;
}
