#include "source/wasm/linux/finder.h"

#include "format/wasm/wasm.h"
#include "os/thread.h"
#include "source/process/maps.h"
#include "source/wasm/linux/threads.h"

enum {
    LISTING_PERIOD_NS = 10 * 1000 * 1000,
    SMALLEST_GUARD = 1 << 30,
    MAX_PAGES_TRIED = 4096,
    SWEEP_SIZE = 1 << 20, /* for each search */
    HEADER_SIZE = offsetof(usp_mailbox, stops),
};

bool usp_mailbox_finder_init(usp_mailbox_finder *finder, const usp_allocator *allocator,
                             uint32_t pid, usp_mailbox_place place) {
    *finder = (usp_mailbox_finder){
        .allocator = allocator, .place = place, .seen_pids.allocator = allocator};
    return usp_vector_push(allocator, &finder->processes, pid);
}

void usp_mailbox_finder_deinit(usp_mailbox_finder *finder) {
    usp_vector_deinit(finder->allocator, &finder->processes);
    usp_vector_deinit(finder->allocator, &finder->maps);
    usp_vector_deinit(finder->allocator, &finder->chunk);
    usp_vector_deinit(finder->allocator, &finder->found);
    usp_map_deinit(&finder->seen_pids);
}

static bool is_followed(const usp_mailbox_finder *finder, uint32_t pid) {
    for (size_t i = 0; i < finder->processes.count; i++)
        if (finder->processes.items[i] == pid)
            return true;
    return false;
}

typedef struct listing {
    usp_mailbox_finder *finder;
    usp_map earlier_pids;
} listing;

static bool consider_process(void *context, const char *name) {
    listing *l = context;
    usp_mailbox_finder *finder = l->finder;
    uint64_t pid = 0;
    if (!usp_parse_decimal(usp_bytes_of_string(name), &pid))
        return true;
    finder->is_out_of_memory |= !usp_map_insert(&finder->seen_pids, pid);
    if (!usp_map_find(&l->earlier_pids, pid) && !is_followed(finder, (uint32_t)pid) &&
        is_followed(finder, usp_parent_process((uint32_t)pid)))
        finder->is_out_of_memory |=
            !usp_vector_push(finder->allocator, &finder->processes, (uint32_t)pid);
    return true;
}

/* Follows new descendants. Processes that have ended are dropped, since their ids may be reused. */
static void list_processes(usp_mailbox_finder *finder) {
    listing l = {finder, finder->seen_pids};
    finder->seen_pids = (usp_map){.allocator = finder->allocator};
    usp_folder_list("/proc", consider_process, &l);
    usp_map_deinit(&l.earlier_pids);
    for (size_t i = finder->processes.count; i-- > 1;)
        if (!usp_map_find(&finder->seen_pids, finder->processes.items[i]))
            finder->processes.items[i] = finder->processes.items[--finder->processes.count];
}

static bool is_header(const usp_mailbox_finder *finder, const uint8_t *bytes) {
    return usp_load_le64(bytes) == USP_MAILBOX_MAGIC &&
           usp_load_le64(bytes + sizeof(uint64_t)) == finder->place.module_id;
}

static bool try_memory(usp_mailbox_finder *finder, usp_guest_location at) {
    uint8_t header[HEADER_SIZE];
    if (!usp_live_read_memory(at.pid, at.memory + finder->place.address, header, sizeof header) ||
        !is_header(finder, header))
        return false;
    finder->is_out_of_memory |= !usp_vector_push(finder->allocator, &finder->found, at);
    return true;
}

static bool may_be_memory(const usp_process_mapping *mapping) {
    return mapping->is_readable && !mapping->is_executable &&
           (mapping->path.size == 0 || usp_bytes_start_with(mapping->path, "[anon", 5) ||
            usp_bytes_start_with(mapping->path, "[heap]", 6) ||
            usp_bytes_start_with(mapping->path, "/memfd:", 7));
}

/* Tries the start of each mapping. The kernel may have joined a linear memory to a like mapping
 * below it, so the pages below each guard region are tried too. */
static void glance(usp_mailbox_finder *finder, uint32_t pid) {
    usp_bytes text = usp_buffer_bytes(&finder->maps);
    uint64_t unexplained_size = 0;
    for (usp_process_mapping mapping; usp_maps_next(&text, &mapping);) {
        bool is_guard = !mapping.is_readable && mapping.size >= SMALLEST_GUARD;
        uint64_t pages = usp_min(unexplained_size / USP_WASM_PAGE_SIZE, MAX_PAGES_TRIED);
        for (uint64_t i = 1; is_guard && i <= pages; i++)
            if (try_memory(finder,
                           (usp_guest_location){pid, mapping.start - i * USP_WASM_PAGE_SIZE}))
                break;
        bool is_candidate = may_be_memory(&mapping);
        bool is_found =
            is_candidate && try_memory(finder, (usp_guest_location){pid, mapping.start});
        unexplained_size = is_candidate && !is_found ? mapping.size : 0;
    }
}

static void sweep_chunk(usp_mailbox_finder *finder, uint32_t pid, uint64_t start, size_t size) {
    if (!usp_live_read_memory(pid, start, finder->chunk.items, size))
        return;
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        if (usp_load_le64(finder->chunk.items + at) == USP_MAILBOX_MAGIC)
            finder->has_swept_one |=
                try_memory(finder, (usp_guest_location){pid, start + at - finder->place.address});
}

/* Scans a part of the process's memory for the magic number, from where the last sweep ended. */
static void sweep(usp_mailbox_finder *finder, uint32_t pid) {
    if (!usp_vector_reserve(finder->allocator, &finder->chunk, SWEEP_SIZE)) {
        finder->is_out_of_memory = true;
        return;
    }
    usp_bytes text = usp_buffer_bytes(&finder->maps);
    uint64_t budget = SWEEP_SIZE;
    for (usp_process_mapping mapping; budget && usp_maps_next(&text, &mapping);) {
        uint64_t start = usp_max(mapping.start, finder->swept_to.memory);
        uint64_t end = mapping.start + mapping.size;
        if (start >= end || !may_be_memory(&mapping))
            continue;
        uint64_t size = usp_min(end - start, budget);
        sweep_chunk(finder, pid, start, (size_t)size);
        finder->swept_to.memory = start + size;
        budget -= size;
    }
    if (budget)
        finder->swept_to = (usp_guest_location){.pid = finder->swept_to.pid + 1};
}

bool usp_mailbox_finder_search(usp_mailbox_finder *finder, bool sweeps) {
    uint64_t now = usp_monotonic_ns();
    if (now - finder->listed_at >= LISTING_PERIOD_NS) {
        finder->listed_at = now;
        list_processes(finder);
    }
    finder->found.count = 0;
    finder->swept_to.pid %= (uint32_t)finder->processes.count;
    for (size_t i = 0; i < finder->processes.count; i++) {
        uint32_t pid = finder->processes.items[i];
        if (usp_live_read_file(finder->allocator, pid, "maps", &finder->maps, NULL) != USP_OK)
            finder->maps.count = 0;
        glance(finder, pid);
        if (sweeps && finder->found.count == 0 && i == finder->swept_to.pid)
            sweep(finder, pid);
    }
    return !finder->is_out_of_memory;
}
