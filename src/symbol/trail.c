#include "symbol/trail.h"

#include "symbol/dwarf/trail.h"

struct usp_symbol_trail {
    uint64_t offset; /* of the latest answer */
    uint64_t end;    /* up to where only lines and inlined calls differ from it */
    usp_dwarf_trail dwarf;
};

usp_symbol_trail *usp_symbol_trail_create(const usp_allocator *allocator) {
    return usp_alloc(allocator, 1, sizeof(usp_symbol_trail));
}

void usp_symbol_trail_destroy(usp_symbol_trail *trail, const usp_allocator *allocator) {
    usp_free(allocator, trail);
}

static bool start_afresh(usp_symbol_trail *trail, usp_symbol_query *query) {
    bool can_be_followed = query->wants_lines && query->wants_inlines && !query->wants_scopes;
    trail->dwarf.function = NULL;
    query->trail = can_be_followed ? &trail->dwarf : NULL;
    bool has_memory = usp_symbol_query_run(query);
    query->trail = NULL;
    trail->end = query->valid_until;
    return has_memory;
}

bool usp_symbol_trail_run(usp_symbol_trail *trail, usp_symbol_query *query) {
    usp_dwarf_trail *dwarf = &trail->dwarf;
    uint64_t offset = query->offset;
    bool is_answered = false;
    bool is_on_trail = dwarf->function && offset >= trail->offset && offset < trail->end;
    if ((is_on_trail &&
         !usp_dwarf_trail_follow(dwarf, query, dwarf->address + (offset - trail->offset),
                                 &is_answered)) ||
        (!is_answered && !start_afresh(trail, query))) {
        dwarf->function = NULL;
        return false;
    }
    trail->offset = offset;
    if (dwarf->function)
        query->valid_until =
            offset + usp_min(trail->end - offset, dwarf->valid_until - dwarf->address);
    return true;
}
