#include "symbol/dwarf/glance.h"

#include "symbol/dwarf/lookup.h"
#include "symbol/dwarf/related.h"
#include "symbol/dwarf/sections.h"

typedef struct home {
    uint64_t offset; /* of the unit */
    uint64_t limit;  /* the offset of the next unit that has addresses, or UINT64_MAX */
} home;

/* Of the units that claim the address, the one that a search of the whole file would ask first: its
 * range starts last, and of those it is listed first. */
static bool find_home(const usp_dwarf_sections *sections, uint64_t address, home *found) {
    usp_dwarf_arange_set set;
    uint64_t latest_start = 0;
    *found = (home){USP_NO_OFFSET, UINT64_MAX};
    usp_cursor sets = usp_dwarf_cursor(sections, USP_DEBUG_ARANGES, 0);
    while (usp_dwarf_next_arange_set(&sets, &set)) {
        uint64_t start = 0;
        if (set.unit_offset != USP_NO_OFFSET &&
            usp_dwarf_search_arange_set(sections, &set, address, &start) &&
            (found->offset == USP_NO_OFFSET || start > latest_start)) {
            *found = (home){set.unit_offset, UINT64_MAX};
            latest_start = start;
        } else if (set.unit_offset > found->offset) {
            found->limit = usp_min(found->limit, set.unit_offset);
        }
    }
    return found->offset != USP_NO_OFFSET;
}

/* The units that had to be decompressed on the way cost little to list. That shows whether they fit
 * together, and serves references to them. */
static bool list_units(usp_dwarf_file *file, uint64_t home_offset) {
    bool is_start_only = file->own_sections[USP_DEBUG_INFO] != NULL;
    file->lacks_units = true;
    return is_start_only ? usp_dwarf_file_list_units(file)
                         : usp_dwarf_file_list_one_unit(file, home_offset);
}

static bool open_around(usp_dwarf_file *file, uint64_t address) {
    usp_dwarf_loader loader;
    usp_dwarf_loader_init(&loader, file, false);
    if (loader.sections[USP_DEBUG_ARANGES].stored.section.bytes.size == 0 ||
        usp_dwarf_loader_should_fill_cache(&loader))
        return false;
    file->sections.bytes[USP_DEBUG_ARANGES] = usp_dwarf_loader_section(&loader, USP_DEBUG_ARANGES);
    home unit;
    if (!find_home(&file->sections, address, &unit) ||
        !usp_dwarf_loader_finish(&loader, unit.limit) || !usp_dwarf_open_supplement(file) ||
        !list_units(file, unit.offset))
        return false;
    const usp_allocator *allocator = file->owner->allocator;
    size_t count = usp_vector_count_up_to(&file->units, unit.offset);
    return count && file->units.items[count - 1].offset == unit.offset &&
           usp_range_index_add(&file->listed_ranges, allocator, address, address + 1,
                               (uint32_t)(count - 1));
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

bool usp_dwarf_glance(const usp_binary *binary, usp_symbol_query *query, uint64_t address) {
    usp_dwarf_owner owner = {query->module, usp_module_allocator(query->module), .is_glance = true};
    usp_dwarf_file *file = usp_dwarf_file_create(&owner, binary);
    bool is_answered = file && open_around(file, address) &&
                       usp_dwarf_file_lookup(file, query, address, &(uint64_t){UINT64_MAX}) &&
                       !owner.has_given_up && copy_strings(query);
    usp_dwarf_file_destroy(file);
    if (!is_answered)
        query->symbols.count = 0;
    return is_answered;
}
