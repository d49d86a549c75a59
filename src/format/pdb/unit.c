#include "format/pdb/unit.h"

#include "base/sorted.h"
#include "format/pdb/symbol_kinds.h"

enum {
    NO_STREAM = 0xffff,
    SIGNATURE_C13 = 4,
    LANGUAGE_CPP = 1,

    RECORD_HEADER_SIZE = 4,
    PROCEDURE_NAME_OFFSET = 39, /* no record that we index has a longer fixed part */
    THUNK_NAME_OFFSET = 25,

    SUBSECTION_HEADER_SIZE = 8,
    SUBSECTION_LINES = 0xf2,
    SUBSECTION_FILES = 0xf4,
    SUBSECTION_INLINEES = 0xf6,
    SUBSECTION_IMPORTS = 0xf7,
    SUBSECTION_EXPORTS = 0xf8,

    LINES_HEADER_SIZE = 12,
    INLINEE_SIZE = 12,
    INLINEES_LIST_EXTRA_FILES = 1,
    IMPORT_INDEX_BITS = 20,
};

bool usp_pdb_take_unit_header(usp_cursor *c, usp_pdb_unit_header *header) {
    usp_cursor_skip(c, 34); /* its first contribution, flags */
    header->stream = usp_cursor_u16(c);
    header->symbols_size = usp_cursor_u32(c);
    header->old_lines_size = usp_cursor_u32(c);
    header->lines_size = usp_cursor_u32(c);
    usp_cursor_skip(c, 16); /* about its source files */
    header->name = usp_cursor_string(c);
    usp_cursor_string(c); /* its library */
    usp_cursor_align(c, 4);
    return !c->failure;
}

/* The fixed part of a symbol record. */
typedef struct symbol {
    uint16_t kind;
    uint32_t length;    /* of the whole record; 0 if there is none */
    uint32_t scope_end; /* the position of the record that closes it */
    usp_pdb_address start, parent;
    uint32_t size, type, name_offset;
    uint8_t language;
} symbol;

static bool is_procedure_with_type(uint16_t kind) {
    return kind == USP_S_LPROC32 || kind == USP_S_GPROC32 || kind == USP_S_LPROC32_DPC;
}

static bool is_procedure_with_id(uint16_t kind) {
    return kind == USP_S_LPROC32_ID || kind == USP_S_GPROC32_ID || kind == USP_S_LPROC32_DPC_ID;
}

static void read_fields(usp_cursor *c, symbol *s) {
    if (s->kind == USP_S_COMPILE2 || s->kind == USP_S_COMPILE3) {
        s->language = usp_cursor_u8(c);
        return;
    }
    usp_cursor_skip(c, 4); /* the enclosing scope */
    s->scope_end = usp_cursor_u32(c);
    if (s->kind == USP_S_SEPCODE) {
        s->size = usp_cursor_u32(c);
        usp_cursor_skip(c, 4); /* flags */
        uint32_t offset = usp_cursor_u32(c);
        uint32_t parent_offset = usp_cursor_u32(c);
        s->start = usp_pdb_address_of(usp_cursor_u16(c), offset);
        s->parent = usp_pdb_address_of(usp_cursor_u16(c), parent_offset);
    } else if (s->kind == USP_S_THUNK32) {
        usp_cursor_skip(c, 4); /* the next scope */
        s->start = usp_pdb_take_address(c);
        s->size = usp_cursor_u16(c);
        s->name_offset = THUNK_NAME_OFFSET;
    } else if (is_procedure_with_type(s->kind) || is_procedure_with_id(s->kind)) {
        usp_cursor_skip(c, 4);
        s->size = usp_cursor_u32(c);
        usp_cursor_skip(c, 8); /* the ends of its prologue and body */
        uint32_t type = usp_cursor_u32(c);
        s->type = is_procedure_with_type(s->kind) ? type : 0;
        s->start = usp_pdb_take_address(c);
        s->name_offset = PROCEDURE_NAME_OFFSET;
    }
    if (c->failure || s->start >> 32 == 0) /* the linker discarded it */
        s->size = 0;
}

static symbol symbol_at(const usp_msf_stream *symbols, uint64_t position) {
    uint8_t buffer[PROCEDURE_NAME_OFFSET];
    usp_cursor c = usp_msf_cursor(symbols, position, buffer, sizeof buffer);
    symbol s = {.length = usp_cursor_u16(&c) + 2U};
    s.kind = usp_cursor_u16(&c);
    if (c.failure || s.length < RECORD_HEADER_SIZE)
        return (symbol){0};
    c.size = (size_t)usp_min(c.size, s.length);
    read_fields(&c, &s);
    return s;
}

/* The position after a function's last record; after its first, if it misstates its end. */
static uint64_t skip_scope(const usp_msf_stream *symbols, uint64_t position, const symbol *s) {
    uint32_t kind = usp_msf_u32(symbols, s->scope_end, 0) >> 16;
    bool is_closed = s->scope_end > position && (kind == USP_S_END || kind == USP_S_PROC_ID_END);
    return is_closed ? s->scope_end : position + s->length;
}

static bool index_symbols(usp_pdb_unit *unit, const usp_msf_stream *symbols,
                          const usp_allocator *allocator) {
    usp_pdb_piece piece = {0}; /* the latest */
    usp_pdb_address function_start = 0;
    uint64_t position = sizeof(uint32_t);
    for (symbol s; (s = symbol_at(symbols, position)).length;) {
        unit->is_cpp |= s.language == LANGUAGE_CPP;
        uint64_t next = s.size ? skip_scope(symbols, position, &s) : position + s.length;
        bool is_separated = s.kind == USP_S_SEPCODE;
        /* Separated code follows the function that it was taken from. */
        if (s.size && (!is_separated || (piece.length && s.parent == function_start))) {
            if (!is_separated) {
                function_start = s.start;
                piece = (usp_pdb_piece){.position = (uint32_t)position,
                                        .length = (uint32_t)(next - position)};
            }
            piece.start = s.start;
            piece.size = s.size;
            piece.number += is_separated;
            if (!usp_vector_push(allocator, &unit->functions, piece))
                return false;
        }
        position = next;
    }
    return true;
}

static bool index_line_table(usp_pdb_unit *unit, const usp_msf_stream *part,
                             const usp_allocator *allocator) {
    uint8_t buffer[LINES_HEADER_SIZE];
    usp_cursor c = usp_msf_cursor(part, 0, buffer, sizeof buffer);
    usp_pdb_piece piece = {
        .start = usp_pdb_take_address(&c), .position = part->start, .length = part->size};
    usp_cursor_skip(&c, 2); /* flags */
    piece.size = usp_cursor_u32(&c);
    return piece.size == 0 || usp_vector_push(allocator, &unit->line_tables, piece);
}

static bool index_inlinees(usp_pdb_unit *unit, const usp_msf_stream *part,
                           const usp_allocator *allocator) {
    bool has_extra_files = usp_msf_u32(part, 0, 0) == INLINEES_LIST_EXTRA_FILES;
    for (uint64_t position = sizeof(uint32_t);;) {
        uint8_t buffer[INLINEE_SIZE];
        usp_cursor c = usp_msf_cursor(part, position, buffer, sizeof buffer);
        usp_pdb_inlinee inlinee = {.id = usp_cursor_u32(&c)};
        inlinee.file = usp_cursor_u32(&c);
        inlinee.line = usp_cursor_u32(&c);
        if (c.failure)
            return true;
        if (!usp_vector_push(allocator, &unit->inlinees, inlinee))
            return false;
        position += INLINEE_SIZE;
        if (has_extra_files)
            position += sizeof(uint32_t) * (1 + (uint64_t)usp_msf_u32(part, position, 0));
    }
}

static bool index_subsections(usp_pdb_unit *unit, const usp_msf_stream *all,
                              const usp_allocator *allocator) {
    for (uint64_t position = 0;;) {
        uint8_t buffer[SUBSECTION_HEADER_SIZE];
        usp_cursor c = usp_msf_cursor(all, position, buffer, sizeof buffer);
        uint32_t kind = usp_cursor_u32(&c);
        uint64_t size = usp_cursor_u32(&c);
        if (c.failure)
            return true;
        usp_msf_stream part = usp_msf_part(all, position + SUBSECTION_HEADER_SIZE, size);
        position += SUBSECTION_HEADER_SIZE + (size + 3) / 4 * 4;
        if (kind == SUBSECTION_FILES)
            unit->files = part;
        else if (kind == SUBSECTION_IMPORTS)
            unit->imports = part;
        else if (kind == SUBSECTION_EXPORTS)
            unit->exports = part;
        else if ((kind == SUBSECTION_LINES && !index_line_table(unit, &part, allocator)) ||
                 (kind == SUBSECTION_INLINEES && !index_inlinees(unit, &part, allocator)))
            return false;
    }
}

bool usp_pdb_unit_init(usp_pdb_unit *unit, const usp_pdb *pdb, const usp_pdb_unit_header *header,
                       const usp_allocator *allocator) {
    *unit = (usp_pdb_unit){0};
    if (header->stream != NO_STREAM)
        unit->stream = usp_msf_stream_at(&pdb->msf, header->stream);
    usp_msf_stream symbols = usp_msf_part(&unit->stream, 0, header->symbols_size);
    usp_msf_stream lines = usp_msf_part(
        &unit->stream, (uint64_t)header->symbols_size + header->old_lines_size, header->lines_size);
    bool has_symbols = usp_msf_u32(&symbols, 0, 0) == SIGNATURE_C13;
    return (!has_symbols || index_symbols(unit, &symbols, allocator)) &&
           index_subsections(unit, &lines, allocator) &&
           usp_vector_sort(allocator, &unit->functions) &&
           usp_vector_sort(allocator, &unit->line_tables) &&
           usp_vector_sort(allocator, &unit->inlinees);
}

void usp_pdb_unit_deinit(usp_pdb_unit *unit, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &unit->functions);
    usp_vector_deinit(allocator, &unit->line_tables);
    usp_vector_deinit(allocator, &unit->inlinees);
}

const usp_pdb_piece *usp_pdb_find_piece(const usp_pdb_pieces *pieces, usp_pdb_address address,
                                        uint64_t *reach) {
    enum {
        MAX_NESTED = 8 /* assembly declares procedures within procedures */
    };
    size_t count = usp_vector_count_up_to(pieces, address);
    if (count < pieces->count)
        usp_pdb_limit(reach, pieces->items[count].start - address);
    for (size_t i = count; i-- > 0 && count - i <= MAX_NESTED;) {
        const usp_pdb_piece *piece = &pieces->items[i];
        if (address - piece->start < piece->size) {
            usp_pdb_limit(reach, piece->size - (address - piece->start));
            return piece;
        }
    }
    return NULL;
}

const usp_pdb_piece *usp_pdb_first_folded(const usp_pdb_pieces *pieces,
                                          const usp_pdb_piece *piece) {
    if (piece == pieces->items || piece[-1].start != piece->start)
        return piece;
    return &pieces->items[piece->start ? usp_vector_count_up_to(pieces, piece->start - 1) : 0];
}

usp_pdb_function usp_pdb_function_of(const usp_pdb_unit *unit, const usp_pdb_piece *piece) {
    symbol s = symbol_at(&unit->stream, piece->position);
    return (usp_pdb_function){s.start, s.type, piece->position + s.name_offset};
}

bool usp_pdb_find_import(const usp_pdb_unit *unit, uint32_t imported_id, uint32_t *unit_name,
                         uint32_t *local_id) {
    /* For each unit that is imported from: its name, a count, and that many ids. */
    const usp_msf_stream *imports = &unit->imports;
    uint64_t index = imported_id & (usp_bit(IMPORT_INDEX_BITS) - 1);
    uint64_t position = 0;
    for (uint32_t n = (imported_id & ~USP_PDB_IMPORTED_ID) >> IMPORT_INDEX_BITS; n > 0; n--)
        position += sizeof(uint32_t) * (2 + (uint64_t)usp_msf_u32(imports, position + 4, 0));
    *unit_name = usp_msf_u32(imports, position, UINT32_MAX);
    *local_id = usp_msf_u32(imports, position + sizeof(uint32_t) * (2 + index), 0);
    return index < usp_msf_u32(imports, position + 4, 0);
}

uint32_t usp_pdb_find_export(const usp_pdb_unit *unit, uint32_t local_id) {
    for (uint64_t position = 0; position < unit->exports.size; position += 2 * sizeof(uint32_t))
        if (usp_msf_u32(&unit->exports, position, 0) == local_id)
            return usp_msf_u32(&unit->exports, position + 4, 0);
    return 0;
}
