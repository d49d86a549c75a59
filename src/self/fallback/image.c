/* On a host whose loader we know nothing of, no image is found, so nothing else is ever asked. */
#include "self/host.h"

bool usp_image_find(uintptr_t address, usp_image *image) {
    (void)address, (void)image;
    return false;
}

bool usp_image_is_permanent(const usp_image *image) {
    return image->is_program;
}

uint64_t usp_image_stamp(const usp_image *image) {
    (void)image;
    return 0;
}

usp_bytes usp_image_segment(const usp_image *image, uintptr_t address, bool *is_executable) {
    (void)image, (void)address;
    *is_executable = false;
    return (usp_bytes){0};
}

uintptr_t usp_image_entry_point(const usp_image *image) {
    (void)image;
    return 0;
}

usp_status usp_image_find_entry(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry) {
    (void)image, (void)query, (void)entry;
    return USP_E_MISSING;
}

void usp_image_identify(const usp_image *image, usp_identity *identity, char path[USP_PATH_SIZE]) {
    (void)image;
    *identity = (usp_identity){0};
    path[0] = '\0';
}

usp_bytes usp_image_debug_file(const usp_image *image) {
    (void)image;
    return (usp_bytes){0};
}
