#include "symbol/pdb_index.h"

#include "base/sorted.h"
#include "format/pdb/lines.h"
#include "module/binary_pdb.h"
#include "module/symbol_query.h"
#include "symbol/problem.h"

enum { BYTES_BETWEEN_DROPS = 2 << 20 };

/* Each unit has a stream to itself. Of units that name the same one, the first keeps it. */
static bool read_headers(usp_pdb_index *index, usp_bytes list) {
    uint8_t taken[(UINT16_MAX + 1) / 8] = {0};
    usp_cursor c = usp_cursor_over("unit list", list);
    for (usp_pdb_unit_header header; usp_pdb_take_unit_header(&c, &header);) {
        uint8_t bit = (uint8_t)(1U << header.stream % 8);
        if (taken[header.stream / 8] & bit)
            header.symbols_size = header.lines_size = 0;
        taken[header.stream / 8] |= bit;
        if (!usp_vector_push(index->allocator, &index->headers, header))
            return false;
    }
    return true;
}

static bool init_index(void *storage, usp_module *module) {
    usp_pdb_index *index = storage;
    const usp_binary *file = usp_module_file(module, USP_ROLE_PDB);
    if (!file)
        return true;
    const usp_pdb *pdb = index->pdb = usp_binary_pdb(file);
    const usp_allocator *allocator = usp_module_allocator(module);
    index->module = module;
    index->file = file;
    index->allowance = usp_allowance_for(file->bytes.size);
    index->allocator = index->arena.allocator = allocator;
    usp_bytes list;
    if (!usp_msf_load(&pdb->units, &index->arena, &list) || !read_headers(index, list))
        return false;
    index->units = usp_alloc(allocator, index->headers.count, sizeof(usp_lazy));
    usp_pdb_types_init(&index->types, pdb, USP_PDB_TYPE_STREAM, allocator);
    usp_pdb_types_init(&index->ids, pdb, USP_PDB_ID_STREAM, allocator);
    return index->units != NULL;
}

static size_t count_bodies(const usp_pdb_unit *unit) {
    return unit->functions.count + unit->line_tables.count;
}

static void destroy_unit(usp_pdb_indexed_unit *unit, const usp_allocator *allocator) {
    if (!unit)
        return;
    usp_slots_destroy(unit->names, unit->unit.functions.count, allocator);
    usp_slots_destroy(unit->bodies, count_bodies(&unit->unit), allocator);
    usp_pdb_unit_deinit(&unit->unit, allocator);
    usp_free(allocator, unit);
}

static void deinit_index(void *storage, const usp_allocator *allocator) {
    usp_pdb_index *index = storage;
    for (size_t i = 0; index->units && i < index->headers.count; i++)
        destroy_unit(usp_lazy_peek(&index->units[i]), allocator);
    usp_free(allocator, (void *)index->units);
    usp_pdb_types_deinit(&index->types);
    usp_pdb_types_deinit(&index->ids);
    usp_vector_deinit(allocator, &index->headers);
    usp_arena_deinit(&index->arena);
}

const usp_pdb_index *usp_pdb_index_of(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_pdb_index), init_index, deinit_index};
    return usp_module_index(module, &type);
}

const usp_pdb_indexed_unit *usp_pdb_unit_at(const usp_pdb_index *index, size_t number) {
    const usp_allocator *allocator = index->allocator;
    usp_pdb_indexed_unit *unit = usp_lazy_peek(&index->units[number]);
    if (unit)
        return unit;
    usp_pdb_indexed_unit *built = usp_alloc(allocator, 1, sizeof *built);
    if (built &&
        usp_pdb_unit_init(&built->unit, index->pdb, &index->headers.items[number], allocator)) {
        built->names = usp_alloc(allocator, built->unit.functions.count, sizeof(usp_lazy));
        built->bodies = usp_alloc(allocator, count_bodies(&built->unit), sizeof(usp_lazy));
        if (built->names && built->bodies)
            unit = usp_lazy_publish(&index->units[number], built);
    }
    if (unit != built)
        destroy_unit(built, allocator);
    return unit;
}

typedef struct body_reader {
    const usp_pdb_unit *unit;
    const usp_pdb_piece *piece;
    usp_arena scratch;
    usp_span_list spans;
    bool has_unordered_lines;
    uint64_t bytes_read;
} body_reader;

static bool load_piece(body_reader *r, const usp_pdb_piece *piece, usp_bytes *bytes) {
    usp_msf_stream part = usp_msf_part(&r->unit->stream, piece->position, piece->length);
    r->bytes_read += part.size;
    return usp_msf_load(&part, &r->scratch, bytes);
}

/* Of lines that start together, all but the last are empty. */
static bool add_line(body_reader *r, usp_listed_span line) {
    if (r->spans.count) {
        uint64_t previous = r->spans.items[r->spans.count - 1].key;
        r->has_unordered_lines |= previous > line.key;
        if (previous == line.key)
            r->spans.count--;
    }
    return usp_vector_push(r->scratch.allocator, &r->spans, line);
}

/* Of the lines that start before the piece, the latest reaches into it. */
static bool add_line_table(body_reader *r, const usp_pdb_piece *table) {
    usp_bytes bytes;
    if (!load_piece(r, table, &bytes))
        return false;
    const usp_pdb_piece *piece = r->piece;
    uint64_t end = usp_min(table->start + table->size - piece->start, piece->size);
    usp_pdb_line_reader reader = usp_pdb_line_reader_over(bytes);
    uint32_t opening = 0; /* where the line starts that holds the piece's first byte */
    for (usp_pdb_line line; usp_pdb_next_line(&reader, &line);) {
        uint64_t start = usp_max(table->start + line.start, piece->start) - piece->start;
        if (start >= end || line.start < opening)
            continue;
        if (start == 0)
            opening = line.start;
        usp_listed_span span = {
            usp_span_key(USP_PDB_OWN_LINES, (uint32_t)start),
            {.end = (uint32_t)end, .file = line.file, .line = line.line, .column = line.column}};
        if (!add_line(r, span))
            return false;
    }
    return true;
}

/* A table's blocks, one for each file, may interleave. Lines that start together then become
 * neighbours only by sorting. */
static bool order_lines(body_reader *r) {
    if (!usp_vector_sort(r->scratch.allocator, &r->spans))
        return false;
    usp_listed_span *lines = r->spans.items;
    size_t kept = 0;
    for (size_t i = 0; i < r->spans.count; i++)
        if (i + 1 == r->spans.count || lines[i + 1].key != lines[i].key)
            lines[kept++] = lines[i];
    r->spans.count = kept;
    return true;
}

/* Of folded line tables, the first goes with the first function and the last with the last. */
static bool add_lines(body_reader *r, bool is_first) {
    const usp_pdb_pieces *tables = &r->unit->line_tables;
    usp_pdb_address start = r->piece->start;
    size_t i = usp_vector_count_up_to(tables, start);
    if (i > 0 && start - tables->items[i - 1].start < tables->items[i - 1].size) {
        const usp_pdb_piece *last = &tables->items[i - 1];
        if (!add_line_table(r, is_first ? usp_pdb_first_folded(tables, last) : last))
            return false;
    }
    for (; i < tables->count && tables->items[i].start < start + r->piece->size; i++)
        if (!add_line_table(r, &tables->items[i]))
            return false;
    return !r->has_unordered_lines || order_lines(r);
}

/* A site whose inlinee has no record keeps its name, and has no position. */
static bool add_site(body_reader *r, usp_pdb_site *site, uint32_t group, uint32_t callees) {
    size_t count = usp_vector_count_up_to(&r->unit->inlinees, site->inlinee);
    const usp_pdb_inlinee *inlinee = count ? &r->unit->inlinees.items[count - 1] : NULL;
    bool has_position = inlinee && inlinee->id == site->inlinee;
    if (has_position) {
        site->state.file = inlinee->file;
        site->state.line = inlinee->line;
    }
    for (usp_pdb_line line; usp_pdb_next_site_line(site, &line);) {
        usp_listed_span span = {usp_span_key(group, line.start),
                                {.end = line.end,
                                 .callee = site->inlinee,
                                 .callees = callees,
                                 .file = has_position ? line.file : UINT32_MAX,
                                 .line = has_position ? line.line : 0,
                                 .column = line.column}};
        if (line.piece == r->piece->number && line.start < line.end &&
            !usp_vector_push(r->scratch.allocator, &r->spans, span))
            return false;
    }
    return true;
}

/* Each site's children form a group, so that siblings that overlap cannot swap children. */
static bool add_sites(body_reader *r) {
    usp_bytes records;
    if (!load_piece(r, r->piece, &records))
        return false;
    uint32_t groups[USP_MAX_INLINE_DEPTH + 1]; /* of the sites at each depth, minus 1 */
    uint32_t latest = groups[0] = USP_PDB_OWN_CALLS;
    usp_pdb_site_reader reader = {.records = usp_cursor_over("symbols", records)};
    for (usp_pdb_site site; usp_pdb_next_site(&reader, &site);) {
        if (reader.depth > USP_MAX_INLINE_DEPTH)
            continue;
        groups[reader.depth] = ++latest;
        if (!add_site(r, &site, groups[reader.depth - 1], latest))
            return false;
    }
    return true;
}

/* A function's records are parsed once, so their pages would only pile up. */
static void note_parsed(const usp_pdb_index *index, uint64_t size) {
    uint64_t before = usp_allowance_spend((usp_allowance *)&index->allowance, size);
    if (before % BYTES_BETWEEN_DROPS + size >= BYTES_BETWEEN_DROPS)
        usp_mapped_file_drop_pages(index->file->file, index->file->bytes);
}

const usp_spans *usp_pdb_body_of(const usp_pdb_index *index, const usp_pdb_indexed_unit *indexed,
                                 const usp_pdb_piece *piece, bool is_function) {
    const usp_pdb_unit *unit = &indexed->unit;
    usp_lazy *slot =
        is_function
            ? &indexed->bodies[piece - unit->functions.items]
            : &indexed->bodies[unit->functions.count + (size_t)(piece - unit->line_tables.items)];
    const usp_spans *body = usp_lazy_peek(slot);
    if (body)
        return body;
    body_reader r = {.unit = unit, .piece = piece, .scratch.allocator = index->allocator};
    bool is_first = is_function && piece == usp_pdb_first_folded(&unit->functions, piece);
    bool is_spent = usp_allowance_is_spent(&index->allowance);
    if (is_spent)
        usp_note_allowance_spent(index->module, index->file);
    if (is_spent || (add_lines(&r, is_first) && (!is_function || add_sites(&r)))) {
        if (!usp_lazy_peek(slot)) /* a thread that has lost a race spends nothing */
            note_parsed(index, r.bytes_read);
        body = usp_spans_publish(slot, &r.spans, index->allocator);
    }
    usp_vector_deinit(index->allocator, &r.spans);
    usp_arena_deinit(&r.scratch);
    return body;
}
