/* Names, lines and inlined calls from a PDB. A section contribution leads to the compile unit, and
 * that to the function. A function goes by the public symbol at its start where it has one, since
 * only that is mangled and so complete. */
#include "base/sorted.h"
#include "base/text.h"
#include "format/pdb/names.h"
#include "format/pe/decoration.h"
#include "symbol/pdb_index.h"
#include "symbol/source.h"

typedef struct lookup {
    usp_symbol_query *query;
    const usp_pdb_index *index;
    const usp_pdb *pdb;
    usp_pdb_namer namer;
    usp_pdb_address address;
    uint64_t reach;                   /* for how many bytes the answer holds */
    const usp_pdb_indexed_unit *unit; /* NULL if none is known */
    usp_symbol outer;
} lookup;

/* Copies the name only if its end is cut off. */
static bool undecorate(usp_arena *arena, const char **name) {
    usp_bytes bare = usp_pe_undecorate_x86(usp_bytes_of_string(*name), true);
    *name = bare.data[bare.size] == '\0' ? (const char *)bare.data
                                         : usp_arena_copy(arena, bare.data, bare.size);
    return *name != NULL;
}

/* Constants and tables that linkers may merge into code sections. */
static bool names_data(const char *name) {
    static const char *const prefixes[] = {"??_C@",   "??_7",   "??_8",   "??_R",
                                           "__real@", "__xmm@", "__ymm@", "__imp_"};
    for (size_t i = 0; i < USP_COUNT_OF(prefixes); i++)
        if (usp_starts_with(name, prefixes[i]))
            return !usp_starts_with(name, "__imp_load_"); /* but this is a delay-load stub */
    return false;
}

/* `name` becomes NULL if it is not a function's. */
static bool read_public_name(const lookup *l, const usp_pdb_public *symbol, const char **name) {
    if (!usp_msf_string(&l->pdb->global_symbols, symbol->name_position, l->namer.arena, name))
        return false;
    if (*name && names_data(*name))
        *name = NULL;
    return !*name || l->pdb->cpu != USP_CPU_X86 || undecorate(l->namer.arena, name);
}

/* What is kept of a function once it has been asked about. */
typedef struct function_name {
    uint64_t offset;
    uint32_t flags;
    uint32_t type; /* of a C++ function whose name lacks its parameters, else 0 */
    char text[];
} function_name;

static bool find_public_at(const lookup *l, usp_pdb_address start, usp_pdb_public *symbol) {
    uint64_t reach = 0;
    return usp_pdb_find_public(l->pdb, start, symbol, &reach) && symbol->start == start;
}

/* Functions that the linker has folded go by the last of their public symbols, or else by the first
 * of their own names. This picks the function that the name is from, so that the lines match the
 * name. */
static const usp_pdb_piece *find_function(lookup *l) {
    const usp_pdb_pieces *functions = &l->unit->unit.functions;
    const usp_pdb_piece *last = usp_pdb_find_piece(functions, l->address, &l->reach);
    const usp_pdb_piece *first = last ? usp_pdb_first_folded(functions, last) : NULL;
    if (first == last)
        return last;
    l->outer.flags = USP_SYMBOL_AMBIGUOUS;
    usp_pdb_public symbol;
    bool is_as_long = first->size == last->size;
    return is_as_long && !find_public_at(l, last->start, &symbol) ? first : last;
}

static function_name *build_name(const lookup *l, const usp_pdb_piece *piece) {
    const usp_pdb_unit *unit = &l->unit->unit;
    usp_pdb_function function = usp_pdb_function_of(unit, piece);
    usp_pdb_public symbol;
    const char *text = NULL;
    bool has_public = find_public_at(l, function.start, &symbol);
    if (has_public && !read_public_name(l, &symbol, &text))
        return NULL;
    bool is_bare = !text;
    if (is_bare && !usp_msf_string(&unit->stream, function.name_position, l->namer.arena, &text))
        return NULL;

    size_t size = text ? strlen(text) : 0;
    function_name *name = usp_alloc(l->index->allocator, 1, sizeof *name + size + 1);
    if (!name)
        return NULL;
    name->offset = usp_pdb_image_offset(l->pdb, function.start);
    name->flags = has_public && symbol.is_shared ? USP_SYMBOL_AMBIGUOUS : 0;
    name->type = is_bare && size && unit->is_cpp ? function.type : 0;
    if (size)
        memcpy(name->text, text, size);
    return name;
}

static bool name_by_function(lookup *l, const usp_pdb_piece *piece) {
    usp_lazy *slot = &l->unit->names[piece - l->unit->unit.functions.items];
    function_name *name = usp_lazy_peek(slot);
    if (!name) {
        function_name *built = build_name(l, piece);
        if (!built)
            return false;
        name = usp_lazy_publish(slot, built);
        if (name != built)
            usp_free(l->index->allocator, built);
    }
    l->outer.function = name->text[0] ? name->text : NULL;
    l->outer.function_offset = name->offset;
    l->outer.flags |= name->flags;
    bool adds_parameters =
        name->type && l->query->wants_parameters && !l->query->wants_linker_names;
    return !adds_parameters || usp_pdb_add_parameters(&l->namer, name->type, &l->outer.function);
}

/* Whether a function that the unit describes starts between `start` and our address. */
static bool is_past_function(const lookup *l, usp_pdb_address start) {
    if (!l->unit)
        return false;
    const usp_pdb_pieces *functions = &l->unit->unit.functions;
    size_t count = usp_vector_count_up_to(functions, l->address);
    return count && functions->items[count - 1].start >= start;
}

/* A public symbol has no size, and static functions have no public symbol. So a public symbol ends
 * with its contribution, or at the next function that anything else knows of. */
static bool name_by_public(lookup *l, usp_pdb_address contribution_start) {
    usp_pdb_public symbol;
    if (!usp_pdb_find_public(l->pdb, l->address, &symbol, &l->reach) ||
        symbol.start < contribution_start || is_past_function(l, symbol.start))
        return true;
    uint64_t offset = usp_pdb_image_offset(l->pdb, symbol.start);
    if (offset == USP_NO_OFFSET)
        return true;
    if (l->pdb->placement.image_to_linked.size == 0) {
        const usp_symbol_table *table = usp_symbol_query_table(l->query);
        if (!table)
            return false;
        size_t count = usp_vector_count_up_to(&table->symbols, l->query->offset);
        if (count < table->symbols.count)
            usp_pdb_limit(&l->reach, table->symbols.items[count].start - l->query->offset);
        usp_function_symbol known;
        if (usp_symbol_table_find(table, l->query->offset, &known) && known.start > offset)
            return true;
    }
    if (!read_public_name(l, &symbol, &l->outer.function))
        return false;
    if (l->outer.function) {
        l->outer.function_offset = offset;
        l->outer.flags = symbol.is_shared ? USP_SYMBOL_AMBIGUOUS : 0;
    }
    return true;
}

static bool is_same_path(const char *a, const char *b) {
    while (*a && *b && (*a | 0x20) == (*b | 0x20))
        a++, b++;
    return *a == *b;
}

/* Turns an id that is imported from another unit into that unit's id for it, or into 0 if the unit
 * is not found. */
static bool resolve_import(const lookup *l, uint32_t *id) {
    uint32_t name_position = 0;
    uint32_t local_id = 0;
    const char *name = NULL;
    if (usp_pdb_find_import(&l->unit->unit, *id, &name_position, &local_id) &&
        !usp_msf_string(&l->pdb->strings, name_position, l->namer.arena, &name))
        return false;
    *id = 0;
    for (size_t i = 0; name && *id == 0 && i < l->index->headers.count; i++) {
        if (!is_same_path(l->index->headers.items[i].name, name))
            continue;
        const usp_pdb_indexed_unit *source = usp_pdb_unit_at(l->index, i);
        if (!source)
            return false;
        *id = usp_pdb_find_export(&source->unit, local_id);
    }
    return true;
}

static bool set_position(const lookup *l, const usp_span *span, usp_symbol *symbol) {
    if (!span || !l->query->wants_lines)
        return true;
    uint32_t name = usp_pdb_file_name(&l->unit->unit, span->file);
    symbol->line = span->line;
    symbol->column = span->column;
    return usp_msf_string(&l->pdb->strings, name, l->namer.arena, &symbol->file);
}

static bool add_inlined_call(const lookup *l, const usp_span *call) {
    usp_symbol symbol = {.compile_unit = l->outer.compile_unit,
                         .function_offset = USP_NO_OFFSET,
                         .flags = USP_SYMBOL_INLINED};
    uint32_t id = call->callee;
    uint32_t type = 0;
    if (((id & USP_PDB_IMPORTED_ID) && !resolve_import(l, &id)) ||
        !usp_pdb_name_of_id(&l->namer, id, &symbol.function, &type))
        return false;
    if (symbol.function && l->query->wants_parameters && l->unit->unit.is_cpp &&
        !usp_pdb_add_parameters(&l->namer, type, &symbol.function))
        return false;
    return set_position(l, call, &symbol) && usp_symbol_query_add(l->query, symbol);
}

static bool read_body(lookup *l, const usp_pdb_piece *piece, bool is_function) {
    const usp_spans *body = usp_pdb_body_of(l->index, l->unit, piece, is_function);
    if (!body)
        return false;
    uint32_t offset = (uint32_t)(l->address - piece->start);
    uint32_t valid_until = piece->size;
    const usp_span *calls[USP_MAX_INLINE_DEPTH];
    size_t depth = 0;
    uint32_t group = USP_PDB_OWN_CALLS;
    while (l->query->wants_inlines && depth < USP_MAX_INLINE_DEPTH &&
           (calls[depth] = usp_spans_find(body, group, offset, &valid_until)))
        group = calls[depth++]->callees;
    while (depth > 0)
        if (!add_inlined_call(l, calls[--depth]))
            return false;
    const usp_span *line = usp_spans_find(body, USP_PDB_OWN_LINES, offset, &valid_until);
    usp_pdb_limit(&l->reach, valid_until - offset);
    return set_position(l, line, &l->outer);
}

static bool look_up(lookup *l) {
    usp_pdb_contribution contribution = {0};
    if (!usp_pdb_code_address(l->pdb, l->query->offset, &l->address, &l->reach))
        return true;
    bool has_contribution = usp_pdb_find_contribution(l->pdb, l->address, &contribution, &l->reach);
    if (has_contribution ? !contribution.is_code : l->pdb->contributions.size != 0)
        return true; /* data, or padding */
    const usp_pdb_piece *function = NULL;
    const usp_pdb_piece *lines = NULL;
    if (has_contribution && contribution.unit < l->index->headers.count) {
        l->unit = usp_pdb_unit_at(l->index, contribution.unit);
        if (!l->unit)
            return false;
        l->outer.compile_unit = l->index->headers.items[contribution.unit].name;
        function = find_function(l);
        lines = function ? function
                         : usp_pdb_find_piece(&l->unit->unit.line_tables, l->address, &l->reach);
    }
    if (!(function ? name_by_function(l, function) : name_by_public(l, contribution.start)))
        return false;
    bool wants_body = l->query->wants_lines || l->query->wants_inlines;
    if (lines && wants_body && !read_body(l, lines, function != NULL))
        return false;
    return !(function || l->outer.function || l->outer.file) ||
           usp_symbol_query_add(l->query, l->outer);
}

bool usp_pdb_symbols(usp_symbol_query *query) {
    const usp_pdb_index *index = usp_pdb_index_of(query->module);
    if (!index || !index->pdb)
        return index != NULL;
    lookup l = {.query = query,
                .index = index,
                .pdb = index->pdb,
                .namer = {&index->types, &index->ids, &query->text},
                .reach = UINT64_MAX - query->offset,
                .outer.function_offset = USP_NO_OFFSET};
    bool has_memory = look_up(&l);
    usp_symbol_query_limit(query, query->offset + l.reach);
    return has_memory;
}
