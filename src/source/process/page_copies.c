#include "source/process/page_copies.h"

#include "source/process/live.h"

enum { MAX_PAGES = 16384 };

/* NULL if the page cannot be read, or cannot be kept. */
static const usp_page_copy *copy_page(const usp_live_memory *live, uint64_t address) {
    usp_page_copies *copies = live->copies;
    if (copies->latest && copies->latest->address == address && copies->latest->pid == live->pid)
        return copies->latest;
    uint64_t place = address ^ usp_hash_u64(live->pid);
    const usp_map_value *known = usp_map_find(&copies->by_place, place);
    if (known) {
        const usp_page_copy *page = known->pointer;
        return page->address == address && page->pid == live->pid ? page : NULL;
    }
    if (copies->count == MAX_PAGES)
        return NULL;
    copies->count++;
    usp_page_copy *page = usp_arena_alloc(&copies->arena, 1, sizeof *page);
    if (!page || !usp_live_read_memory(live->pid, address, page->bytes, sizeof page->bytes))
        return NULL;
    page->address = address;
    page->pid = live->pid;
    usp_map_value *added = usp_map_insert(&copies->by_place, place);
    if (added)
        added->pointer = page;
    return page;
}

static bool read_pages(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_live_memory *live = context;
    for (size_t done = 0; done < size;) {
        size_t skipped = (address + done) % USP_COPIED_PAGE_SIZE;
        size_t part = (size_t)usp_min(size - done, USP_COPIED_PAGE_SIZE - skipped);
        const usp_page_copy *page = copy_page(live, address + done - skipped);
        if (!page)
            return usp_live_read_memory(live->pid, address, buffer, size);
        live->copies->latest = page;
        memcpy((uint8_t *)buffer + done, page->bytes + skipped, part);
        done += part;
    }
    return true;
}

usp_memory usp_live_memory_view(usp_live_memory *live) {
    return (usp_memory){.read = read_pages, .context = live};
}

void usp_page_copies_forget(usp_page_copies *copies) {
    if (copies->count == 0)
        return;
    usp_map_deinit(&copies->by_place);
    usp_arena_clear(&copies->arena);
    copies->count = 0;
    copies->latest = NULL;
}

void usp_page_copies_deinit(usp_page_copies *copies) {
    usp_map_deinit(&copies->by_place);
    usp_arena_deinit(&copies->arena);
}
