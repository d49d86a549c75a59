#include "snapshot/signature/calls.h"

#include "base/map.h"
#include "base/text.h"
#include "snapshot/signature/plain_name.h"
#include "stack/namer.h"

enum { MAX_CALLS_OF_A_FRAME = 64 };

typedef struct lister {
    const usp_snapshot *snapshot;
    const usp_named_stack *stack;
    usp_arena *arena;
    usp_plain_calls *calls;
    usp_map first_calls; /* 1 + an index of `calls`, by place */
} lister;

static bool add_call(lister *l, usp_plain_call call) {
    call.name = usp_arena_copy(l->arena, call.name, strlen(call.name));
    return call.name && usp_vector_push(l->arena->allocator, l->calls, call);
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
    call.name = usp_fallback_name(module, pc - base, text);
    call.part = usp_is_system_library(module) ? USP_PART_SYSTEM : USP_PART_OWN;
    return add_call(l, call);
}

static bool add_named(lister *l, usp_plain_call call, bool is_in_system_library) {
    const usp_symbol *symbol = &call.frame->place->symbols[call.symbol_index];
    char plain[USP_PLAIN_NAME_SIZE];
    call.name = usp_plain_name(symbol->function, plain);
    call.has_name = true;
    /* Some compilers record an inlined function's name without its namespace. */
    bool is_from_system_header =
        (symbol->flags & USP_SYMBOL_INLINED) && symbol->file && usp_is_system_source(symbol->file);
    call.part = usp_part_of_function(plain, is_in_system_library || is_from_system_header);
    return add_call(l, call);
}

static bool add_new_place(lister *l, usp_plain_call call) {
    const usp_named_place *place = call.frame->place;
    bool is_in_system_library =
        place->loaded && usp_is_system_library(usp_module_name(place->loaded->module));
    size_t count = (size_t)usp_min(place->symbol_count, MAX_CALLS_OF_A_FRAME);
    size_t count_before = l->calls->count;
    for (call.symbol_index = 0; call.symbol_index < count; call.symbol_index++)
        if (place->symbols[call.symbol_index].function && !add_named(l, call, is_in_system_library))
            return false;
    call.symbol_index = 0;
    return l->calls->count > count_before || add_unnamed(l, call);
}

/* A recursion comes by the same places many times. */
static bool add_known_place(lister *l, usp_plain_call call, size_t first) {
    size_t end = l->calls->count;
    for (size_t i = first; i < end && l->calls->items[i].frame == l->calls->items[first].frame;
         i++) {
        usp_plain_call copy = l->calls->items[i];
        copy.frame = call.frame;
        copy.frame_index = call.frame_index;
        if (!usp_vector_push(l->arena->allocator, l->calls, copy))
            return false;
    }
    return true;
}

static bool add_frame(lister *l, size_t index) {
    usp_plain_call call = {.frame = &l->stack->frames[index], .frame_index = index};
    if (call.frame->doubt == USP_DOUBT_NO_CODE)
        return true;
    usp_map_value *known = usp_map_insert(&l->first_calls, (uintptr_t)call.frame->place);
    if (!known)
        return false;
    if (known->number)
        return add_known_place(l, call, (size_t)known->number - 1);
    size_t first = l->calls->count;
    if (!add_new_place(l, call))
        return false;
    known->number = l->calls->count > first ? first + 1 : 0;
    return true;
}

bool usp_list_plain_calls(const usp_snapshot *snapshot, const usp_named_stack *stack, size_t depth,
                          usp_arena *arena, usp_plain_calls *calls) {
    lister l = {snapshot, stack, arena, calls, {.allocator = arena->allocator}};
    bool has_memory = true;
    calls->count = 0;
    for (size_t i = 0; has_memory && i < usp_min(stack->frame_count, depth); i++)
        has_memory = add_frame(&l, i);
    usp_map_deinit(&l.first_calls);
    return has_memory;
}
