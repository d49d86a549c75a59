#include "os/heap.h"

void usp_heap_expect(size_t size) {
    (void)size;
}

void usp_heap_stay_small(void) {
}

void usp_heap_trim(void) {
}
