#include "triage/example.h"

#include "snapshot/likeness.h"

enum {
    CALLERS_SHOWN = 12, /* beyond the functions in the signature */
    MAX_CALLS = 128,
    MAX_TEXT_SIZE = 2048,
};

typedef struct copier {
    usp_example *example;
    USP_VECTOR(usp_example_call) calls;
    bool is_out_of_memory;
} copier;

static const char *copy_text(copier *c, const char *text) {
    const char *copy =
        text ? usp_arena_copy(&c->example->arena, text, strnlen(text, MAX_TEXT_SIZE)) : NULL;
    c->is_out_of_memory |= text && !copy;
    return copy;
}

static void add_call(copier *c, usp_example_call call, const usp_symbol *symbol) {
    if (c->calls.count == MAX_CALLS) {
        c->example->has_more_frames = true;
        return;
    }
    call.module = copy_text(c, call.module);
    if (symbol) {
        call.function = copy_text(c, symbol->function);
        call.file = copy_text(c, symbol->file);
        call.line = symbol->line;
    }
    c->is_out_of_memory |= !usp_vector_push(c->example->arena.allocator, &c->calls, call);
}

static void add_frame(copier *c, const usp_stacks *stacks, size_t index) {
    const usp_named_frame *named = &usp_signature_stack(stacks)->frames[index];
    const usp_named_place *place = named->place;
    usp_example_call call = {.frame = index,
                             .offset = named->frame.pc - place->load_address,
                             .is_guess = named->doubt != USP_DOUBT_NONE};
    for (size_t i = 0; named->interpreted && i < named->interpreted->count; i++) {
        call.module = named->interpreted->language;
        add_call(c, call, &named->interpreted->symbols[i]);
    }
    if (stacks->blame.is_placed && stacks->blame.frame == index)
        c->example->blamed_call = c->calls.count + stacks->blame.call;
    call.module = place->loaded ? usp_module_name(place->loaded->module) : place->language;
    for (size_t i = 0; i < place->symbol_count; i++) {
        call.is_inlined = i + 1 < place->symbol_count;
        add_call(c, call, &place->symbols[i]);
    }
    if (place->symbol_count == 0)
        add_call(c, call, NULL);
}

/* The list ends with the first round of a recursion that goes on beyond what is shown. */
static void add_frames(copier *c, const usp_stacks *stacks, const usp_named_stack *stack) {
    size_t end = (size_t)usp_min(stack->frame_count, stacks->blame.last_frame + 1 + CALLERS_SHOWN);
    usp_sequence frames = usp_sequence_of_frames(stack);
    for (size_t i = 0; i < end; i++) {
        if (i >= stacks->blame.frame && !c->example->repeating_frames) {
            usp_repetition repetition = usp_repetition_at(&frames, i, stack->frame_count);
            if (repetition.rounds > 1 && i + repetition.period * repetition.rounds > end) {
                c->example->repeating_frames = repetition.period;
                end = i + repetition.period;
            }
        }
        add_frame(c, stacks, i);
    }
    c->example->has_more_frames |= end < stack->frame_count || stack->end == USP_END_DEPTH_LIMIT;
}

bool usp_example_set(usp_example *example, const usp_finding *finding) {
    const usp_stacks *stacks = finding->stacks;
    const usp_snapshot *snapshot = stacks->snapshot;
    usp_arena_clear(&example->arena);
    *example = (usp_example){
        .path = finding->input->path, .blamed_call = SIZE_MAX, .arena = example->arena};
    copier c = {.example = example};
    example->reason = copy_text(&c, snapshot->crash.reason);
    example->cause = copy_text(&c, stacks->cause);
    example->system = copy_text(&c, finding->facets[USP_FACET_SYSTEM]);
    example->version = copy_text(&c, finding->facets[USP_FACET_VERSION]);
    example->warning = copy_text(&c, usp_snapshot_warning(snapshot, 0));
    if (usp_signature_stack(stacks))
        add_frames(&c, stacks, usp_signature_stack(stacks));
    if (c.calls.count > 0) {
        example->calls =
            usp_arena_copy(&example->arena, c.calls.items, c.calls.count * sizeof *c.calls.items);
        example->call_count = example->calls ? c.calls.count : 0;
        c.is_out_of_memory |= !example->calls;
    }
    example->blamed_call = (size_t)usp_min(example->blamed_call, example->call_count);
    usp_vector_deinit(example->arena.allocator, &c.calls);
    return !c.is_out_of_memory;
}
