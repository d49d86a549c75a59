/* The public calls that make a snapshot's stacks, and that turn one of them into a trace. */
#include "base/options.h"
#include "snapshot/stacks.h"
#include "stack/trace.h"

/* The maker's namer holds the modules that the stacks' reports borrow from. */
typedef struct stacks_with_maker {
    usp_stacks stacks; /* first, so that a pointer to it leads to the rest */
    usp_stack_maker maker;
} stacks_with_maker;

usp_status usp_stacks_create(const usp_snapshot *snapshot, const usp_stacks_options *options,
                             usp_stacks **stacks, usp_error *err) {
    *stacks = NULL;
    usp_stacks_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    USP_TRY(usp_options_check_flags(chosen.flags, USP_STACKS_REGISTERS | USP_STACKS_EXPLAIN, err));
    stacks_with_maker *whole = usp_alloc(snapshot->allocator, 1, sizeof *whole);
    if (!whole)
        return usp_fail_memory(err);
    whole->stacks.arena.allocator = snapshot->allocator;
    usp_status status = usp_stack_maker_init(&whole->maker, snapshot->context, err);
    whole->maker.keeps_registers = chosen.flags & USP_STACKS_REGISTERS;
    whole->maker.explains = chosen.flags & USP_STACKS_EXPLAIN;
    if (status == USP_OK)
        status = usp_stacks_init(&whole->stacks, &whole->maker, snapshot, err);
    usp_stack_maker_end_walks(&whole->maker);
    whole->stacks.max_frames = (size_t)usp_min(chosen.max_written_frames, SIZE_MAX);
    if (status == USP_OK)
        *stacks = &whole->stacks;
    else
        usp_stacks_destroy(&whole->stacks);
    return status;
}

void usp_stacks_destroy(usp_stacks *stacks) {
    if (!stacks)
        return;
    stacks_with_maker *whole = (stacks_with_maker *)stacks;
    usp_stacks_deinit(stacks);
    usp_stack_maker_deinit(&whole->maker);
    usp_free(stacks->arena.allocator, whole);
}

const char *usp_stacks_cause(const usp_stacks *stacks) {
    return stacks->cause;
}

const char *usp_stacks_signature(const usp_stacks *stacks) {
    return stacks->signature;
}

const char *usp_stacks_warning(const usp_stacks *stacks, size_t index) {
    return index < stacks->warnings.count ? stacks->warnings.items[index] : NULL;
}

static void add_interpreted_calls(usp_trace *trace, const usp_interpreted_calls *calls,
                                  size_t frame_index) {
    for (size_t i = 0; calls && i < calls->count; i++)
        usp_trace_add_interpreted(trace, frame_index, calls->language, &calls->symbols[i]);
    if (calls && calls->has_gap)
        usp_trace_add_missing(trace, frame_index, USP_TRACE_INTERPRETED);
}

static void add_frame(usp_trace *trace, const usp_named_stack *stack, size_t index) {
    const usp_named_frame *named = &stack->frames[index];
    const usp_named_place *place = named->place;
    /* To place a report's frames, its reader makes up the address or offset that it lacks. */
    usp_placing placing = place->loaded ? place->loaded->placing : USP_PLACED_NOWHERE;
    usp_frame frame = named->frame;
    if (placing == USP_PLACED_BY_OFFSETS)
        frame.pc = 0;
    usp_trace_frame shared = {
        .language = place->language,
        .module_path = place->loaded ? usp_module_path(place->loaded->module) : NULL,
        .module_offset =
            placing == USP_PLACED_NOWHERE ? USP_NO_OFFSET : named->frame.pc - place->load_address,
        .frame = &frame,
        .frame_index = index,
        .registers = stack->registers ? &stack->registers[index] : NULL,
        .flags = named->doubt == USP_DOUBT_NONE ? 0 : USP_TRACE_DOUBTFUL};
    usp_trace_add_frame(trace, shared, place->symbols, place->symbol_count);
}

static void fill_trace(usp_trace *trace, const usp_stacks *stacks, size_t thread) {
    const usp_named_stack *stack = &stacks->stacks[thread];
    bool has_blame = stacks->blame.is_placed && thread == usp_signature_thread(stacks->snapshot);
    const usp_loaded_module *previous = NULL;
    for (size_t i = 0; i < stack->frame_count; i++) {
        add_interpreted_calls(trace, stack->frames[i].interpreted, i);
        size_t blamed_call = trace->frames.count + stacks->blame.call;
        add_frame(trace, stack, i);
        if (has_blame && i == stacks->blame.frame && blamed_call < trace->frames.count)
            trace->frames.items[blamed_call].flags |= USP_TRACE_BLAMED;
        const usp_loaded_module *loaded = stack->frames[i].place->loaded;
        if (loaded && loaded != previous)
            usp_trace_warn_of_module(
                trace, loaded->module,
                &stacks->modules[loaded - stacks->snapshot->modules.items].problems);
        previous = loaded;
    }
    add_interpreted_calls(trace, stack->outer_calls, stack->frame_count);
    if (stack->frame_count == 0) {
        trace->end = USP_END_LOST_REGISTER;
        usp_trace_warn(trace, usp_named_stack_end_text(stack));
    }
}

usp_status usp_stacks_trace(const usp_stacks *stacks, size_t index, usp_trace **trace,
                            usp_error *err) {
    const usp_snapshot *snapshot = stacks->snapshot;
    *trace = NULL;
    if (index >= snapshot->threads.count)
        return usp_fail(err, USP_E_ARG, "the snapshot has no thread at that index");
    *trace = usp_trace_create(snapshot->allocator, snapshot->system.cpu, stacks->stacks[index].end);
    if (*trace)
        fill_trace(*trace, stacks, index);
    return usp_trace_finish(trace, USP_OK, err);
}
