#include "snapshot/stacks.h"

#include "machine/instruction.h"
#include "module/context.h"

enum {
    USUAL_DEPTH = 256,
    MAX_DEPTH = 1 << 20,
    MAX_FRAMES = 1 << 22, /* of all threads */
    DEPTH_GROWTH = 16,
    /* Frames that need no stack: the innermost, and a caller in the link register. */
    FREE_FRAMES = 2,
    SMALLEST_FRAME_SIZE = 4,
    MAX_KEPT_MODULES = 1024,
};

typedef struct builder {
    usp_tracer *tracer;
    usp_stacks *stacks;
    usp_map sites;          /* by look-up address */
    usp_map module_numbers; /* by module */
    /* Threads that all claim the same stack must not make the result outgrow the input. */
    uint64_t frames_left;
} builder;

usp_status usp_tracer_init(usp_tracer *tracer, usp_context *context, usp_error *err) {
    const usp_allocator *allocator = context->allocator;
    *tracer = (usp_tracer){.allocator = allocator, .kept_modules.allocator = allocator};
    usp_walker_options options = {.size = sizeof options, .flags = USP_WALKER_SCAN};
    USP_TRY(usp_walker_create(context, &options, &tracer->walker, err));
    return usp_symbolizer_create(context, NULL, &tracer->symbolizer, err);
}

static void release_kept_modules(usp_tracer *tracer) {
    size_t position = 0;
    for (usp_map_value *kept; (kept = usp_map_next(&tracer->kept_modules, &position));)
        usp_module_release(kept->pointer);
    usp_map_deinit(&tracer->kept_modules);
    tracer->kept_modules = (usp_map){.allocator = tracer->allocator};
}

void usp_tracer_deinit(usp_tracer *tracer) {
    usp_walker_destroy(tracer->walker);
    usp_symbolizer_destroy(tracer->symbolizer);
    usp_vector_deinit(tracer->allocator, &tracer->frames);
    release_kept_modules(tracer);
}

/* This only saves time, so a failure is no error. */
static void keep_module(usp_tracer *tracer, usp_module *module) {
    usp_map_value *kept = usp_map_insert(&tracer->kept_modules, (uintptr_t)module);
    if (kept && !kept->pointer)
        kept->pointer = usp_module_retain(module);
}

static bool copy_text(usp_arena *arena, const char **text) {
    return !*text || (*text = usp_arena_copy(arena, *text, strlen(*text)));
}

static usp_site *create_site(builder *b, uint64_t address) {
    usp_stacks *stacks = b->stacks;
    uint64_t offset = 0;
    size_t count = 0;
    usp_module *module = usp_address_space_find(stacks->snapshot->space, address, &offset);
    const usp_map_value *number = usp_map_find(&b->module_numbers, (uintptr_t)module);
    if (number && usp_symbolizer_lookup(b->tracer->symbolizer, module, offset, &count, NULL))
        return NULL;
    usp_site *site = usp_arena_alloc(&stacks->arena, 1, sizeof *site + count * sizeof(usp_symbol));
    if (!site)
        return NULL;
    *site = (usp_site){.load_address = address - offset, .symbol_count = count};
    if (number) {
        site->loaded = &stacks->snapshot->modules.items[number->number];
        stacks->modules[number->number].is_used = true;
        stacks->modules[number->number].has_names |= count > 0;
    }
    for (size_t i = 0; i < count; i++) {
        usp_symbol *symbol = &site->symbols[i];
        *symbol = *usp_symbolizer_result(b->tracer->symbolizer, i);
        symbol->compile_unit = NULL;
        if (!copy_text(&stacks->arena, &symbol->function) ||
            !copy_text(&stacks->arena, &symbol->file))
            return NULL;
    }
    return site;
}

static const usp_site *site_at(builder *b, uint64_t address) {
    usp_map_value *known = usp_map_insert(&b->sites, address);
    if (known && !known->pointer)
        known->pointer = create_site(b, address);
    return known ? known->pointer : NULL;
}

/* Leaves the frames in the tracer. */
static usp_status walk_thread(builder *b, size_t index, usp_walk *walk, usp_error *err) {
    usp_tracer *tracer = b->tracer;
    size_t limit = (size_t)usp_min(MAX_DEPTH, b->frames_left + FREE_FRAMES);
    for (size_t depth = USUAL_DEPTH;; depth *= DEPTH_GROWTH) {
        size_t capacity = (size_t)usp_min(depth, limit);
        if (!usp_vector_reserve(tracer->allocator, &tracer->frames, capacity))
            return usp_fail_memory(err);
        *walk = (usp_walk){.size = sizeof *walk,
                           .frame_stride = sizeof(usp_frame),
                           .frames = tracer->frames.items,
                           .frame_capacity = (uint32_t)capacity};
        USP_TRY(usp_snapshot_walk(b->stacks->snapshot, index, tracer->walker, walk, err));
        if (walk->end != USP_END_DEPTH_LIMIT || capacity == limit)
            break;
    }
    b->frames_left -= usp_min(b->frames_left, walk->frame_count);
    return USP_OK;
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

static void add_doubts(const usp_walk *walk, usp_stack *stack) {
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

static usp_status trace_thread(builder *b, size_t index, usp_error *err) {
    const usp_saved_thread *thread = &b->stacks->snapshot->threads.items[index];
    usp_stack *stack = &b->stacks->stacks[index];
    *stack = (usp_stack){.thread = thread};
    if (thread->absence && thread->listed_count == 0)
        return USP_OK;
    usp_walk walk;
    USP_TRY(walk_thread(b, index, &walk, err));
    stack->end = walk.end;
    stack->frame_count = walk.frame_count;
    stack->frames = usp_arena_alloc(&b->stacks->arena, walk.frame_count, sizeof *stack->frames);
    if (!stack->frames)
        return usp_fail_memory(err);
    for (size_t i = 0; i < walk.frame_count; i++) {
        const usp_site *site = site_at(b, usp_frame_lookup_address(&walk.frames[i]));
        if (!site)
            return usp_fail_memory(err);
        stack->frames[i] = (usp_named_frame){.frame = walk.frames[i], .site = site};
    }
    add_doubts(&walk, stack);
    return USP_OK;
}

static void report_on(const usp_loaded_module *loaded, usp_module_report *report) {
    usp_module *module = loaded->module;
    for (usp_role role = 0; role < USP_ROLE_COUNT && !report->has_debug_file; role++) {
        bool is_code = role == USP_ROLE_CODE;
        *(is_code ? &report->has_binary : &report->has_debug_file) = usp_module_file(module, role);
        const usp_search *search = usp_module_search(module, role);
        if (!search)
            continue;
        if (search->found)
            report->is_unverified |= !search->is_verified && !(is_code && loaded->is_own_file);
        else if (!report->problem && search->problem.status != USP_E_MISSING)
            report->problem = &search->problem;
    }
    if (report->has_binary && !report->problem)
        report->problem = usp_module_problem(module);
}

const usp_identity *usp_module_report_identity(const usp_loaded_module *loaded,
                                               const usp_module_report *report) {
    const usp_identity *recorded = &usp_module_spec_of(loaded->module)->identity;
    if (recorded->has_guid || recorded->image_size || !(report->has_binary || loaded->is_own_file))
        return recorded;
    const usp_binary *binary = usp_module_file(loaded->module, USP_ROLE_CODE);
    return binary ? &binary->identity : recorded;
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

    /* First, so that the others cannot use up its frames. */
    size_t crashed = snapshot->crashed_thread;
    if (crashed < snapshot->threads.count)
        USP_TRY(trace_thread(b, crashed, err));
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (i != crashed)
            USP_TRY(trace_thread(b, i, err));

    if (b->tracer->kept_modules.count > MAX_KEPT_MODULES)
        release_kept_modules(b->tracer);
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        if (stacks->modules[i].is_used) {
            report_on(&snapshot->modules.items[i], &stacks->modules[i]);
            keep_module(b->tracer, snapshot->modules.items[i].module);
        }
    }
    return USP_OK;
}

usp_status usp_stacks_init(usp_stacks *stacks, usp_tracer *tracer, const usp_snapshot *snapshot,
                           usp_error *err) {
    *stacks = (usp_stacks){.snapshot = snapshot, .arena.allocator = tracer->allocator};
    uint64_t input_size = snapshot->file ? snapshot->file->bytes.size : UINT64_MAX;
    builder b = {.tracer = tracer,
                 .stacks = stacks,
                 .sites.allocator = tracer->allocator,
                 .module_numbers.allocator = tracer->allocator,
                 .frames_left = usp_min(input_size / SMALLEST_FRAME_SIZE, MAX_FRAMES)};
    usp_status status = build(&b, err);
    usp_map_deinit(&b.sites);
    usp_map_deinit(&b.module_numbers);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", snapshot->name);
    return status;
}

void usp_stacks_deinit(usp_stacks *stacks) {
    usp_free(stacks->arena.allocator, stacks->stacks);
    usp_free(stacks->arena.allocator, stacks->modules);
    usp_arena_deinit(&stacks->arena);
}

const char *usp_stack_end_text(const usp_stack *stack) {
    return stack->thread->absence && stack->frame_count == 0 ? stack->thread->absence
                                                             : usp_end_name(stack->end);
}
