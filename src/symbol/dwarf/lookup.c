/* From an address to its unit, function, inlined calls and lines. */
#include "symbol/dwarf/lookup.h"

#include "format/dwarf/entries.h"
#include "symbol/dwarf/functions.h"
#include "symbol/dwarf/related.h"
#include "symbol/dwarf/scopes.h"
#include "symbol/dwarf/sections.h"
#include "symbol/dwarf/trail.h"
#include "symbol/dwarf/unit_lines.h"
#include "symbol/dwarf/unit_ranges.h"

/* How many units that claim an address are asked before we give up on it. */
enum { MAX_CANDIDATE_UNITS = 64 };

typedef struct lookup {
    usp_symbol_query *query;
    uint64_t address;
    uint64_t valid_until;
    bool is_out_of_memory;
} lookup;

/* What one unit knows about the address. */
typedef struct match {
    usp_dwarf_open_unit *unit; /* of the entries: the split unit, if there is one */
    usp_dwarf_function *function;
    uint64_t function_start;
    uint64_t function_end; /* where the search for the function may go another way */
    bool can_start_trail;
    const usp_dwarf_unit_lines *lines;
    bool has_position;
    bool is_folded; /* other functions of the unit have the same code */
    usp_dwarf_position position;
} match;

/* False, and noted in the look-up, if `result` is NULL, which means that memory ran out. */
static bool check_memory(lookup *l, const void *result) {
    l->is_out_of_memory |= !result;
    return result != NULL;
}

static void search_functions(lookup *l, const usp_dwarf_functions *functions, match *found) {
    usp_range_search search =
        usp_range_search_start(&functions->ranges, l->address, &l->valid_until);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (range) {
        found->function = &functions->list.items[range->value];
        found->function_start = range->start;
    }
}

/* Whether the address is in padding, which is no reason to read all of a unit. Padding lies just
 * after a symbol with a size, and just before the next symbol. */
static bool is_padding(lookup *l) {
    enum { LARGEST_ALIGNMENT = 64 };
    const usp_symbol_table *table = usp_symbol_query_table(l->query);
    uint64_t offset = l->query->offset;
    size_t count = check_memory(l, table) ? usp_vector_count_up_to(&table->symbols, offset) : 0;
    if (count == 0 || count == table->symbols.count || l->query->wants_extent)
        return false;
    const usp_function_symbol *before = &table->symbols.items[count - 1];
    uint64_t end = before->start + before->size;
    uint64_t next = table->symbols.items[count].start;
    return offset >= end && next - end < LARGEST_ALIGNMENT && next - end < (next & (0 - next));
}

static void find_function(lookup *l, match *found) {
    const usp_dwarf_functions *functions = usp_dwarf_functions_of(found->unit, false);
    if (!check_memory(l, functions))
        return;
    search_functions(l, functions, found);
    found->can_start_trail = found->function || l->query->wants_extent;
    if (found->function || functions->is_complete || is_padding(l))
        return;
    functions = usp_dwarf_functions_of(found->unit, true);
    if (check_memory(l, functions))
        search_functions(l, functions, found);
}

static void find_position(lookup *l, match *found) {
    const usp_dwarf_lines *table = &found->lines->table;
    usp_dwarf_trail *trail = l->query->trail;
    usp_dwarf_coverage coverage =
        trail ? usp_dwarf_lines_follow(&trail->line, table, l->address, &found->position,
                                       &l->valid_until)
              : usp_dwarf_lines_find(table, l->address, &found->position, &l->valid_until);
    found->can_start_trail &= coverage == USP_DWARF_IN_ONE_SEQUENCE;
    found->has_position = coverage != USP_DWARF_IN_NO_SEQUENCE;
    if (coverage != USP_DWARF_IN_SEVERAL_SEQUENCES || !found->function)
        return;
    usp_dwarf_entry_place function = {found->unit, found->function->entry};
    usp_dwarf_position declared;
    l->is_out_of_memory |= !usp_dwarf_find_declared_position(function, &declared);
    found->is_folded = usp_dwarf_lines_find_folded(table, found->function_start, declared,
                                                   l->address, &found->position, &l->valid_until);
}

static match ask_unit(lookup *l, usp_dwarf_file *file, size_t slot) {
    usp_dwarf_open_unit *skeleton = usp_dwarf_file_unit(file, slot);
    match found = {.unit = check_memory(l, skeleton) ? usp_dwarf_split_unit(skeleton) : NULL};
    if (!check_memory(l, found.unit))
        return found;
    find_function(l, &found);
    found.function_end = l->valid_until;
    if (l->query->wants_lines) {
        found.lines = usp_dwarf_unit_lines_of(skeleton);
        if (check_memory(l, found.lines))
            find_position(l, &found);
    }
    return found;
}

/* Takes the first unit that has a function there, or failing that the first with a line. */
static void ask_units(lookup *l, usp_dwarf_file *file, const usp_range_index *units, match *best) {
    usp_range_search search = usp_range_search_start(units, l->address, &l->valid_until);
    for (size_t i = 0; i < MAX_CANDIDATE_UNITS && !best->function; i++) {
        const usp_indexed_range *range = usp_range_search_next(&search);
        if (!range)
            return;
        match found = ask_unit(l, file, range->value);
        if (found.function || (found.has_position && !best->has_position))
            *best = found;
    }
}

/* A function that is not inlined usually has a symbol, whose mangled name has its scopes. */
static bool has_own_symbol(lookup *l, const match *at) {
    const usp_symbol_table *table = usp_symbol_query_table(l->query);
    usp_function_symbol symbol;
    return !at->is_folded && table && usp_symbol_table_find(table, l->query->offset, &symbol) &&
           symbol.name && !symbol.size_is_limit;
}

static bool name_function(lookup *l, const match *at, const usp_dwarf_entry *entry,
                          uint64_t entry_offset, usp_symbol *symbol) {
    usp_dwarf_name name;
    if (!usp_dwarf_find_name((usp_dwarf_entry_place){at->unit, entry_offset}, entry, &name))
        return false;
    bool needs_scopes = l->query->wants_scopes && usp_dwarf_name_may_lack_scopes(at->unit, &name) &&
                        ((symbol->flags & USP_SYMBOL_INLINED) || !has_own_symbol(l, at));
    if (needs_scopes && !usp_dwarf_qualify_name(&name, &l->query->text))
        return false;
    symbol->function = name.text;
    return true;
}

/* `entry` is that of the function or of a call within it, or NULL where there is only a line. */
static bool add_symbol(lookup *l, const match *at, const usp_dwarf_entry *entry,
                       uint64_t entry_offset) {
    usp_symbol symbol = {.compile_unit = at->unit->unit.name, .function_offset = USP_NO_OFFSET};
    if (entry && entry_offset != at->function->entry) {
        symbol.flags = USP_SYMBOL_INLINED;
    } else if (entry) {
        symbol.function_offset = at->function_start;
        symbol.flags = at->is_folded ? USP_SYMBOL_AMBIGUOUS : 0;
    }
    return (!entry || name_function(l, at, entry, entry_offset, &symbol)) &&
           (!at->has_position ||
            usp_dwarf_place_symbol(at->lines, at->position, l->query->text.allocator, &symbol)) &&
           usp_symbol_query_add(l->query, symbol);
}

/* Adds the inlined calls, and leaves `at` at the place of the outermost one. */
static bool add_inlined_calls(lookup *l, match *at) {
    const usp_dwarf_calls *calls = usp_dwarf_calls_of(at->unit, at->function);
    if (!calls)
        return false;
    uint32_t innermost = usp_dwarf_call_at(calls, l->address, &l->valid_until);
    for (uint32_t i = innermost; i != 0; i = calls->list[i].caller) {
        usp_dwarf_entry entry;
        uint64_t offset = at->function->entry + calls->list[i].entry;
        if (!usp_dwarf_read_entry_at(&at->unit->unit, at->unit->table, offset, &entry))
            break;
        if (l->query->wants_inlines && !add_symbol(l, at, &entry, offset))
            return false;
        at->has_position = at->lines != NULL;
        at->position = usp_dwarf_call_position(&entry);
    }
    return true;
}

/* Does what add_inlined_calls does, and leaves the extents of lines and calls to the trail. */
static bool start_trail(lookup *l, match *at) {
    usp_dwarf_trail *trail = l->query->trail;
    trail->unit = at->unit;
    trail->function = at->function;
    trail->lines = at->lines;
    trail->address = l->address;
    trail->valid_until = l->valid_until;
    l->valid_until = at->function_end;
    return usp_dwarf_trail_add_calls(trail, l->query, &at->position);
}

static bool add_symbols(lookup *l, match *at) {
    if (!at->function)
        return !at->has_position || add_symbol(l, at, NULL, 0);
    bool wants_calls = l->query->wants_inlines || l->query->wants_lines;
    if (wants_calls &&
        !(l->query->trail && at->can_start_trail ? start_trail(l, at) : add_inlined_calls(l, at)))
        return false;
    usp_dwarf_entry entry;
    bool is_sound =
        usp_dwarf_read_entry_at(&at->unit->unit, at->unit->table, at->function->entry, &entry);
    return add_symbol(l, at, is_sound ? &entry : NULL, at->function->entry);
}

usp_dwarf_file *usp_dwarf_file_open(usp_dwarf_owner *owner, const usp_binary *binary) {
    usp_dwarf_file *file = usp_dwarf_file_create(owner, binary);
    if (file && usp_dwarf_file_load(file, false) && usp_dwarf_open_supplement(file) &&
        usp_dwarf_file_list_units(file) && usp_dwarf_file_read_aranges(file))
        return file;
    usp_dwarf_file_destroy(file);
    return NULL;
}

bool usp_dwarf_file_lookup(usp_dwarf_file *file, usp_symbol_query *query, uint64_t address,
                           uint64_t *valid_until) {
    lookup l = {query, address, *valid_until, false};
    match best = {0};
    ask_units(&l, file, &file->listed_ranges, &best);
    if (file->lacks_units && !best.function && !(best.has_position && file->has_all_claims)) {
        file->owner->has_given_up = true;
    } else if (!best.function && !best.has_position) {
        const usp_range_index *others = usp_dwarf_file_other_ranges(file);
        if (check_memory(&l, others))
            ask_units(&l, file, others, &best);
    }
    bool has_memory = !l.is_out_of_memory && add_symbols(&l, &best);
    *valid_until = l.valid_until;
    return has_memory;
}
