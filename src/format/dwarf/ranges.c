#include "format/dwarf/ranges.h"

enum {
    DW_RLE_END_OF_LIST,
    DW_RLE_BASE_ADDRESSX,
    DW_RLE_STARTX_ENDX,
    DW_RLE_STARTX_LENGTH,
    DW_RLE_OFFSET_PAIR,
    DW_RLE_BASE_ADDRESS,
    DW_RLE_START_END,
    DW_RLE_START_LENGTH,
};

enum { ARANGES_VERSION = 2 };

static const uint64_t discarded = UINT64_MAX;

/* The ranges of one entry, on their way to a sink. */
typedef struct collector {
    usp_dwarf_range_sink *sink;
    const usp_dwarf_sections *sections;
    uint8_t address_size;
    uint32_t value;
    bool has_live_range;
} collector;

static void collect(collector *to, uint64_t start, uint64_t end) {
    if (start >= end || !usp_dwarf_is_live(to->sections, to->address_size, start))
        return;
    to->has_live_range = true;
    if (!usp_range_index_add(to->sink->index, to->sink->allocator, start, end, to->value)) {
        to->sink->is_out_of_memory = true;
        to->sink->budget = 0;
    }
}

static void collect_from_base(collector *to, uint64_t base, uint64_t start, uint64_t end) {
    if (base < usp_dwarf_largest_address(to->address_size) - 1)
        collect(to, base + start, base + end);
}

/* Offsets from the address of discarded code could otherwise reach into live code. */
static uint64_t live_base(const collector *to, uint64_t base) {
    return usp_dwarf_is_live(to->sections, to->address_size, base) ? base : discarded;
}

static void read_old_list(collector *to, const usp_dwarf_unit *unit, uint64_t offset) {
    usp_cursor c = usp_dwarf_cursor(unit->sections, USP_DEBUG_RANGES, offset);
    uint64_t base = unit->base_address;
    while (usp_dwarf_range_sink_spend(to->sink, USP_DWARF_RANGE_COST)) {
        uint64_t start = usp_cursor_uint(&c, to->address_size);
        uint64_t end = usp_cursor_uint(&c, to->address_size);
        if (c.failure || (start == 0 && end == 0))
            return;
        if (start == usp_dwarf_largest_address(to->address_size))
            base = end == 0 ? 0 : live_base(to, end); /* after a base of 0, pairs are addresses */
        else
            collect_from_base(to, base, start, end);
    }
}

static uint64_t read_address(usp_cursor *c, const usp_dwarf_unit *unit, bool is_indexed) {
    if (!is_indexed)
        return usp_cursor_uint(c, unit->encoding.address_size);
    return usp_dwarf_address(unit, USP_DWARF_ADDRESS_INDEX, usp_cursor_uleb128(c), discarded);
}

static void read_list(collector *to, const usp_dwarf_unit *unit, uint64_t offset) {
    usp_cursor c = usp_dwarf_cursor(unit->sections, USP_DEBUG_RNGLISTS, offset);
    uint64_t base = unit->base_address;
    while (usp_dwarf_range_sink_spend(to->sink, USP_DWARF_RANGE_COST)) {
        uint8_t kind = usp_cursor_u8(&c);
        uint64_t start = 0;
        uint64_t end = 0;
        switch (kind) {
        case DW_RLE_BASE_ADDRESSX:
        case DW_RLE_BASE_ADDRESS:
            base = live_base(to, read_address(&c, unit, kind == DW_RLE_BASE_ADDRESSX));
            continue;
        case DW_RLE_OFFSET_PAIR:
            start = usp_cursor_uleb128(&c);
            end = usp_cursor_uleb128(&c);
            break;
        case DW_RLE_STARTX_ENDX:
        case DW_RLE_START_END:
            start = read_address(&c, unit, kind == DW_RLE_STARTX_ENDX);
            end = read_address(&c, unit, kind == DW_RLE_STARTX_ENDX);
            break;
        case DW_RLE_STARTX_LENGTH:
        case DW_RLE_START_LENGTH:
            start = read_address(&c, unit, kind == DW_RLE_STARTX_LENGTH);
            end = start + usp_cursor_uleb128(&c);
            break;
        default:
            return;
        }
        if (!c.failure && end != discarded)
            collect_from_base(to, kind == DW_RLE_OFFSET_PAIR ? base : 0, start, end);
    }
}

static void read_low_and_high(collector *to, const usp_dwarf_unit *unit,
                              const usp_dwarf_entry *entry) {
    uint64_t start = usp_dwarf_address(unit, entry->meanings[USP_DWARF_AT_LOW_PC],
                                       entry->values[USP_DWARF_AT_LOW_PC], discarded);
    usp_dwarf_meaning meaning = entry->meanings[USP_DWARF_AT_HIGH_PC];
    uint64_t high = entry->values[USP_DWARF_AT_HIGH_PC];
    collect(to, start,
            meaning == USP_DWARF_NUMBER ? start + high : usp_dwarf_address(unit, meaning, high, 0));
}

bool usp_dwarf_add_ranges(usp_dwarf_range_sink *sink, const usp_dwarf_unit *unit,
                          const usp_dwarf_entry *entry, uint32_t value) {
    collector to = {sink, unit->sections, unit->encoding.address_size, value, false};
    usp_dwarf_meaning meaning = entry->meanings[USP_DWARF_AT_RANGES];
    uint64_t offset = 0;
    if (entry->meanings[USP_DWARF_AT_LOW_PC] && entry->meanings[USP_DWARF_AT_HIGH_PC])
        read_low_and_high(&to, unit, entry);
    else if (meaning == USP_DWARF_NUMBER && unit->encoding.version < 5)
        read_old_list(&to, unit, unit->ranges_base + entry->values[USP_DWARF_AT_RANGES]);
    else if (meaning == USP_DWARF_NUMBER)
        read_list(&to, unit, entry->values[USP_DWARF_AT_RANGES]);
    else if (meaning == USP_DWARF_LIST_INDEX &&
             usp_dwarf_table_item(unit->sections, USP_DEBUG_RNGLISTS, unit->rnglists_base,
                                  entry->values[USP_DWARF_AT_RANGES], unit->encoding.offset_size,
                                  &offset))
        read_list(&to, unit, unit->rnglists_base + offset);
    return to.has_live_range;
}

bool usp_dwarf_next_arange_set(usp_cursor *section, usp_dwarf_arange_set *set) {
    size_t start = section->pos;
    uint8_t offset_size = 0;
    usp_cursor c = usp_dwarf_take_unit(section, &offset_size);
    uint16_t version = usp_cursor_u16(&c);
    set->unit_offset = usp_cursor_uint(&c, offset_size);
    set->address_size = usp_cursor_u8(&c);
    uint8_t segment_size = usp_cursor_u8(&c);
    if (c.failure || version != ARANGES_VERSION || segment_size != 0 ||
        (set->address_size != 4 && set->address_size != 8))
        set->unit_offset = USP_NO_OFFSET;
    else /* pairs are aligned to their size, counting from the start of the set */
        usp_cursor_skip(&c, (start - c.pos) & (2U * set->address_size - 1));
    set->pairs = c;
    return !section->failure;
}

bool usp_dwarf_add_arange_set(usp_dwarf_range_sink *sink, const usp_dwarf_sections *sections,
                              usp_dwarf_arange_set *set, uint32_t value) {
    collector to = {sink, sections, set->address_size, value, false};
    /* A pair of zeros need not be the last: it can also stand for discarded code. */
    while (usp_cursor_remaining(&set->pairs) >= 2U * set->address_size) {
        uint64_t start = usp_cursor_uint(&set->pairs, set->address_size);
        collect(&to, start, start + usp_cursor_uint(&set->pairs, set->address_size));
    }
    return to.has_live_range;
}

bool usp_dwarf_search_arange_set(const usp_dwarf_sections *sections,
                                 const usp_dwarf_arange_set *set, uint64_t address,
                                 uint64_t *start) {
    usp_cursor pairs = set->pairs;
    bool is_found = false;
    while (usp_cursor_remaining(&pairs) >= 2U * set->address_size) {
        uint64_t low = usp_cursor_uint(&pairs, set->address_size);
        uint64_t high = low + usp_cursor_uint(&pairs, set->address_size);
        if (address - low < high - low && low < high &&
            usp_dwarf_is_live(sections, set->address_size, low)) {
            *start = is_found ? usp_max(*start, low) : low;
            is_found = true;
        }
    }
    return is_found;
}
