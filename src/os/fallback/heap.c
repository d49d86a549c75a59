#include "os/heap.h"

void usp_heap_expect(size_t size) {
    (void)size;
}
