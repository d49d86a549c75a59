#include "os/disk_space.h"

void usp_disk_space_reserve(FILE *stream, size_t size) {
    (void)stream, (void)size;
}
