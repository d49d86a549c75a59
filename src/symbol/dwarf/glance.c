#include "symbol/dwarf/glance.h"

#include "symbol/dwarf/kept_index.h"
#include "symbol/dwarf/lookup.h"
#include "symbol/dwarf/related.h"
#include "symbol/dwarf/sections.h"
#include "symbol/dwarf/unit_ranges.h"

enum { LONG_STRETCH_DIVISOR = 4 }; /* a long stretch is over a quarter of .debug_info */

typedef struct home {
    uint64_t offset; /* of the unit */
    uint64_t limit;  /* how much of .debug_info its look-ups are likely to need */
    size_t claims;   /* how many units claim the address */
} home;

/* Finds the unit that a search of the whole file would ask first: of the units that claim the
 * address, the one whose range starts last, and among equals the first that is listed.
 *
 * Its limit is the next unit that has addresses, or the end of any long stretch of later units that
 * have none. Link-time optimisation keeps the names of all functions in such a stretch. */
static bool find_home(const usp_dwarf_sections *sections, uint64_t info_size, uint64_t address,
                      home *found) {
    uint64_t long_stretch = info_size / LONG_STRETCH_DIVISOR;
    uint64_t latest_start = 0;
    uint64_t previous = 0;
    *found = (home){USP_NO_OFFSET, UINT64_MAX, 0};
    usp_cursor sets = usp_dwarf_cursor(sections, USP_DEBUG_ARANGES, 0);
    for (usp_dwarf_arange_set set; usp_dwarf_next_arange_set(&sets, &set);) {
        uint64_t start = 0;
        if (set.unit_offset == USP_NO_OFFSET)
            continue;
        bool claims = usp_dwarf_search_arange_set(sections, &set, address, &start);
        found->claims += claims;
        if (claims && (found->claims == 1 || start > latest_start)) {
            *found = (home){set.unit_offset, UINT64_MAX, found->claims};
            latest_start = start;
        } else if (set.unit_offset > found->offset &&
                   (found->limit == UINT64_MAX || set.unit_offset - previous > long_stretch)) {
            found->limit = set.unit_offset;
        }
        previous = set.unit_offset;
    }
    if (info_size - previous > long_stretch)
        found->limit = UINT64_MAX;
    return found->claims > 0;
}

/* Makes the unit at `offset` the only one that a look-up of `address` asks. NULL if no such
 * unit is listed. */
static usp_dwarf_open_unit *open_home(usp_dwarf_file *file, uint64_t offset, uint64_t address) {
    file->lacks_units = true;
    size_t count = usp_vector_count_up_to(&file->units, offset);
    if (count == 0 || file->units.items[count - 1].offset != offset ||
        !usp_range_index_add(&file->listed_ranges, file->owner->allocator, address, address + 1,
                             (uint32_t)(count - 1)))
        return NULL;
    return usp_dwarf_file_unit(file, count - 1);
}

static bool load(usp_dwarf_loader *loader, uint64_t info_size) {
    return usp_dwarf_loader_finish(loader, info_size) && usp_dwarf_open_supplement(loader->file);
}

static bool open_all_units(usp_dwarf_file *file) {
    return usp_dwarf_file_list_units(file) && usp_dwarf_file_read_aranges(file);
}

static bool open_by_scanning(usp_dwarf_loader *loader, uint64_t address) {
    usp_dwarf_file *file = loader->file;
    file->sections.bytes[USP_DEBUG_ARANGES] = usp_dwarf_loader_section(loader, USP_DEBUG_ARANGES);
    uint64_t info_size = loader->sections[USP_DEBUG_INFO].stored.expanded_size;
    home unit;
    if (!find_home(&file->sections, info_size, address, &unit) || !load(loader, unit.limit))
        return false;
    /* If all of .debug_info had to be decompressed, giving up would mean doing that twice. */
    if (loader->has_large_info && file->sections.bytes[USP_DEBUG_INFO].size == info_size)
        return open_all_units(file);
    file->has_all_claims = unit.claims == 1;
    /* The units that had to be decompressed on the way cost little to list, which shows whether
     * they fit together and serves references to them. */
    bool is_listed = loader->has_large_info ? usp_dwarf_file_list_units(file)
                                            : usp_dwarf_file_list_one_unit(file, unit.offset);
    return is_listed && open_home(file, unit.offset, address);
}

static bool open_by_index(usp_dwarf_loader *loader, usp_dwarf_kept_index index, uint64_t address) {
    usp_dwarf_home found;
    if (!load(loader, UINT64_MAX))
        return false;
    if (!usp_dwarf_index_find_home(index, address, &found))
        return true; /* a file with no units has no answer either */
    if (!usp_dwarf_file_list_one_unit(loader->file, found.unit_offset))
        return false;
    usp_dwarf_open_unit *unit = open_home(loader->file, found.unit_offset, address);
    if (unit)
        usp_dwarf_index_restore(index, found, unit);
    return unit != NULL;
}

/* A damaged file gets no index, so that later runs meet as much of the damage as the first. */
static bool open_whole_and_keep(usp_dwarf_loader *loader) {
    usp_dwarf_file *file = loader->file;
    if (!load(loader, UINT64_MAX) || !open_all_units(file))
        return false;
    usp_dwarf_index_writer writer = {0};
    bool has_memory = usp_dwarf_index_write(&writer, file);
    if (has_memory)
        usp_dwarf_kept_store_with_index(&file->kept, file->owner->has_given_up
                                                         ? (usp_dwarf_kept_index){0}
                                                         : usp_dwarf_index_written(&writer));
    usp_dwarf_index_writer_deinit(&writer, file->owner->allocator);
    return has_memory;
}

/* `*makes_index` says whether the index may be made, and then whether that was tried. */
static bool open_around(usp_dwarf_file *file, uint64_t address, bool *makes_index) {
    usp_dwarf_loader loader;
    usp_dwarf_loader_init(&loader, file, false);
    usp_dwarf_kept_index index = usp_dwarf_kept_index_of(&file->kept);
    *makes_index = *makes_index && usp_dwarf_kept_wants_index(&file->kept);
    if (index.tables.size)
        return open_by_index(&loader, index, address);
    return *makes_index ? open_whole_and_keep(&loader) : open_by_scanning(&loader, address);
}

static bool copy_string(usp_arena *arena, const char **string) {
    return !*string || (*string = usp_arena_copy(arena, *string, strlen(*string)));
}

static bool copy_strings(usp_symbol_query *query) {
    for (size_t i = 0; i < query->symbols.count; i++) {
        usp_symbol *symbol = &query->symbols.items[i];
        if (!copy_string(&query->text, &symbol->function) ||
            !copy_string(&query->text, &symbol->file) ||
            !copy_string(&query->text, &symbol->compile_unit))
            return false;
    }
    return true;
}

static bool glance(const usp_binary *binary, usp_symbol_query *query, uint64_t address,
                   bool *makes_index) {
    usp_dwarf_owner owner = {query->module, usp_module_allocator(query->module), .is_glance = true};
    usp_dwarf_file *file = usp_dwarf_file_create(&owner, binary);
    bool is_answered = file && open_around(file, address, makes_index) &&
                       usp_dwarf_file_lookup(file, query, address, &(uint64_t){UINT64_MAX}) &&
                       !owner.has_given_up && copy_strings(query);
    usp_dwarf_file_destroy(file);
    if (!is_answered)
        query->symbols.count = 0;
    return is_answered;
}

/* Making the index reads all of the file, and so may meet damage that a run without the disk cache
 * would not. The second glance then answers as that run does. */
bool usp_dwarf_glance(const usp_binary *binary, usp_symbol_query *query, uint64_t address) {
    bool makes_index = true;
    return glance(binary, query, address, &makes_index) ||
           (makes_index && glance(binary, query, address, &(bool){false}));
}
