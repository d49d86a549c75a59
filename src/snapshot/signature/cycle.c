#include "snapshot/signature/cycle.h"

#include "base/map.h"
#include "stack/namer.h"

typedef struct member {
    const usp_plain_call *innermost;
    size_t count;
    size_t last_frame;
} member;

static void add_name(usp_cycle *cycle, const char *name) {
    size_t at = 0;
    while (at < cycle->name_count && strcmp(cycle->names[at], name) < 0)
        at++;
    if (at == USP_MAX_CYCLE_NAMES || (at < cycle->name_count && !strcmp(cycle->names[at], name)))
        return;
    cycle->name_count += cycle->name_count < USP_MAX_CYCLE_NAMES;
    memmove(&cycle->names[at + 1], &cycle->names[at],
            (cycle->name_count - 1 - at) * sizeof *cycle->names);
    cycle->names[at] = name;
}

/* A function with no name may call itself from several places, so its start stands for it. NULL
 * when memory runs out. */
static const char *name_of(const usp_plain_call *call, usp_arena *arena) {
    const usp_named_place *place = call->frame->place;
    if (call->has_name || !place->loaded)
        return call->name;
    usp_module *module = place->loaded->module;
    uint64_t offset = usp_frame_lookup_address(&call->frame->frame) - place->load_address;
    char text[USP_FALLBACK_NAME_SIZE];
    usp_fallback_name(usp_module_name(module), usp_unnamed_function_bounds(module, offset).start,
                      text);
    return usp_arena_copy(arena, text, strlen(text));
}

static bool count_call(usp_map *members, const usp_plain_call *call, usp_arena *arena) {
    usp_map_value *known = usp_map_insert(members, usp_hash_bytes(call->name, strlen(call->name)));
    if (!known)
        return false;
    if (!known->pointer)
        known->pointer = usp_arena_copy(arena, &(member){.innermost = call}, sizeof(member));
    member *counted = known->pointer;
    if (counted) {
        counted->count++;
        counted->last_frame = call->frame_index;
    }
    return counted != NULL;
}

/* The leaf in which the stack ran out may have a short recursion of its own, so a member of the
 * cycle must also be in the outer half of the frames. */
static bool pick_members(usp_map *members, size_t middle_frame, usp_arena *arena,
                         usp_cycle *cycle) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(members, &position));) {
        const member *candidate = value->pointer;
        if (candidate->count < 2 || candidate->last_frame < middle_frame)
            continue;
        const char *name = name_of(candidate->innermost, arena);
        if (!name)
            return false;
        add_name(cycle, name);
        if (!cycle->innermost || candidate->innermost < cycle->innermost)
            cycle->innermost = candidate->innermost;
    }
    return true;
}

bool usp_find_cycle(const usp_plain_calls *calls, size_t first, usp_arena *arena,
                    usp_cycle *cycle) {
    *cycle = (usp_cycle){0};
    usp_map members = {.allocator = arena->allocator};
    size_t last_frame = 0;
    bool has_memory = true;
    for (size_t i = first; has_memory && i < calls->count; i++) {
        if (usp_is_own_call(&calls->items[i])) {
            has_memory = count_call(&members, &calls->items[i], arena);
            last_frame = calls->items[i].frame_index;
        }
    }
    if (has_memory && members.count > 0)
        has_memory = pick_members(&members, (calls->items[first].frame_index + last_frame) / 2,
                                  arena, cycle);
    usp_map_deinit(&members);
    return has_memory;
}
