#include "format/pdb/sections.h"

#include "format/pe/pe.h"

enum {
    MAP_HEADER_SIZE = 4,
    MAP_ENTRY_SIZE = 20,
    SEGMENT_EXECUTES = 0x4,
    SEGMENT_IS_ABSOLUTE = 0x200,
    USUAL_ALIGNMENT = 0x1000,
};

static bool read_headers(const usp_msf_stream *stream, usp_arena *arena,
                         usp_pdb_sections *sections) {
    usp_bytes headers;
    if (!usp_msf_load(stream, arena, &headers))
        return false;
    size_t count = headers.size / USP_PE_SECTION_HEADER_SIZE;
    usp_pdb_section *items = usp_arena_alloc(arena, count, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++) {
        usp_pe_section header = usp_pe_section_header_at(headers, i);
        items[i] = (usp_pdb_section){header.rva, header.size, header.is_executable};
    }
    *sections = (usp_pdb_sections){items, count};
    return true;
}

/* An entry of the section map: what records call a section is a part of one of the linker's. */
typedef struct segment {
    uint16_t section; /* counts from 1; 0 if the segment is in none */
    uint32_t offset, size;
    bool is_executable;
} segment;

static segment segment_at(const usp_msf_stream *map, size_t index) {
    uint8_t buffer[MAP_ENTRY_SIZE];
    usp_cursor c =
        usp_msf_cursor(map, MAP_HEADER_SIZE + index * MAP_ENTRY_SIZE, buffer, sizeof buffer);
    uint16_t flags = usp_cursor_u16(&c);
    usp_cursor_skip(&c, 4); /* overlay, group */
    segment found = {.section = usp_cursor_u16(&c), .is_executable = flags & SEGMENT_EXECUTES};
    usp_cursor_skip(&c, 4); /* name, class */
    found.offset = usp_cursor_u32(&c);
    found.size = usp_cursor_u32(&c);
    return c.failure || (flags & SEGMENT_IS_ABSOLUTE) ? (segment){0} : found;
}

/* The lowest of the linker's addresses, past the image's headers, that OMAP mentions. */
static uint32_t first_linked_address(const usp_pdb_placement *placement) {
    uint32_t first = usp_msf_u32(&placement->linked_to_image, 0, 0);
    return first ? first : usp_msf_u32(&placement->linked_to_image, USP_PDB_OMAP_ENTRY_SIZE, 0);
}

/* Tools that rearrange an image keep its alignment, which therefore shows in its addresses. */
static uint32_t find_alignment(const usp_pdb_placement *placement) {
    uint32_t bits = 0;
    for (size_t i = 0; i < placement->image_sections.count; i++)
        bits |= placement->image_sections.items[i].rva;
    uint32_t alignment = bits ? (uint32_t)usp_bit(usp_lowest_bit(bits)) : USUAL_ALIGNMENT;
    bool is_chance = alignment > USUAL_ALIGNMENT && first_linked_address(placement) < alignment;
    return is_chance ? USUAL_ALIGNMENT : alignment;
}

/* The first section follows the image's headers, which fit in a page. With a smaller alignment,
 * or one that is only assumed, OMAP must confirm the place. Returns 0 if it does not. */
static uint32_t find_first_section(const usp_pdb_placement *placement, uint32_t alignment) {
    const usp_pdb_sections *image = &placement->image_sections;
    if (image->count && alignment >= USUAL_ALIGNMENT)
        return alignment;
    uint32_t start = image->count ? image->items[0].rva : alignment;
    return start == first_linked_address(placement) ? start : 0;
}

/* The format requires sections to be adjacent and in order, so their sizes give their places.
 * The map lists them in that order. It is read up to the first entry that breaks the order. */
static bool lay_out_map(usp_pdb_placement *placement, const usp_msf_stream *map, usp_arena *arena) {
    uint64_t alignment = find_alignment(placement);
    uint64_t end = find_first_section(placement, (uint32_t)alignment);
    if (end == 0)
        return true;
    size_t count = (size_t)usp_min(usp_msf_u32(map, 0, 0) & UINT16_MAX, USP_PE_MAX_SECTIONS);
    usp_pdb_section *items = usp_arena_alloc(arena, count, sizeof *items);
    if (!items)
        return false;
    placement->linked_sections = (usp_pdb_sections){items, 0};
    uint64_t section_start = 0;
    for (size_t i = 0, section = 0; i < count; i++) {
        segment next = segment_at(map, i);
        if (next.section == section + 1) {
            section++;
            section_start = (end + alignment - 1) / alignment * alignment;
        }
        uint64_t start = section_start + next.offset;
        end = usp_max(end, start + next.size);
        if (next.section == 0 || next.section != section || end > UINT32_MAX)
            break;
        items[placement->linked_sections.count++] =
            (usp_pdb_section){(uint32_t)start, next.size, next.is_executable};
    }
    return true;
}

typedef struct range {
    uint64_t start, end; /* empty unless start < end */
} range;

static void widen(range *r, uint64_t start, uint64_t size) {
    r->start = usp_min(r->start, start);
    r->end = usp_max(r->end, start + size);
}

static range range_of_code(const usp_pdb_sections *sections) {
    range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < sections->count; i++)
        if (sections->items[i].is_executable)
            widen(&code, sections->items[i].rva, sections->items[i].size);
    return code;
}

/* The part of the image to which OMAP moves the linker's code. */
static range range_of_moved_code(const usp_pdb_placement *placement) {
    const usp_msf_stream *omap = &placement->image_to_linked;
    range linked = range_of_code(&placement->linked_sections);
    range moved = {UINT64_MAX, 0};
    for (uint64_t at = 0; at < omap->size; at += USP_PDB_OMAP_ENTRY_SIZE) {
        uint32_t start = usp_msf_u32(omap, at, 0);
        uint32_t origin = usp_msf_u32(omap, at + 4, 0);
        uint32_t next = usp_msf_u32(omap, at + USP_PDB_OMAP_ENTRY_SIZE, UINT32_MAX);
        if (origin >= linked.start && origin < linked.end && start < next)
            widen(&moved, start, usp_min(next - start, linked.end - origin));
    }
    return moved;
}

static bool has_linkers_headers(const usp_pdb_placement *placement) {
    const usp_pdb_sections *image = &placement->image_sections;
    const usp_pdb_sections *linked = &placement->linked_sections;
    for (size_t i = 0; i < image->count; i++)
        if (i == linked->count || image->items[i].size != linked->items[i].size)
            return false;
    return true;
}

/* Syzygy leaves the linker's headers in place of the image's. Where those or none are all that
 * the PDB has, the image gets one section that holds all the moved code. */
static bool replace_stale_headers(usp_pdb_placement *placement, usp_arena *arena) {
    if (!has_linkers_headers(placement))
        return true;
    range moved = range_of_moved_code(placement);
    if (moved.start >= moved.end)
        return true;
    usp_pdb_section *code = usp_arena_alloc(arena, 1, sizeof *code);
    if (!code)
        return false;
    *code = (usp_pdb_section){(uint32_t)moved.start, (uint32_t)(moved.end - moved.start), true};
    placement->image_sections = (usp_pdb_sections){code, 1};
    return true;
}

static bool read_both_layouts(usp_pdb_placement *placement, const usp_pdb_section_streams *streams,
                              usp_arena *arena) {
    if (!read_headers(&streams->headers, arena, &placement->image_sections))
        return false;
    if (placement->image_to_linked.size == 0) {
        placement->linked_sections = placement->image_sections;
        return true;
    }
    if (streams->original_headers.size)
        return read_headers(&streams->original_headers, arena, &placement->linked_sections);
    return lay_out_map(placement, &streams->map, arena) && replace_stale_headers(placement, arena);
}

usp_status usp_pdb_read_sections(usp_pdb_placement *placement,
                                 const usp_pdb_section_streams *streams, usp_arena *arena,
                                 usp_error *err) {
    uint64_t largest = usp_max(streams->headers.size, streams->original_headers.size);
    if (largest / USP_PE_SECTION_HEADER_SIZE > USP_PE_MAX_SECTIONS)
        return usp_fail(err, USP_E_LIMIT,
                        "has more than " USP_DIGITS_OF(USP_PE_MAX_SECTIONS) " sections");
    return read_both_layouts(placement, streams, arena) ? USP_OK : usp_fail_memory(err);
}
