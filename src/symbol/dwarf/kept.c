#include "symbol/dwarf/kept.h"

#include "module/context.h"
#include "module/search.h"

enum {
    HOMES_PART = USP_DEBUG_SUPPLEMENT_STR, /* the first section that is not the file's own */
    TABLES_PART,
    UNITS_PART,
    WORTH_KEEPING = 256 << 10, /* inflating this much takes far longer than opening an entry */
    /* Storing more than this would hold up a short run, and many files are asked about once. */
    KEPT_AT_ONCE = 64 << 20,
};

_Static_assert((int)UNITS_PART < (int)USP_DISK_PART_COUNT, "an entry has room for all the parts");

void usp_dwarf_kept_find(usp_dwarf_kept *kept, usp_module *module, const usp_binary *binary,
                         bool is_split, uint64_t size_of_sections) {
    usp_disk_cache *cache = &usp_module_context(module)->disk_cache;
    if (size_of_sections < WORTH_KEEPING || !cache->folder)
        return;
    kept->request =
        (usp_cache_request){cache, binary, is_split ? USP_CACHE_SPLIT_DWARF : USP_CACHE_DWARF};
    kept->size_of_sections = size_of_sections;
    kept->file = usp_disk_cache_find(&kept->request, &kept->entry);
    if (kept->file)
        usp_module_charge_for_file(module, kept->file->bytes.size);
    else
        kept->entry = (usp_disk_entry){0};
}

void usp_dwarf_kept_deinit(usp_dwarf_kept *kept) {
    usp_task_await(&kept->writer);
    usp_mapped_file_release(kept->file);
}

usp_dwarf_kept_index usp_dwarf_kept_index_of(const usp_dwarf_kept *kept) {
    const usp_bytes *parts = kept->entry.parts;
    return (usp_dwarf_kept_index){parts[HOMES_PART], parts[TABLES_PART], parts[UNITS_PART]};
}

bool usp_dwarf_kept_wants_index(const usp_dwarf_kept *kept) {
    return kept->request.cache && kept->entry.parts[HOMES_PART].size == 0 &&
           usp_disk_cache_is_wanted_again(&kept->request, kept->size_of_sections);
}

static bool has_all_sections(const usp_dwarf_kept *kept) {
    uint64_t size = 0;
    for (size_t i = 0; i < HOMES_PART; i++)
        size += kept->entry.parts[i].size;
    return kept->request.cache && size == kept->size_of_sections;
}

static void store(void *argument) {
    const usp_dwarf_kept *kept = argument;
    usp_disk_cache_keep(&kept->request, kept->entry);
}

void usp_dwarf_kept_start_storing(usp_dwarf_kept *kept) {
    if (kept->file || !has_all_sections(kept) || usp_disk_cache_is_put_off(&kept->request))
        return;
    /* Storing what `record` reads ahead would hold up the end of a short command. */
    bool can_wait = kept->size_of_sections > KEPT_AT_ONCE || usp_search_is_provisional();
    if (can_wait && !usp_disk_cache_is_wanted_again(&kept->request, kept->size_of_sections))
        return;
    kept->request.cache->has_had_writers = true;
    if (kept->request.binary->allocator) /* a caller's allocator may have no lock */
        store(kept);
    else
        usp_task_start(&kept->writer, store, kept);
}

void usp_dwarf_kept_store_with_index(const usp_dwarf_kept *kept, usp_dwarf_kept_index index) {
    static const uint8_t no_home[1];
    if (!has_all_sections(kept))
        return;
    usp_disk_entry entry = kept->entry;
    entry.parts[HOMES_PART] = index.homes;
    entry.parts[TABLES_PART] = index.tables;
    entry.parts[UNITS_PART] = index.unit_offsets;
    if (index.tables.size && usp_disk_cache_keep(&kept->request, entry))
        return;
    entry.parts[HOMES_PART] = (usp_bytes){no_home, sizeof no_home};
    entry.parts[TABLES_PART] = entry.parts[UNITS_PART] = (usp_bytes){0};
    usp_disk_cache_keep(&kept->request, entry);
}
