#include "format/dwarf/lines.h"

#include "base/trim.h"
#include "format/dwarf/line_machine.h"

/* Fewer rows for each note make look-ups faster, and the table larger. */
enum { ROWS_PER_NOTE = 16 };

/* Only so many of the sequences at one address are compared. */
enum { MAX_FOLDED_SEQUENCES = 1024 };

/* Starts an empty range at the row that the machine has just made. */
static USP_ALWAYS_INLINE bool add_note(usp_dwarf_lines *lines, const usp_line_machine *m,
                                       const usp_allocator *allocator) {
    usp_dwarf_line_note note = {(uint32_t)m->program.pos, m->position};
    return usp_range_index_add(&lines->ranges, allocator, m->address, m->address,
                               (uint32_t)lines->notes.count) &&
           usp_vector_push(allocator, &lines->notes, note);
}

static void start_sequence(usp_line_machine *m) {
    m->address = m->origin = m->operation = 0;
    m->position = (usp_dwarf_position){.file = 1, .line = 1};
}

/* Some linkers mark discarded code with one of the two highest addresses. */
static bool is_marked_discarded(const usp_line_machine *m, uint64_t origin) {
    return origin >= usp_dwarf_largest_address(m->header->address_size) - 1;
}

static bool is_in_live_code(const usp_line_machine *m, const usp_dwarf_sections *sections) {
    return !is_marked_discarded(m, m->origin) &&
           usp_dwarf_is_live(sections, m->header->address_size, m->address);
}

/* Whether the program has just set an address that leads into or out of discarded code. */
static bool has_left_its_code(const usp_line_machine *m, uint64_t earlier_origin, bool was_live) {
    if (m->origin == earlier_origin)
        return false;
    return was_live ? is_marked_discarded(m, m->origin)
                    : earlier_origin == 0 || is_marked_discarded(m, earlier_origin);
}

/* False when memory runs out. */
static bool read_sequence(usp_dwarf_lines *lines, usp_line_machine *m,
                          const usp_dwarf_sections *sections, const usp_allocator *allocator) {
    start_sequence(m);
    bool is_first = true;
    bool is_live = false;
    size_t rows_since_note = 0;
    usp_indexed_range *open = NULL;
    for (usp_line_event next = USP_LINE_ROW; next == USP_LINE_ROW; rows_since_note++) {
        uint64_t earlier_origin = m->origin;
        next = usp_line_machine_next_row(m);
        /* Rows only go forward, so a step back is a jump to other code, which may be discarded. */
        bool starts_anew = is_first || (open && m->address < open->end) ||
                           has_left_its_code(m, earlier_origin, is_live);
        if (starts_anew)
            is_live = is_in_live_code(m, sections);
        is_first = false;
        if (starts_anew || next == USP_LINE_END_OF_PROGRAM)
            open = NULL;
        if (open)
            open->end = m->address;
        /* A note does not keep the operation, so it is made where an instruction starts. */
        if (is_live && next == USP_LINE_ROW &&
            (!open || (rows_since_note >= ROWS_PER_NOTE && m->operation == 0))) {
            if (!add_note(lines, m, allocator))
                return false;
            open = &lines->ranges.items[lines->ranges.count - 1];
            rows_since_note = 0;
        }
    }
    return true;
}

bool usp_dwarf_lines_read(usp_dwarf_lines *lines, const usp_dwarf_unit *unit,
                          const usp_allocator *allocator) {
    if (!usp_dwarf_line_header_read(&lines->header, unit, allocator))
        return false;
    usp_line_file_sink files = {&lines->header, allocator, false};
    usp_line_machine m = {
        .header = &lines->header, .program = lines->header.program, .files = &files};
    while (usp_cursor_remaining(&m.program))
        if (!read_sequence(lines, &m, unit->sections, allocator) || files.is_out_of_memory)
            return false;
    usp_vector_trim(allocator, &lines->header.files);
    usp_vector_trim(allocator, &lines->ranges);
    usp_vector_trim(allocator, &lines->notes);
    return usp_range_index_finish(&lines->ranges, allocator);
}

void usp_dwarf_lines_deinit(usp_dwarf_lines *lines, const usp_allocator *allocator) {
    usp_dwarf_line_header_deinit(&lines->header, allocator);
    usp_vector_deinit(allocator, &lines->ranges);
    usp_vector_deinit(allocator, &lines->notes);
}

static usp_dwarf_position find_in_range(const usp_dwarf_lines *lines,
                                        const usp_indexed_range *range, uint64_t address,
                                        uint64_t *valid_until) {
    const usp_dwarf_line_note *note = &lines->notes.items[range->value];
    usp_line_machine m = {&lines->header, lines->header.program, range->start,
                          .position = note->position};
    usp_cursor_seek(&m.program, note->resume_at);
    usp_dwarf_position position;
    do
        position = m.position;
    while (usp_line_machine_next_row(&m) == USP_LINE_ROW && m.address <= address);
    if (m.address > address)
        *valid_until = usp_min(*valid_until, m.address);
    return position;
}

usp_dwarf_coverage usp_dwarf_lines_find(const usp_dwarf_lines *lines, uint64_t address,
                                        usp_dwarf_position *position, uint64_t *valid_until) {
    usp_range_search search = usp_range_search_start(&lines->ranges, address, valid_until);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (!range)
        return USP_DWARF_IN_NO_SEQUENCE;
    *position = find_in_range(lines, range, address, valid_until);
    return usp_range_search_next(&search) ? USP_DWARF_IN_SEVERAL_SEQUENCES
                                          : USP_DWARF_IN_ONE_SEQUENCE;
}

static void start_trail(usp_dwarf_line_trail *trail, const usp_dwarf_lines *lines,
                        uint64_t address) {
    *trail = (usp_dwarf_line_trail){.lines = lines, .end = UINT64_MAX};
    usp_range_search search = usp_range_search_start(&lines->ranges, address, &trail->end);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (!range)
        return;
    trail->coverage =
        usp_range_search_next(&search) ? USP_DWARF_IN_SEVERAL_SEQUENCES : USP_DWARF_IN_ONE_SEQUENCE;
    trail->has_next = true;
    trail->next_address = range->start;
    trail->next_position = lines->notes.items[range->value].position;
    trail->resume_at = lines->notes.items[range->value].resume_at;
}

static void advance_trail(usp_dwarf_line_trail *trail, uint64_t address) {
    const usp_dwarf_line_header *header = &trail->lines->header;
    usp_line_machine m = {header, header->program, trail->next_address, trail->next_position,
                          .operation = trail->operation};
    usp_cursor_seek(&m.program, trail->resume_at);
    do {
        trail->position = m.position;
        trail->has_next = usp_line_machine_next_row(&m) == USP_LINE_ROW;
    } while (trail->has_next && m.address <= address);
    trail->next_address = m.address;
    trail->next_position = m.position;
    trail->operation = m.operation;
    trail->resume_at = m.program.pos;
}

usp_dwarf_coverage usp_dwarf_lines_follow(usp_dwarf_line_trail *trail, const usp_dwarf_lines *lines,
                                          uint64_t address, usp_dwarf_position *position,
                                          uint64_t *valid_until) {
    if (trail->lines != lines || address < trail->address || address >= trail->end)
        start_trail(trail, lines, address);
    trail->address = address;
    if (trail->has_next && trail->next_address <= address)
        advance_trail(trail, address);
    *valid_until = usp_min(*valid_until, trail->end);
    if (trail->next_address > address)
        *valid_until = usp_min(*valid_until, trail->next_address);
    if (trail->coverage != USP_DWARF_IN_NO_SEQUENCE)
        *position = trail->position;
    return trail->coverage;
}

/* How far a row is from following a declaration at once. A line before it counts as very far. */
static uint64_t distance_after(usp_dwarf_position declared, usp_dwarf_position row) {
    uint32_t lines = row.line - declared.line;
    uint16_t columns = (uint16_t)(row.column - (lines == 0 ? declared.column : 0));
    return (uint64_t)(row.file != declared.file) << 48 | (uint64_t)lines << 16 | columns;
}

/* The first note of the sequence that fits the declaration best. False unless there is a choice. */
static bool choose_sequence(const usp_dwarf_lines *lines, uint64_t start,
                            usp_dwarf_position declared, uint32_t *first_note) {
    uint64_t unused = UINT64_MAX;
    usp_range_search search = usp_range_search_start(&lines->ranges, start, &unused);
    uint64_t least_distance = UINT64_MAX;
    size_t count = 0;
    for (; count < MAX_FOLDED_SEQUENCES; count++) {
        const usp_indexed_range *range = usp_range_search_next(&search);
        if (!range || range->start != start)
            break;
        uint64_t distance = distance_after(declared, lines->notes.items[range->value].position);
        if (distance <= least_distance) {
            least_distance = distance;
            *first_note = range->value;
        }
    }
    return count > 1;
}

bool usp_dwarf_lines_find_folded(const usp_dwarf_lines *lines, uint64_t start,
                                 usp_dwarf_position declared, uint64_t address,
                                 usp_dwarf_position *position, uint64_t *valid_until) {
    uint32_t first_note = 0;
    if (!choose_sequence(lines, start, declared, &first_note))
        return false;
    /* Notes are numbered in the order of the program, so a sequence's own come first. */
    usp_range_search search = usp_range_search_start(&lines->ranges, address, valid_until);
    const usp_indexed_range *own = NULL;
    for (size_t i = 0; i < MAX_FOLDED_SEQUENCES; i++) {
        const usp_indexed_range *range = usp_range_search_next(&search);
        if (!range)
            break;
        if (range->value >= first_note && (!own || range->value < own->value))
            own = range;
    }
    if (own)
        *position = find_in_range(lines, own, address, valid_until);
    return true;
}

static bool list_sequences_of(const usp_dwarf_line_header *header,
                              const usp_dwarf_sections *sections, const usp_allocator *allocator,
                              usp_dwarf_addresses *starts) {
    usp_line_machine m = {.header = header, .program = header->program};
    while (usp_cursor_remaining(&m.program)) {
        start_sequence(&m);
        usp_line_event next = usp_line_machine_next_row(&m);
        uint64_t start = m.address;
        bool is_live = is_in_live_code(&m, sections);
        while (next == USP_LINE_ROW)
            next = usp_line_machine_next_row(&m);
        if (is_live && m.address > start && !usp_vector_push(allocator, starts, start))
            return false;
    }
    return true;
}

bool usp_dwarf_list_sequences(const usp_dwarf_sections *sections, uint8_t address_size,
                              const usp_allocator *allocator, usp_dwarf_addresses *starts) {
    usp_dwarf_unit unit = {.sections = sections, .encoding.address_size = address_size};
    usp_cursor tables = usp_dwarf_cursor(sections, USP_DEBUG_LINE, 0);
    bool has_memory = true;
    while (has_memory && usp_cursor_remaining(&tables)) {
        unit.lines_offset = tables.pos;
        usp_dwarf_take_unit(&tables, &unit.encoding.offset_size);
        usp_dwarf_line_header header = {0};
        has_memory = usp_dwarf_line_header_read(&header, &unit, allocator) &&
                     list_sequences_of(&header, sections, allocator, starts);
        usp_dwarf_line_header_deinit(&header, allocator);
    }
    return has_memory;
}
