#include "source/wall/linux/layout.h"

#include "os/thread.h"

enum {
    HEADER_SIZE = 1024, /* holds an ELF file's build ID, and a PE file's time stamp and sections */
    RETRY_SHARE = 20,   /* reading mappings in vain takes at most one part in so many of the time */
    REMEMBERED_MODULES = 16,
};

void usp_layout_init(usp_layout *layout, usp_processes *processes, uint32_t pid) {
    *layout = (usp_layout){.processes = processes,
                           .pid = pid,
                           .is_64_bit = sizeof(void *) == 8,
                           .header_hashes.allocator = processes->by_pid.allocator};
}

void usp_layout_deinit(usp_layout *layout) {
    usp_map_deinit(&layout->header_hashes);
}

/* 0 if the header cannot be read. */
static uint64_t hash_header(uint32_t tid, uint64_t load_address) {
    uint8_t header[HEADER_SIZE];
    bool is_read = usp_live_read_memory(tid, load_address, header, sizeof header);
    return is_read ? usp_hash_bytes(header, sizeof header) : 0;
}

static bool may_be_header(const usp_process_mapping *mapping) {
    return mapping->origin.inode && mapping->file_offset == 0;
}

/* Heaps and stacks change all the time, and do not matter. */
static uint64_t hash_code_mappings(usp_bytes maps, bool *is_64_bit) {
    uint64_t hash = 0;
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);) {
        *is_64_bit = mapping.start > UINT32_MAX;
        if (mapping.is_executable || may_be_header(&mapping))
            hash = usp_hash_u64(usp_hash_u64(hash + mapping.start) + mapping.size) +
                   mapping.origin.inode;
    }
    return hash;
}

/* Only modules' headers are read: touching a mapped data file or a device could change the
 * program. */
static usp_status hash_headers(usp_layout *layout, uint32_t tid, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(layout->processes, layout->pid, &process, err));
    usp_map_deinit(&layout->header_hashes);
    const usp_mapping *mapping = NULL;
    while ((mapping = usp_address_space_next_mapping(process->space, mapping))) {
        if (!mapping->module || !usp_module_file(mapping->module, USP_ROLE_CODE))
            continue;
        uint64_t load_address = usp_address_space_load_address(process->space, mapping);
        usp_map_value *hash = usp_map_insert(&layout->header_hashes, load_address);
        if (!hash)
            return usp_fail_memory(err);
        hash->number = hash_header(tid, load_address);
    }
    return USP_OK;
}

static usp_status adopt(usp_layout *layout, uint32_t tid, usp_bytes maps, bool *has_changed,
                        usp_error *err) {
    uint64_t hash = hash_code_mappings(maps, &layout->is_64_bit);
    *has_changed = hash != layout->maps_hash;
    layout->maps_hash = hash;
    if (*has_changed)
        USP_TRY(usp_processes_adopt_maps(layout->processes, layout->pid, maps, err));
    return hash_headers(layout, tid, err);
}

usp_status usp_layout_read(usp_layout *layout, uint32_t tid, bool *has_changed, usp_error *err) {
    const usp_allocator *allocator = layout->header_hashes.allocator;
    usp_buffer maps = {0};
    usp_status status = USP_OK;
    *has_changed = false;
    layout->read_time = usp_monotonic_ns();
    if (usp_live_read_file(allocator, tid, "maps", &maps, NULL) == USP_OK && maps.count > 0)
        status = adopt(layout, tid, usp_buffer_bytes(&maps), has_changed, err);
    usp_vector_deinit(allocator, &maps);
    return status;
}

usp_status usp_layout_retry(usp_layout *layout, uint32_t tid, bool *has_changed, usp_error *err) {
    *has_changed = false;
    if (usp_monotonic_ns() < layout->retry_time)
        return USP_OK;
    USP_TRY(usp_layout_read(layout, tid, has_changed, err));
    uint64_t cost = usp_monotonic_ns() - layout->read_time;
    layout->retry_time = *has_changed ? 0 : layout->read_time + RETRY_SHARE * cost;
    return USP_OK;
}

static bool is_still_there(usp_layout *layout, uint32_t tid, const usp_address_space *space,
                           const usp_mapping *mapping) {
    uint64_t load_address = usp_address_space_load_address(space, mapping);
    const usp_map_value *hash = usp_map_find(&layout->header_hashes, load_address);
    return !hash || hash->number == hash_header(tid, load_address);
}

size_t usp_layout_count_true_frames(usp_layout *layout, uint32_t tid, const usp_walk *walk) {
    const usp_mapping *checked[REMEMBERED_MODULES] = {0};
    size_t checked_count = 0;
    for (size_t i = 0; i < walk->frame_count; i++) {
        const usp_mapping *mapping =
            usp_address_space_mapping_at(walk->space, usp_frame_lookup_address(&walk->frames[i]));
        bool is_settled = !mapping || !mapping->module;
        for (size_t j = 0; j < REMEMBERED_MODULES && !is_settled; j++)
            is_settled = checked[j] == mapping;
        if (is_settled)
            continue;
        if (!is_still_there(layout, tid, walk->space, mapping))
            return i;
        checked[checked_count++ % REMEMBERED_MODULES] = mapping;
    }
    return walk->frame_count;
}
