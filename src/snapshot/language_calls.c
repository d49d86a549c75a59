#include "snapshot/language_calls.h"

/* NULL when memory runs out. */
static usp_interpreted_calls *name_calls(const usp_mixer *mixer, const usp_frame_meaning *meaning,
                                         usp_namer *namer, usp_arena *arena) {
    usp_interpreted_calls *calls = usp_arena_alloc(arena, 1, sizeof *calls);
    usp_symbol *symbols = usp_arena_alloc(arena, meaning->count, sizeof *symbols);
    if (!calls || !symbols)
        return NULL;
    *calls = (usp_interpreted_calls){NULL, symbols, meaning->count, meaning->has_gap};
    for (size_t i = 0; i < meaning->count; i++) {
        usp_entry entry = usp_mixer_entry(mixer, meaning, i);
        usp_naming naming;
        if (usp_namer_name(namer, &entry, &naming, NULL) != USP_OK)
            return NULL;
        symbols[i] = naming.calls[0].symbol; /* its text is the snapshot's */
        calls->language = naming.language ? naming.language->name : NULL;
    }
    return calls;
}

/* The calls of generated code are the names of the frame itself. False when memory runs out. */
static bool name_generated_code(usp_named_frame *frame, usp_interpreted_calls *calls,
                                usp_arena *arena) {
    usp_named_place *place = usp_arena_copy(arena, frame->place, sizeof *place);
    if (!place)
        return false;
    place->language = calls->language;
    place->symbols = calls->symbols;
    place->plain_symbols = NULL;
    place->symbol_count = calls->count;
    frame->place = place;
    calls->count = 0;
    frame->interpreted = calls->has_gap ? calls : NULL;
    return true;
}

bool usp_add_language_calls(usp_named_stack *stack, const usp_mixer *mixer, usp_namer *namer,
                            usp_arena *arena) {
    for (size_t i = 0; mixer->is_mixing && i <= stack->frame_count; i++) {
        const usp_frame_meaning *meaning = &mixer->meanings.items[i];
        if (meaning->count == 0 && !meaning->has_gap)
            continue;
        usp_interpreted_calls *calls = name_calls(mixer, meaning, namer, arena);
        if (!calls)
            return false;
        if (i == stack->frame_count)
            stack->outer_calls = calls;
        else if (meaning->code == USP_CODE_INTERPRETER || meaning->count == 0)
            stack->frames[i].interpreted = calls;
        else if (!name_generated_code(&stack->frames[i], calls, arena))
            return false;
    }
    return true;
}
