#include "source/dump/linux_maps.h"

#include "base/sorted.h"

enum { MAX_MAPPINGS_OF_IMAGE = 32 };

static uint64_t end_of(const usp_process_mapping *mapping) {
    return mapping->start + mapping->size;
}

usp_dump_maps usp_dump_read_maps(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_dump_maps maps = {0};
    usp_cursor stream;
    snapshot->details.has_linux_maps = usp_minidump_stream(dump, USP_MINIDUMP_LINUX_MAPS, &stream);
    usp_bytes text = usp_cursor_bytes(&stream, stream.size);
    for (usp_process_mapping mapping; usp_maps_next(&text, &mapping);) {
        snapshot->details.linux_map_count++;
        bool is_in_order = maps.count == 0 || mapping.start >= end_of(&maps.items[maps.count - 1]);
        if (is_in_order && !usp_vector_push(snapshot->allocator, &maps, mapping))
            snapshot->is_out_of_memory = true;
    }
    return maps;
}

const usp_process_mapping *usp_dump_maps_find(const usp_dump_maps *maps, uint64_t address) {
    size_t count = usp_vector_count_up_to(maps, address);
    const usp_process_mapping *mapping = count ? &maps->items[count - 1] : NULL;
    return mapping && address < end_of(mapping) ? mapping : NULL;
}

/* Whether `next` maps a later part of the same file. */
static bool follows(const usp_process_mapping *previous, const usp_process_mapping *next) {
    return next->origin.inode != 0 && next->origin.inode == previous->origin.inode &&
           next->origin.device == previous->origin.device &&
           next->file_offset >= previous->file_offset;
}

static void widen_downwards(const usp_process_mapping *code, const usp_process_mapping *below,
                            usp_loaded_module *loaded) {
    if (code->file_offset != 0 && below->file_offset == 0 && !below->is_executable &&
        follows(below, code) && end_of(below) == code->start && loaded->address == code->start) {
        loaded->address = below->start;
        loaded->size += below->size;
    }
}

static void widen_upwards(const usp_process_mapping *first, size_t count,
                          usp_loaded_module *loaded) {
    const usp_process_mapping *last = first;
    for (const usp_process_mapping *next = first + 1; next < first + count; next++) {
        bool is_gap = !next->is_readable && !next->is_executable;
        if (next->is_executable && next->start - loaded->address < loaded->size)
            return;
        if (!is_gap && !follows(last, next))
            break;
        last = is_gap ? last : next;
    }
    loaded->size = usp_max(loaded->size, end_of(last) - loaded->address);
}

void usp_dump_maps_widen(const usp_dump_maps *maps, usp_loaded_module *loaded) {
    const usp_process_mapping *first = usp_dump_maps_find(maps, loaded->address);
    if (!first)
        return;
    size_t index = (size_t)(first - maps->items);
    if (!first->is_executable)
        widen_upwards(first, (size_t)usp_min(maps->count - index, MAX_MAPPINGS_OF_IMAGE), loaded);
    else if (index > 0)
        widen_downwards(first, first - 1, loaded);
}

void usp_dump_maps_add_code(const usp_dump_maps *maps, usp_snapshot *snapshot) {
    for (size_t i = 0; i < maps->count; i++)
        if (maps->items[i].is_executable)
            usp_snapshot_mark_code(snapshot, maps->items[i].start, maps->items[i].size);
}

void usp_dump_maps_mark_data(const usp_dump_maps *maps, usp_snapshot *snapshot) {
    for (size_t i = 0; i < maps->count; i++)
        if (!maps->items[i].is_executable)
            usp_snapshot_mark_data(snapshot, maps->items[i].start, maps->items[i].size);
}
