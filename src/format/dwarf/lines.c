#include "format/dwarf/lines.h"

#include "base/trim.h"

enum {
    DW_LNS_EXTENDED,
    DW_LNS_COPY,
    DW_LNS_ADVANCE_PC,
    DW_LNS_ADVANCE_LINE,
    DW_LNS_SET_FILE,
    DW_LNS_SET_COLUMN,
    DW_LNS_NEGATE_STMT,
    DW_LNS_SET_BASIC_BLOCK,
    DW_LNS_CONST_ADD_PC,
    DW_LNS_FIXED_ADVANCE_PC,
};

enum {
    DW_LNE_END_SEQUENCE = 1,
    DW_LNE_SET_ADDRESS,
};

/* Fewer make look-ups faster, and the table larger. */
enum { ROWS_PER_NOTE = 16 };

typedef struct machine {
    const usp_dwarf_line_header *header;
    usp_cursor program;
    uint64_t address;
    usp_dwarf_position position;
} machine;

typedef enum event {
    ROW,
    END_OF_SEQUENCE,
    END_OF_PROGRAM,
} event;

/* True at the end of a sequence. */
static inline bool run_extended(machine *m) {
    usp_cursor operands = usp_cursor_split(&m->program, usp_cursor_uleb128(&m->program));
    uint8_t opcode = usp_cursor_u8(&operands);
    if (opcode == DW_LNE_SET_ADDRESS)
        m->address = usp_cursor_uint(&operands, usp_cursor_remaining(&operands));
    return opcode == DW_LNE_END_SEQUENCE;
}

static inline void advance(machine *m, uint64_t instructions) {
    m->address += instructions * m->header->instruction_size;
}

static inline __attribute__((always_inline)) event run_to_next_row(machine *m) {
    const usp_dwarf_line_header *header = m->header;
    usp_cursor *c = &m->program;
    while (usp_cursor_remaining(c)) {
        uint8_t opcode = usp_cursor_u8(c);
        if (opcode >= header->opcode_base) {
            uint32_t special = opcode - header->opcode_base;
            uint32_t instructions = special * header->line_range_inverse >> 16;
            advance(m, instructions);
            m->position.line +=
                (uint32_t)header->line_base + special - instructions * header->line_range;
            return ROW;
        }
        switch (opcode) {
        case DW_LNS_EXTENDED:
            if (run_extended(m))
                return END_OF_SEQUENCE;
            break;
        case DW_LNS_COPY:
            return ROW;
        case DW_LNS_ADVANCE_PC:
            advance(m, usp_cursor_uleb128(c));
            break;
        case DW_LNS_ADVANCE_LINE:
            m->position.line += (uint32_t)usp_cursor_sleb128(c);
            break;
        case DW_LNS_SET_FILE:
            m->position.file = (uint32_t)usp_cursor_uleb128(c);
            break;
        case DW_LNS_SET_COLUMN:
            m->position.column = (uint32_t)usp_cursor_uleb128(c);
            break;
        case DW_LNS_NEGATE_STMT:
        case DW_LNS_SET_BASIC_BLOCK:
            break;
        case DW_LNS_CONST_ADD_PC:
            advance(m, (uint8_t)(UINT8_MAX - header->opcode_base) / header->line_range);
            break;
        case DW_LNS_FIXED_ADVANCE_PC:
            m->address += usp_cursor_u16(c);
            break;
        default:
            for (size_t i = header->operand_counts.data[opcode - 1]; i > 0; i--)
                usp_cursor_uleb128(c);
        }
    }
    return END_OF_PROGRAM;
}

/* Starts an empty range at the row that the machine has just made. */
static bool add_note(usp_dwarf_lines *lines, const machine *m, const usp_allocator *allocator) {
    usp_dwarf_line_note note = {(uint32_t)m->program.pos, m->position};
    return usp_range_index_add(&lines->ranges, allocator, m->address, m->address,
                               (uint32_t)lines->notes.count) &&
           usp_vector_push(allocator, &lines->notes, note);
}

/* False when memory runs out. */
static bool read_sequence(usp_dwarf_lines *lines, machine *m, const usp_dwarf_sections *sections,
                          const usp_allocator *allocator) {
    m->address = 0;
    m->position = (usp_dwarf_position){.file = 1, .line = 1};
    bool is_first = true;
    bool is_live = false;
    size_t rows_since_note = 0;
    usp_indexed_range *open = NULL;
    for (event next = ROW; next == ROW; rows_since_note++) {
        next = run_to_next_row(m);
        /* Rows only go forward, so a step back is a jump to other code, which may be discarded. */
        bool starts_anew = is_first || (open && m->address < open->end);
        if (starts_anew)
            is_live = usp_dwarf_is_live(sections, m->header->address_size, m->address);
        is_first = false;
        if (starts_anew || next == END_OF_PROGRAM)
            open = NULL;
        if (open)
            open->end = m->address;
        if (is_live && next == ROW && (!open || rows_since_note >= ROWS_PER_NOTE)) {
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
    machine m = {.header = &lines->header, .program = lines->header.program};
    while (usp_cursor_remaining(&m.program))
        if (!read_sequence(lines, &m, unit->sections, allocator))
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

bool usp_dwarf_lines_find(const usp_dwarf_lines *lines, uint64_t address,
                          usp_dwarf_position *position, uint64_t *valid_until) {
    usp_range_search search = usp_range_search_start(&lines->ranges, address, valid_until);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (!range)
        return false;
    const usp_dwarf_line_note *note = &lines->notes.items[range->value];
    machine m = {&lines->header, lines->header.program, range->start, note->position};
    usp_cursor_seek(&m.program, note->resume_at);
    do
        *position = m.position;
    while (run_to_next_row(&m) == ROW && m.address <= address);
    if (m.address > address)
        *valid_until = usp_min(*valid_until, m.address);
    return true;
}
