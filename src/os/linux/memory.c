#include "os/memory.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGE_PAGE_SIZE = 2 << 20,
    POPULATE_WRITE = 23, /* MADV_POPULATE_WRITE, which Linux before 5.14 refuses */
};

void usp_memory_will_fill(void *block, size_t size) {
    size_t before_page = (0 - (uintptr_t)block) % LARGE_PAGE_SIZE;
    if (size >= before_page + LARGE_PAGE_SIZE)
        madvise((char *)block + before_page,
                (size - before_page) / LARGE_PAGE_SIZE * LARGE_PAGE_SIZE, MADV_HUGEPAGE);
}

void usp_memory_fault_in(void *block, size_t size) {
    size_t into_page = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - into_page, size + into_page, POPULATE_WRITE);
}
