#include "format/pdb/lines.h"

#include "format/pdb/symbol_kinds.h"

enum {
    LINES_HAVE_COLUMNS = 1,
    BLOCK_HEADER_SIZE = 12,
    LINE_SIZE = 8,
    LINE_NUMBER_MASK = 0xffffff,
    /* Not lines, but hints to a debugger about code that the compiler made up. */
    LINE_ALWAYS_STEP_INTO = 0xfeefee,
    LINE_NEVER_STEP_INTO = 0xf00f00,
};

typedef enum annotation {
    PADDING,
    SET_OFFSET,
    SET_PIECE,
    ADD_OFFSET,
    SET_LENGTH,
    SET_FILE,
    ADD_LINE,
    SET_LINE_COUNT,
    SET_KIND,
    SET_COLUMN,
    ADD_END_COLUMN,
    ADD_OFFSET_AND_LINE,
    SET_LENGTH_AND_ADD_OFFSET,
    SET_END_COLUMN,
} annotation;

static uint32_t real_line(uint32_t number) {
    return number == LINE_ALWAYS_STEP_INTO || number == LINE_NEVER_STEP_INTO ? 0 : number;
}

usp_pdb_line_reader usp_pdb_line_reader_over(usp_bytes table) {
    usp_pdb_line_reader reader = {.blocks = usp_cursor_over("line table", table)};
    usp_cursor_skip(&reader.blocks, 6); /* address */
    reader.has_columns = usp_cursor_u16(&reader.blocks) & LINES_HAVE_COLUMNS;
    usp_cursor_skip(&reader.blocks, 4); /* size */
    return reader;
}

/* A block has the lines of one file, and after them their columns. */
static bool start_block(usp_pdb_line_reader *reader) {
    usp_cursor *c = &reader->blocks;
    reader->file = usp_cursor_u32(c);
    uint64_t count = usp_cursor_u32(c);
    uint64_t size = usp_cursor_u32(c);
    reader->columns = usp_cursor_split(c, size - BLOCK_HEADER_SIZE);
    reader->lines = usp_cursor_split(&reader->columns, count * LINE_SIZE);
    return !c->failure;
}

bool usp_pdb_next_line(usp_pdb_line_reader *reader, usp_pdb_line *line) {
    while (usp_cursor_remaining(&reader->lines) < LINE_SIZE)
        if (!start_block(reader))
            return false;
    *line = (usp_pdb_line){
        .start = usp_cursor_u32(&reader->lines), .end = UINT32_MAX, .file = reader->file};
    line->line = real_line(usp_cursor_u32(&reader->lines) & LINE_NUMBER_MASK);
    if (reader->has_columns)
        line->column = usp_cursor_u32(&reader->columns) & UINT16_MAX; /* the rest is its end */
    return true;
}

bool usp_pdb_next_site(usp_pdb_site_reader *reader, usp_pdb_site *site) {
    while (usp_cursor_remaining(&reader->records)) {
        usp_bytes record = usp_cursor_bytes(&reader->records, usp_cursor_u16(&reader->records));
        uint16_t kind = record.size >= 2 ? usp_load_le16(record.data) : 0;
        if (kind == USP_S_INLINESITE_END && reader->depth > 0)
            reader->depth--;
        if (kind != USP_S_INLINESITE && kind != USP_S_INLINESITE2)
            continue;
        reader->depth++;
        usp_cursor c = usp_cursor_over("inline site", record);
        usp_cursor_skip(&c, 10); /* kind, the enclosing scope, its end */
        site->inlinee = usp_cursor_u32(&c);
        if (kind == USP_S_INLINESITE2)
            usp_cursor_skip(&c, 4); /* how often profiling saw it run */
        site->annotations = c;
        site->state = (usp_pdb_line){.end = UINT32_MAX};
        site->has_open = false;
        return true;
    }
    return false;
}

/* One, two or four bytes, big-endian; the top bits of the first say how many. */
static inline uint32_t take_number(usp_cursor *c) {
    uint32_t value = usp_cursor_u8(c);
    if (value < 0x80)
        return value;
    if (value >= 0xe0)
        usp_cursor_fail(c, "a number is malformed");
    unsigned more = value < 0xc0 ? 1 : 3;
    for (value &= 0x3f; more > 0; more--)
        value = value << 8 | usp_cursor_u8(c);
    return value;
}

/* The sign is in the lowest bit. */
static uint32_t as_difference(uint32_t number) {
    return number & 1 ? 0 - (number >> 1) : number >> 1;
}

/* Ends the open run at `end` or sooner; false if there is none. */
static bool close_run(usp_pdb_site *site, uint32_t end, usp_pdb_line *line) {
    if (!site->has_open)
        return false;
    site->has_open = false;
    *line = site->open;
    line->line = real_line(line->line);
    if (line->end == UINT32_MAX)
        line->end = end;
    return true;
}

static bool open_run(usp_pdb_site *site, uint32_t distance, usp_pdb_line *previous) {
    site->state.start += distance;
    bool is_same_piece = site->has_open && site->open.piece == site->state.piece;
    bool has_previous = close_run(site, is_same_piece ? site->state.start : UINT32_MAX, previous);
    site->open = site->state;
    site->has_open = true;
    return has_previous;
}

/* Executes one annotation. True if it has completed a run, which `line` then holds. */
static bool execute(usp_pdb_site *site, annotation opcode, uint32_t operand, usp_pdb_line *line) {
    usp_pdb_line *state = &site->state;
    bool is_complete = false;
    switch (opcode) {
    case SET_OFFSET:
        state->start = operand;
        return false;
    case SET_PIECE:
        state->piece = operand;
        state->start = 0;
        return false;
    case SET_FILE:
        state->file = operand;
        return false;
    case ADD_LINE:
        state->line += as_difference(operand);
        return false;
    case SET_COLUMN:
        state->column = operand;
        return false;
    case ADD_OFFSET:
        return open_run(site, operand, line);
    case ADD_OFFSET_AND_LINE:
        state->line += as_difference(operand >> 4);
        return open_run(site, operand & 0xf, line);
    case SET_LENGTH: /* the next distance counts from the run's end */
        state->start += operand;
        return close_run(site, state->start, line);
    case SET_LENGTH_AND_ADD_OFFSET: /* but here from its start */
        is_complete = open_run(site, take_number(&site->annotations), line);
        site->open.end = site->annotations.failure ? 0 : state->start + operand;
        return is_complete;
    default:
        return false;
    }
}

bool usp_pdb_next_site_line(usp_pdb_site *site, usp_pdb_line *line) {
    usp_cursor *c = &site->annotations;
    for (;;) {
        uint32_t opcode = take_number(c);
        uint32_t operand = take_number(c);
        if (c->failure || opcode == PADDING || opcode > SET_END_COLUMN)
            break;
        if (execute(site, (annotation)opcode, operand, line))
            return true;
    }
    usp_cursor_fail(c, "the annotations have ended");
    return close_run(site, site->open.start, line); /* a run without an end is empty */
}
