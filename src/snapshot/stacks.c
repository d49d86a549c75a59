#include "snapshot/stacks.h"

#include "machine/instruction.h"
#include "module/context.h"
#include "snapshot/cause.h"
#include "snapshot/language_calls.h"
#include "unwind/walker.h"

enum {
    USUAL_DEPTH = 256,
    MAX_DEPTH = 1 << 20,
    MAX_FRAMES = 1 << 22, /* of all threads */
    DEPTH_GROWTH = 16,
    /* Frames that need no stack: the innermost, and a caller in the link register. */
    FREE_FRAMES = 2,
    SMALLEST_FRAME_SIZE = 4,
};

typedef struct builder {
    usp_stack_maker *maker;
    usp_stacks *stacks;
    usp_map places;         /* by look-up address */
    usp_map module_numbers; /* by module */
    /* Threads that all claim the same stack must not make the result outgrow the input. */
    uint64_t frames_left;
    bool is_analysis_cut_short; /* by the limit for one input */
} builder;

usp_status usp_stack_maker_init(usp_stack_maker *maker, usp_context *context, usp_error *err) {
    *maker = (usp_stack_maker){.context = context, .mixer.allocator = context->allocator};
    usp_walker_options options = {.size = sizeof options, .flags = USP_WALKER_SCAN};
    return usp_walker_create(context, &options, &maker->walker, err);
}

void usp_stack_maker_end_walks(usp_stack_maker *maker) {
    usp_walker_destroy(maker->walker);
    maker->walker = NULL;
    usp_vector_deinit(maker->context->allocator, &maker->frames);
    usp_vector_deinit(maker->context->allocator, &maker->registers);
}

void usp_stack_maker_deinit(usp_stack_maker *maker) {
    usp_stack_maker_end_walks(maker);
    usp_namer_deinit(&maker->namer);
    usp_place_names_deinit(&maker->remembered);
    usp_mixer_deinit(&maker->mixer);
}

/* False when memory runs out. */
static bool find_symbols(builder *b, const usp_entry *entry, usp_named_place *place) {
    usp_stack_maker *maker = b->maker;
    *place = (usp_named_place){0};
    if (maker->signature_depth && entry->kind == USP_OWNER_MODULE)
        return usp_place_names_find(&maker->remembered, &maker->namer, entry, place);
    usp_naming naming;
    if (usp_namer_name(&maker->namer, entry, &naming, NULL) != USP_OK)
        return false;
    place->symbols = usp_namer_copy_calls(&maker->namer, &naming, &b->stacks->arena);
    place->symbol_count = naming.call_count;
    return place->symbols != NULL;
}

/* NULL when memory runs out. */
static usp_named_place *name_place(builder *b, const usp_frame *frame) {
    usp_stacks *stacks = b->stacks;
    const usp_snapshot *snapshot = stacks->snapshot;
    usp_entry entry = usp_entry_of_frame(snapshot->space, snapshot->jit, frame);
    usp_entry_find_jit_function(&entry, snapshot->jit_time);
    usp_named_place *place = usp_arena_alloc(&stacks->arena, 1, sizeof *place);
    if (!place || !find_symbols(b, &entry, place))
        return NULL;
    const usp_map_value *number = usp_map_find(&b->module_numbers, (uintptr_t)entry.owner.any);
    if (number) {
        place->loaded = &snapshot->modules.items[number->number];
        place->load_address = usp_frame_lookup_address(frame) - entry.place;
        stacks->modules[number->number].is_used = true;
        stacks->modules[number->number].has_names |= place->symbol_count > 0;
    }
    return place;
}

static const usp_named_place *place_of(builder *b, const usp_frame *frame) {
    usp_map_value *known = usp_map_insert(&b->places, usp_frame_lookup_address(frame));
    if (known && !known->pointer)
        known->pointer = name_place(b, frame);
    return known ? known->pointer : NULL;
}

/* The input's own names were made with the right files. So ours replace them only if the input
 * lacks a function or a line, or if ours have a line from a verified file. */
static bool prefers_listed_calls(const usp_listed_frame *listed, const usp_named_place *found) {
    if (listed->call_count == 0)
        return false;
    if (found->symbol_count == 0 || !found->symbols[found->symbol_count - 1].function)
        return true;
    const usp_identity *identity =
        found->loaded ? &usp_module_spec_of(found->loaded->module)->identity : NULL;
    bool is_verified = identity && usp_identity_is_known(identity);
    return listed->calls[0].function && listed->calls[0].line &&
           !(is_verified && found->symbols[0].line);
}

/* NULL when memory runs out. */
static const usp_named_place *place_of_listed(builder *b, const usp_listed_frame *listed) {
    usp_stacks *stacks = b->stacks;
    const usp_map_value *number = usp_map_find(&b->module_numbers, (uintptr_t)listed->module);
    const usp_loaded_module *loaded =
        number ? &stacks->snapshot->modules.items[number->number] : NULL;
    const usp_named_place *found = place_of(b, &listed->frame);
    usp_named_place *place = usp_arena_alloc(&stacks->arena, 1, sizeof *place);
    if (!found || !place)
        return NULL;
    *place = *found;
    if (loaded && loaded != found->loaded) {
        *place = (usp_named_place){.loaded = loaded, .load_address = loaded->address};
        stacks->modules[number->number].is_used = true;
    }
    if (prefers_listed_calls(listed, place)) {
        place->symbols = listed->calls;
        place->plain_symbols = NULL;
        place->symbol_count = listed->call_count;
    }
    return place;
}

/* Leaves the frames in the maker. */
static usp_status walk_thread(builder *b, size_t index, usp_walk *walk, usp_error *err) {
    usp_stack_maker *maker = b->maker;
    const usp_allocator *allocator = maker->context->allocator;
    size_t limit = (size_t)usp_min(maker->signature_depth ? maker->signature_depth : MAX_DEPTH,
                                   b->frames_left + FREE_FRAMES);
    for (size_t depth = USUAL_DEPTH;; depth *= DEPTH_GROWTH) {
        size_t capacity = (size_t)usp_min(depth, limit);
        if (!usp_vector_reserve(allocator, &maker->frames, capacity) ||
            (maker->keeps_registers && !usp_vector_reserve(allocator, &maker->registers, capacity)))
            return usp_fail_memory(err);
        *walk =
            (usp_walk){.size = sizeof *walk,
                       .frame_stride = sizeof(usp_frame),
                       .frames = maker->frames.items,
                       .frame_capacity = (uint32_t)capacity,
                       .frame_registers = maker->keeps_registers ? maker->registers.items : NULL};
        USP_TRY(usp_snapshot_walk_and_mix(b->stacks->snapshot, index, NULL, maker->walker, walk,
                                          &maker->mixer, err));
        if (walk->end != USP_END_DEPTH_LIMIT || capacity == limit)
            break;
    }
    b->frames_left -= usp_min(b->frames_left, walk->frame_count);
    return USP_OK;
}

static usp_status walk_and_explain(builder *b, size_t index, usp_walk *walk, usp_error *err) {
    usp_stacks *stacks = b->stacks;
    usp_explainer explainer;
    usp_explainer_init(&explainer, b->maker->walker, &stacks->arena);
    usp_status status = walk_thread(b, index, walk, err);
    if (status == USP_OK && explainer.steps.count) {
        const usp_explanation *copy = usp_arena_copy(&stacks->arena, explainer.steps.items,
                                                     explainer.steps.count * sizeof *copy);
        stacks->stacks[index].explanations = copy;
        explainer.is_out_of_memory |= !copy;
    }
    if (status == USP_OK && explainer.is_out_of_memory)
        status = usp_fail_memory(err);
    usp_explainer_deinit(&explainer, b->maker->walker);
    return status;
}

/* Dumps do not list generated code, but may hold it. */
static bool returns_to_code(const usp_walk *walk, const usp_frame *frame) {
    uint64_t address = usp_frame_lookup_address(frame);
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(walk->space, address, &offset);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    if (binary && binary->segments.count) {
        const usp_segment *segment = usp_binary_segment_at(binary, binary->link_base + offset);
        return segment && segment->is_executable;
    }
    return usp_address_space_mapping_at(walk->space, address) ||
           usp_follows_call(usp_arch_of(walk->registers->cpu), walk->memory,
                            frame->pc + ((frame->flags & USP_FRAME_THUMB) != 0));
}

static void add_doubts(const usp_walk *walk, usp_named_stack *stack) {
    bool is_guessed = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        usp_named_frame *named = &stack->frames[i];
        is_guessed |= named->frame.method == USP_METHOD_SCAN;
        if (!(named->frame.flags & USP_FRAME_EXACT) && !returns_to_code(walk, &named->frame))
            named->doubt = USP_DOUBT_NO_CODE;
        else if (is_guessed)
            named->doubt = USP_DOUBT_GUESS;
    }
}

static usp_status add_stack(builder *b, size_t index, usp_error *err) {
    const usp_saved_thread *thread = &b->stacks->snapshot->threads.items[index];
    usp_named_stack *stack = &b->stacks->stacks[index];
    *stack = (usp_named_stack){.thread = thread};
    bool is_wanted =
        !b->maker->signature_depth || index == usp_signature_thread(b->stacks->snapshot);
    if (!is_wanted || (thread->absence && thread->listed_count == 0))
        return USP_OK;
    usp_walk walk;
    USP_TRY((b->maker->explains ? walk_and_explain : walk_thread)(b, index, &walk, err));
    b->is_analysis_cut_short |= usp_allowance_is_spent(&b->maker->walker->analysis_allowance);
    stack->end = walk.end;
    stack->frame_count = walk.frame_count;
    stack->frames = usp_arena_alloc(&b->stacks->arena, walk.frame_count, sizeof *stack->frames);
    if (walk.frame_registers)
        stack->registers = usp_arena_copy(&b->stacks->arena, walk.frame_registers,
                                          walk.frame_count * sizeof *stack->registers);
    if (!stack->frames || (walk.frame_registers && !stack->registers))
        return usp_fail_memory(err);
    for (size_t i = 0; i < walk.frame_count; i++) {
        const usp_named_place *place = thread->listed_count ? place_of_listed(b, &thread->listed[i])
                                                            : place_of(b, &walk.frames[i]);
        if (!place)
            return usp_fail_memory(err);
        stack->frames[i] = (usp_named_frame){.frame = walk.frames[i], .place = place};
    }
    if (thread->listed_count == 0)
        add_doubts(&walk, stack);
    return usp_add_language_calls(stack, &b->maker->mixer, &b->maker->namer, &b->stacks->arena)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status report_on(usp_namer *namer, const usp_loaded_module *loaded,
                            usp_module_report *report, usp_error *err) {
    if (loaded->misfit) {
        report->problem = loaded->misfit;
        report->problems = (usp_problems){1, {{.error = loaded->misfit}}};
        report->is_unverified = true;
        return USP_OK;
    }
    usp_module *module = NULL;
    USP_TRY(usp_namer_consult(namer, loaded->module, &module, err));
    for (usp_role role = 0; role < USP_ROLE_COUNT && !report->has_debug_file; role++) {
        bool is_code = role == USP_ROLE_CODE;
        *(is_code ? &report->has_binary : &report->has_debug_file) = usp_module_file(module, role);
        const usp_search *search = usp_module_search(module, role);
        if (!search)
            continue;
        if (search->url)
            report->url = search->url;
        if (search->found)
            report->is_unverified |= !search->is_verified && !(is_code && loaded->is_own_file);
        else if (!report->problem && search->problem.status != USP_E_MISSING)
            report->problem = &search->problem;
    }
    if (report->has_binary && !report->problem)
        report->problem = usp_module_problem(module);
    report->problems = usp_module_list_problems(module);
    return USP_OK;
}

const usp_identity *usp_module_report_identity(const usp_loaded_module *loaded,
                                               const usp_module_report *report) {
    const usp_identity *recorded = &usp_module_spec_of(loaded->module)->identity;
    if (usp_identity_is_known(recorded) || !(report->has_binary || loaded->is_own_file))
        return recorded;
    const usp_binary *binary = usp_module_file(loaded->module, USP_ROLE_CODE);
    return binary ? &binary->identity : recorded;
}

static usp_status sign(usp_stacks *stacks, const usp_cause *cause, usp_error *err) {
    const usp_snapshot *snapshot = stacks->snapshot;
    bool knows_thread = snapshot->threads.count && !snapshot->facts.has_lost_exception;
    const usp_named_stack *stack =
        knows_thread ? &stacks->stacks[usp_signature_thread(snapshot)] : NULL;
    stacks->signature = usp_make_signature(snapshot, stack, cause, &stacks->arena, &stacks->blame);
    return stacks->signature ? USP_OK : usp_fail_memory(err);
}

static bool warn(usp_stacks *stacks, const char *text) {
    const char *copy = usp_arena_copy(&stacks->arena, text, strlen(text));
    return copy && usp_vector_push(stacks->arena.allocator, &stacks->warnings, copy);
}

/* False when memory runs out. */
static bool list_warnings(const builder *b) {
    usp_stacks *stacks = b->stacks;
    if (b->is_analysis_cut_short &&
        !warn(
            stacks,
            "needs more instruction analysis than one input may have, so later stacks do without"))
        return false;
    for (size_t i = 0; i < stacks->snapshot->modules.count; i++) {
        char text[USP_LANGUAGE_REMARK_SIZE];
        if (stacks->modules[i].is_used &&
            usp_explain_unread_language(stacks->snapshot->modules.items[i].module,
                                        USP_LANGUAGES_ARE_READ, text) &&
            !warn(stacks, text))
            return false;
    }
    return true;
}

static usp_status build(builder *b, usp_error *err) {
    usp_stacks *stacks = b->stacks;
    const usp_snapshot *snapshot = stacks->snapshot;
    const usp_allocator *allocator = stacks->arena.allocator;
    stacks->stacks = usp_alloc(allocator, snapshot->threads.count, sizeof *stacks->stacks);
    stacks->modules = usp_alloc(allocator, snapshot->modules.count, sizeof *stacks->modules);
    if (!stacks->stacks || !stacks->modules)
        return usp_fail_memory(err);
    for (size_t i = snapshot->modules.count; i-- > 0;) {
        usp_map_value *number =
            usp_map_insert(&b->module_numbers, (uintptr_t)snapshot->modules.items[i].module);
        if (!number)
            return usp_fail_memory(err);
        number->number = i;
    }

    /* The crashed thread comes first, so that the others cannot use up the allowance of frames. */
    size_t crashed = snapshot->crashed_thread;
    if (crashed < snapshot->threads.count)
        USP_TRY(add_stack(b, crashed, err));
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (i != crashed)
            USP_TRY(add_stack(b, i, err));

    for (size_t i = 0; i < snapshot->modules.count; i++)
        if (stacks->modules[i].is_used)
            USP_TRY(
                report_on(&b->maker->namer, &snapshot->modules.items[i], &stacks->modules[i], err));
    usp_cause cause;
    if (!list_warnings(b) ||
        !usp_find_cause(snapshot,
                        crashed < snapshot->threads.count ? &stacks->stacks[crashed] : NULL,
                        &stacks->arena, &cause))
        return usp_fail_memory(err);
    stacks->cause = cause.text;
    return sign(stacks, &cause, err);
}

static usp_status start_naming(usp_stack_maker *maker, const usp_snapshot *snapshot,
                               usp_error *err) {
    if (usp_place_names_suit(&maker->remembered, &maker->namer, snapshot))
        return USP_OK;
    /* The last snapshot's modules are let go only now, so those that this one shares stay open
     * however large they are. The context keeps the others within its budget. */
    usp_place_names_deinit(&maker->remembered);
    usp_namer_deinit(&maker->namer);
    USP_TRY(usp_namer_init(&maker->namer, maker->context, 0, err));
    return maker->signature_depth ? usp_place_names_start(&maker->remembered, snapshot, err)
                                  : USP_OK;
}

usp_status usp_stacks_init(usp_stacks *stacks, usp_stack_maker *maker, const usp_snapshot *snapshot,
                           usp_error *err) {
    *stacks = (usp_stacks){.snapshot = snapshot, .arena.allocator = maker->context->allocator};
    USP_TRY(start_naming(maker, snapshot, err));
    usp_walker_start_input(maker->walker);
    uint64_t input_size = snapshot->file ? snapshot->file->bytes.size : UINT64_MAX;
    builder b = {.maker = maker,
                 .stacks = stacks,
                 .places.allocator = maker->context->allocator,
                 .module_numbers.allocator = maker->context->allocator,
                 .frames_left = usp_min(input_size / SMALLEST_FRAME_SIZE, MAX_FRAMES)};
    usp_status status = build(&b, err);
    usp_map_deinit(&b.places);
    usp_map_deinit(&b.module_numbers);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", snapshot->name);
    return status;
}

void usp_stacks_deinit(usp_stacks *stacks) {
    usp_free(stacks->arena.allocator, stacks->stacks);
    usp_free(stacks->arena.allocator, stacks->modules);
    usp_vector_deinit(stacks->arena.allocator, &stacks->warnings);
    usp_arena_deinit(&stacks->arena);
}

const char *usp_named_stack_end_text(const usp_named_stack *stack) {
    return stack->thread->absence && stack->frame_count == 0 ? stack->thread->absence
                                                             : usp_end_name(stack->end);
}
