#include "os/memory.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
    LARGE_PAGE_SIZE = 2 << 20
};

void usp_memory_will_fill(void *block, size_t size) {
    size_t before_page = (0 - (uintptr_t)block) % LARGE_PAGE_SIZE;
    if (size >= before_page + LARGE_PAGE_SIZE)
        madvise((char *)block + before_page,
                (size - before_page) / LARGE_PAGE_SIZE * LARGE_PAGE_SIZE, MADV_HUGEPAGE);
}
