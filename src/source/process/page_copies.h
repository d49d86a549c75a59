/* The memory of running processes, copied a page at a time as it is read. A runtime's structures
 * take many small reads, and each would otherwise be a system call. Not thread-safe. */
#ifndef USP_SOURCE_PROCESS_PAGE_COPIES_H
#define USP_SOURCE_PROCESS_PAGE_COPIES_H

#include "base/arena.h"
#include "base/map.h"

#include <unspool/machine.h>

enum { USP_COPIED_PAGE_SIZE = 4096 };

typedef struct usp_page_copy {
    uint64_t address;
    uint32_t pid;
    uint8_t bytes[USP_COPIED_PAGE_SIZE];
} usp_page_copy;

typedef struct usp_page_copies {
    usp_map by_place; /* usp_page_copy, by a hash of its process and address */
    usp_arena arena;
    size_t count;
    const usp_page_copy *latest; /* the page read last, which the next read probably wants */
} usp_page_copies;

static inline usp_page_copies usp_no_page_copies(const usp_allocator *allocator) {
    return (usp_page_copies){.by_place.allocator = allocator, .arena.allocator = allocator};
}

/* The context of a usp_memory. `pid` may be any thread of the process. */
typedef struct usp_live_memory {
    usp_page_copies *copies;
    uint32_t pid;
} usp_live_memory;

usp_memory usp_live_memory_view(usp_live_memory *live);

/* Drops the copies, so that later reads see what the processes hold from now on. */
void usp_page_copies_forget(usp_page_copies *copies);
void usp_page_copies_deinit(usp_page_copies *copies);

#endif
