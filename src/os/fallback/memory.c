#include "os/memory.h"

void usp_memory_will_fill(void *block, size_t size) {
    (void)block, (void)size;
}

void usp_memory_fault_in(void *block, size_t size) {
    (void)block, (void)size;
}
