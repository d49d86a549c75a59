#include "os/processors.h"

#include <unistd.h>

size_t usp_processor_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}
