#include "symbol/dwarf/trail.h"

#include "format/dwarf/entries.h"
#include "symbol/dwarf/declarations.h"
#include "symbol/dwarf/unit_lines.h"

/* Where to cache the entry's name; NULL unless the name depends on the abstract origin alone. */
static usp_dwarf_known_origin *slot_of_origin(usp_dwarf_trail *trail, const usp_dwarf_entry *entry,
                                              uint64_t *reference) {
    uint8_t meaning = entry->meanings[USP_DWARF_AT_ABSTRACT_ORIGIN];
    if (!meaning || entry->meanings[USP_DWARF_AT_NAME] ||
        entry->meanings[USP_DWARF_AT_LINKAGE_NAME] ||
        entry->values[USP_DWARF_AT_ABSTRACT_ORIGIN] > UINT64_MAX >> 8)
        return NULL;
    *reference = entry->values[USP_DWARF_AT_ABSTRACT_ORIGIN] << 8 | meaning;
    return &trail->known_origins[usp_hash_u64(*reference) % USP_DWARF_KNOWN_ORIGINS];
}

static bool name_call(usp_dwarf_trail *trail, const usp_dwarf_entry *entry, uint64_t offset,
                      const char **text) {
    uint64_t reference = 0;
    usp_dwarf_known_origin *origin = slot_of_origin(trail, entry, &reference);
    if (origin && origin->unit == trail->unit && origin->reference == reference) {
        *text = origin->name;
        return true;
    }
    usp_dwarf_name name;
    if (!usp_dwarf_find_name((usp_dwarf_entry_place){trail->unit, offset}, entry, &name))
        return false;
    *text = name.text;
    if (origin)
        *origin = (usp_dwarf_known_origin){trail->unit, reference, name.text};
    return true;
}

static const usp_dwarf_known_call *describe(usp_dwarf_trail *trail, const usp_dwarf_call *call) {
    usp_dwarf_known_call *known =
        &trail->known_calls[(uintptr_t)call / sizeof *call % USP_DWARF_KNOWN_CALLS];
    if (known->call == call)
        return known;
    usp_dwarf_entry entry;
    uint64_t offset = trail->function->entry + call->entry;
    *known = (usp_dwarf_known_call){.is_sound = usp_dwarf_read_entry_at(
                                        &trail->unit->unit, trail->unit->table, offset, &entry)};
    if (known->is_sound) {
        if (!name_call(trail, &entry, offset, &known->name))
            return NULL;
        known->position = usp_dwarf_call_position(&entry);
    }
    known->call = call;
    return known;
}

static bool add_calls_around(usp_dwarf_trail *trail, const usp_dwarf_calls *calls,
                             usp_symbol_query *query, usp_dwarf_position *position) {
    for (uint32_t i = trail->call; i != 0; i = calls->list[i].caller) {
        const usp_dwarf_known_call *known = describe(trail, &calls->list[i]);
        if (!known)
            return false;
        if (!known->is_sound)
            break;
        usp_symbol symbol = {.function = known->name,
                             .compile_unit = trail->unit->unit.name,
                             .function_offset = USP_NO_OFFSET,
                             .flags = USP_SYMBOL_INLINED};
        if (!usp_dwarf_place_symbol(trail->lines, *position, query->text.allocator, &symbol) ||
            !usp_symbol_query_add(query, symbol))
            return false;
        *position = known->position;
    }
    return true;
}

static const usp_dwarf_calls *find_innermost_call(usp_dwarf_trail *trail) {
    const usp_dwarf_calls *calls = usp_dwarf_calls_of(trail->unit, trail->function);
    trail->call_end = UINT64_MAX;
    trail->call = calls ? usp_dwarf_call_at(calls, trail->address, &trail->call_end) : 0;
    return calls;
}

bool usp_dwarf_trail_add_calls(usp_dwarf_trail *trail, usp_symbol_query *query,
                               usp_dwarf_position *position) {
    const usp_dwarf_calls *calls = find_innermost_call(trail);
    trail->valid_until = usp_min(trail->valid_until, trail->call_end);
    return calls && add_calls_around(trail, calls, query, position);
}

bool usp_dwarf_trail_follow(usp_dwarf_trail *trail, usp_symbol_query *query, uint64_t address,
                            bool *is_answered) {
    usp_dwarf_position position;
    trail->address = address;
    trail->valid_until = UINT64_MAX;
    *is_answered = usp_dwarf_lines_follow(&trail->line, &trail->lines->table, address, &position,
                                          &trail->valid_until) == USP_DWARF_IN_ONE_SEQUENCE;
    if (!*is_answered)
        return true;
    size_t moved = 0; /* the symbol that takes the position */
    if (address >= trail->call_end) {
        usp_symbol outermost = *usp_symbol_query_outermost(query);
        query->symbols.count = 0;
        if (!usp_dwarf_trail_add_calls(trail, query, &position) ||
            !usp_symbol_query_add(query, outermost))
            return false;
        moved = query->symbols.count - 1;
    }
    trail->valid_until = usp_min(trail->valid_until, trail->call_end);
    usp_symbol *symbol = &query->symbols.items[moved];
    symbol->file = NULL;
    if (!usp_dwarf_place_symbol(trail->lines, position, query->text.allocator, symbol))
        return false;
    *is_answered = symbol->file != NULL; /* else the symbol table may know the file */
    return true;
}
