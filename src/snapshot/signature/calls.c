#include "snapshot/signature/calls.h"

#include "snapshot/signature/plain_name.h"
#include "stack/namer.h"

enum { MAX_CALLS_OF_A_FRAME = 64 };

typedef struct lister {
    const usp_snapshot *snapshot;
    usp_arena *arena;
    usp_plain_calls *calls;
} lister;

const usp_plain_symbol *usp_plain_symbols(const usp_symbol *symbols, size_t count,
                                          const char *module, usp_arena *arena) {
    bool is_in_system_library = module && usp_is_system_library(module);
    usp_plain_symbol *plain = usp_arena_alloc(arena, count, sizeof *plain);
    for (size_t i = 0; plain && i < count; i++) {
        const usp_symbol *symbol = &symbols[i];
        plain[i] = (usp_plain_symbol){0};
        if (!symbol->function)
            continue;
        char name[USP_PLAIN_NAME_SIZE];
        usp_plain_name(symbol->function, name);
        /* Some compilers record an inlined function's name without its namespace. */
        bool is_from_system_header = (symbol->flags & USP_SYMBOL_INLINED) && symbol->file &&
                                     usp_is_system_source(symbol->file);
        plain[i].part = usp_part_of_function(name, is_in_system_library || is_from_system_header);
        plain[i].name = usp_arena_copy(arena, name, strlen(name));
        if (!plain[i].name)
            return NULL;
    }
    return plain;
}

static bool add_unnamed(lister *l, usp_plain_call call) {
    const usp_named_place *place = call.frame->place;
    uint64_t pc = call.frame->frame.pc;
    size_t position = 0;
    const usp_loaded_module *loaded =
        place->loaded ? place->loaded : usp_snapshot_next_unloaded(l->snapshot, pc, &position);
    if (!loaded)
        return true;
    char text[USP_FALLBACK_NAME_SIZE];
    const char *module = usp_module_name(loaded->module);
    uint64_t base = place->loaded ? place->load_address : loaded->address;
    usp_fallback_name(module, pc - base, text);
    call.name = usp_arena_copy(l->arena, text, strlen(text));
    call.part = usp_is_system_library(module) ? USP_PART_SYSTEM : USP_PART_OWN;
    return call.name && usp_vector_push(l->arena->allocator, l->calls, call);
}

static bool add_frame(lister *l, const usp_named_frame *frame, size_t index) {
    const usp_named_place *place = frame->place;
    size_t count = (size_t)usp_min(place->symbol_count, MAX_CALLS_OF_A_FRAME);
    const char *module = place->loaded ? usp_module_name(place->loaded->module) : NULL;
    const usp_plain_symbol *plain = place->plain_symbols;
    if (!plain)
        plain = usp_plain_symbols(place->symbols, count, module, l->arena);
    if (!plain)
        return false;
    size_t count_before = l->calls->count;
    for (size_t i = 0; i < count; i++) {
        usp_plain_call call = {.name = plain[i].name,
                               .has_name = true,
                               .part = plain[i].part,
                               .frame = frame,
                               .frame_index = index,
                               .symbol_index = i};
        if (call.name && !usp_vector_push(l->arena->allocator, l->calls, call))
            return false;
    }
    return l->calls->count > count_before ||
           add_unnamed(l, (usp_plain_call){.frame = frame, .frame_index = index});
}

bool usp_list_plain_calls(const usp_snapshot *snapshot, const usp_named_stack *stack, size_t depth,
                          usp_arena *arena, usp_plain_calls *calls) {
    lister l = {snapshot, arena, calls};
    for (size_t i = 0; i < usp_min(stack->frame_count, depth); i++)
        if (stack->frames[i].doubt != USP_DOUBT_NO_CODE && !add_frame(&l, &stack->frames[i], i))
            return false;
    return true;
}
