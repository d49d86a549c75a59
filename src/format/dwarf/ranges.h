/* The addresses that an entry or a unit covers, less those of code that the linker discarded.
 * Specification: DWARF 5, sections 2.17 and 6.1.2; DWARF 4, section 2.17.3. */
#ifndef USP_FORMAT_DWARF_RANGES_H
#define USP_FORMAT_DWARF_RANGES_H

#include "base/range_index.h"
#include "format/dwarf/unit.h"

/* Where ranges go. Entries can share a list, so a small file could yield any number of ranges. Each
 * item of a list costs as much as reading USP_DWARF_RANGE_COST bytes, and reading stops past the
 * budget. */
typedef struct usp_dwarf_range_sink {
    usp_range_index *index;
    const usp_allocator *allocator;
    uint64_t budget, cost;
    bool is_out_of_memory;
} usp_dwarf_range_sink;

enum { USP_DWARF_RANGE_COST = 16 };

/* Adds to the sink's cost. False once that exceeds the budget. */
static inline bool usp_dwarf_range_sink_spend(usp_dwarf_range_sink *sink, uint64_t cost) {
    sink->cost += cost;
    return sink->cost <= sink->budget;
}

/* Adds the entry's ranges with `value`. False if it has no live one. */
bool usp_dwarf_add_ranges(usp_dwarf_range_sink *sink, const usp_dwarf_unit *unit,
                          const usp_dwarf_entry *entry, uint32_t value);

/* One unit's part of .debug_aranges. */
typedef struct usp_dwarf_arange_set {
    uint64_t unit_offset; /* USP_NO_OFFSET if the set is damaged */
    uint8_t address_size;
    usp_cursor pairs;
} usp_dwarf_arange_set;

bool usp_dwarf_next_arange_set(usp_cursor *section, usp_dwarf_arange_set *set);
/* Adds the set's ranges with `value`. False if it has no live one. */
bool usp_dwarf_add_arange_set(usp_dwarf_range_sink *sink, const usp_dwarf_sections *sections,
                              usp_dwarf_arange_set *set, uint32_t value);
/* Finds the latest start among the set's live ranges that hold `address`. False if none does. */
bool usp_dwarf_search_arange_set(const usp_dwarf_sections *sections,
                                 const usp_dwarf_arange_set *set, uint64_t address,
                                 uint64_t *start);

#endif
