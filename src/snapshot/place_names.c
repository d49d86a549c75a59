#include "snapshot/place_names.h"

#include "snapshot/signature/calls.h"

/* The modules that a namer holds are outside the context's budget, so their number is limited. */
enum { MAX_HELD_MODULES = 32, MAX_PLACES = 1 << 14 };

typedef struct known_place {
    const usp_module *module;
    uint64_t offset;
    const usp_symbol *symbols;
    size_t symbol_count;
    const usp_plain_symbol *plain_symbols;
} known_place;

static usp_module *executable_of(const usp_snapshot *snapshot) {
    return snapshot->modules.count ? snapshot->modules.items[0].module : NULL;
}

bool usp_place_names_suit(const usp_place_names *names, const usp_namer *namer,
                          const usp_snapshot *snapshot) {
    return names->executable && names->executable == executable_of(snapshot) &&
           namer->modules.count < MAX_HELD_MODULES && names->known.count < MAX_PLACES;
}

usp_status usp_place_names_start(usp_place_names *names, const usp_snapshot *snapshot,
                                 usp_error *err) {
    names->known.allocator = names->arena.allocator = snapshot->allocator;
    USP_TRY(usp_namer_init(&names->system_namer, snapshot->context,
                           USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES, err));
    names->executable = usp_module_retain(executable_of(snapshot));
    return USP_OK;
}

void usp_place_names_deinit(usp_place_names *names) {
    usp_module_release(names->executable);
    usp_namer_deinit(&names->system_namer);
    usp_map_deinit(&names->known);
    usp_arena_deinit(&names->arena);
    *names = (usp_place_names){0};
}

/* NULL when memory runs out. */
static known_place *learn(usp_place_names *names, usp_namer *namer, const usp_entry *entry) {
    const char *module = usp_module_name(entry->owner.module);
    if (usp_is_system_library(module))
        namer = &names->system_namer;
    usp_naming naming;
    if (usp_namer_name(namer, entry, &naming, NULL) != USP_OK)
        return NULL;
    known_place place = {entry->owner.module, entry->place,
                         usp_namer_copy_calls(namer, &naming, &names->arena), naming.call_count,
                         NULL};
    if (place.symbols)
        place.plain_symbols =
            usp_plain_symbols(place.symbols, place.symbol_count, module, &names->arena);
    return place.plain_symbols ? usp_arena_copy(&names->arena, &place, sizeof place) : NULL;
}

bool usp_place_names_find(usp_place_names *names, usp_namer *namer, const usp_entry *entry,
                          usp_named_place *place) {
    uint64_t key = usp_hash_u64((uintptr_t)entry->owner.module) + entry->place;
    usp_map_value *slot = usp_map_insert(&names->known, key);
    if (!slot)
        return false;
    const known_place *known = slot->pointer;
    if (!known || known->module != entry->owner.module || known->offset != entry->place)
        known = slot->pointer = learn(names, namer, entry);
    if (!known)
        return false;
    place->symbols = known->symbols;
    place->symbol_count = known->symbol_count;
    place->plain_symbols = known->plain_symbols;
    return true;
}
