#include "runtime/python/placing.h"

#include "runtime/runtime.h"

enum { LONGEST_PROLOGUE = 1024 };

/* The work on one thread. */
typedef struct placing {
    usp_python_target target;
    usp_python_native_stack native;
    const usp_python_native_code *code;
    usp_python_placer *placer;
    size_t first_number; /* in the language stack, of the frames that are pushed here */
} placing;

static uint64_t offset_of_frame(const placing *p, size_t index) {
    return usp_frame_lookup_address(&p->native.walk->frames[index]) -
           p->native.instance->load_address;
}

static void list_loops(placing *p) {
    usp_language_stack *stack = p->target.stack;
    p->placer->loops.count = 0;
    for (uint32_t i = 0; i < p->native.walk->frame_count; i++)
        if (usp_python_is_in_loop(p->code, offset_of_frame(p, i)))
            stack->is_out_of_memory |= !usp_vector_push(stack->allocator, &p->placer->loops, i);
    p->native.loops = p->placer->loops.items;
    p->native.loop_count = p->placer->loops.count;
}

static size_t find_first_leap(const usp_walk *walk) {
    size_t index = 1;
    while (index < walk->frame_count && !usp_python_is_leap(&walk->frames[index]))
        index++;
    return index;
}

/* Whether the walk has every frame of the thread's. */
static bool is_walk_whole(const placing *p) {
    return p->native.walk->end == USP_END_ROOT &&
           p->native.first_leap == p->native.walk->frame_count;
}

static bool has_anchors(const placing *p) {
    return p->target.layout->run_form != USP_PY_FRAME_FOR_EACH_RUN;
}

static bool may_run_python(const placing *p) {
    if (p->native.loop_count > 0 || !is_walk_whole(p))
        return true;
    for (size_t i = 0; has_anchors(p) && i < p->native.walk->frame_count; i++)
        if (usp_python_is_in_runtime(&p->native, i))
            return true;
    return false;
}

/* A starting loop links its _PyCFrame before it fills that in. */
static bool is_starting(const placing *p, const usp_python_run *run) {
    return offset_of_frame(p, 0) - p->code->loop.start < LONGEST_PROLOGUE &&
           usp_python_find_holder(&p->native, run->anchor, 0) == 0;
}

/* A run whose frames do not lead where they should was caught while it changed, so none of them is
 * trusted. */
static void push_runs(placing *p, uint64_t thread_state) {
    usp_language_stack *stack = p->target.stack;
    usp_python_chain chain = usp_python_start_chain(&p->target, thread_state);
    for (usp_python_placed_run placed = {0};
         usp_python_push_run(&p->target, &chain, &placed.run);) {
        if (placed.run.end == USP_END_BAD_RULE) {
            stack->numbers.count = placed.run.first;
            placed.run.count = 0;
            placed.run.end = is_starting(p, &placed.run) ? USP_END_ROOT : USP_END_BAD_RULE;
        }
        if (placed.run.count > 0 || placed.run.end != USP_END_ROOT)
            stack->is_out_of_memory |= !usp_vector_push(stack->allocator, &p->placer->runs, placed);
    }
}

/* A run that has lost its anchor leaves only a gap, which goes with the run before it. */
static void place_by_anchors(placing *p) {
    size_t index = 0;
    for (size_t i = 0; i < p->placer->runs.count; i++) {
        usp_python_placed_run *placed = &p->placer->runs.items[i];
        if (placed->run.anchor)
            index = usp_python_find_holder(&p->native, placed->run.anchor, index);
        else if (i == 0)
            index = p->native.loop_count ? p->native.loops[0] : p->native.walk->frame_count;
        placed->index = index;
    }
}

/* Without anchors, loops and frames are paired in order. The innermost loop may have yet to link
 * its frame. Frames are left over where the walk has missed their loops, or else because throwing
 * into a generator links frames that no loop runs. Loops are left over at the root of a
 * greenlet. */
static void place_by_counting(placing *p) {
    const uint32_t *loops = p->native.loops;
    size_t loop_count = p->native.loop_count;
    size_t run_count = p->placer->runs.count;
    usp_python_placed_run *runs = p->placer->runs.items;
    if (is_walk_whole(p) && loop_count == run_count + 1 && loops[0] <= 1) {
        loops++;
        loop_count--;
    }
    size_t surplus = run_count > loop_count ? run_count - loop_count : 0;
    size_t surplus_index = is_walk_whole(p) && loop_count ? loops[0] : p->native.first_leap;
    for (size_t i = 0, loop = 0; i < run_count; i++) {
        bool is_surplus = surplus > 0 && (loop == loop_count || loops[loop] >= surplus_index);
        runs[i].index = is_surplus ? surplus_index : loops[loop++];
        surplus -= is_surplus;
    }
}

/* Reads and places the runs of `states`, in place of any that have been read before. */
static void read_runs(placing *p, const usp_python_state *states, size_t count) {
    p->target.stack->numbers.count = p->first_number;
    p->placer->runs.count = 0;
    for (size_t i = 0; i < count; i++)
        push_runs(p, states[i].address);
    if (has_anchors(p))
        place_by_anchors(p);
    else
        place_by_counting(p);
}

static bool serve_all_loops(const placing *p) {
    return p->placer->runs.count > 0 && p->placer->runs.count >= p->native.loop_count;
}

/* False if some thread state could not be read. */
static bool find_runs(placing *p) {
    uint64_t id = p->native.thread->id;
    usp_python_known_thread *known = &p->placer->threads[id % USP_PYTHON_KNOWN_THREADS];
    if (!p->target.copy && known->id == id && known->state.address &&
        usp_python_confirm_state(&p->target, &p->native, &known->state)) {
        read_runs(p, &known->state, 1);
        if (serve_all_loops(p) && !p->target.reader.has_failed)
            return true;
    }
    p->target.reader.has_failed = false;
    usp_python_states states = usp_python_find_states(&p->target, &p->native);
    bool has_read_all = !p->target.reader.has_failed;
    read_runs(p, states.items, states.count);
    if (states.count == 0)
        return has_read_all;

    /* Up to 3.10 a subinterpreter's state names the thread that made it, whichever runs it. */
    const usp_python_state *outermost = &states.items[states.count - 1];
    if (!has_anchors(p) && states.count > 1 && is_walk_whole(p) &&
        p->placer->runs.count > p->native.loop_count)
        read_runs(p, outermost, 1);
    *known = (usp_python_known_thread){id, *outermost};
    return has_read_all;
}

/* Several runs are added to one meaning where the walk has missed their loops. */
static void add_run(usp_frame_meaning *meaning, const usp_python_run *run) {
    if (meaning->count == 0)
        meaning->first = run->first;
    if (!meaning->has_gap && meaning->first + meaning->count == run->first)
        meaning->count += run->count;
    else
        meaning->has_gap = true;
    meaning->has_gap |= run->end != USP_END_ROOT;
    meaning->code = USP_CODE_INTERPRETER;
}

static bool is_interpreters(const placing *p, size_t index) {
    return usp_python_is_in_runtime(&p->native, index) &&
           usp_python_is_interpreters_code(p->code, offset_of_frame(p, index));
}

static bool is_extensions(const placing *p, size_t index) {
    const usp_mapping *mapping = usp_address_space_mapping_at(
        p->native.instance->space, usp_frame_lookup_address(&p->native.walk->frames[index]));
    return mapping && mapping->module && usp_python_is_extension(mapping->module);
}

/* What the interpreter does for the innermost Python frame is that frame's work, and is shown. Its
 * frames on the way into an extension are hidden, so that an extension's function has one caller in
 * a profile, whether or not it is calling back. */
static size_t find_innermost_hidden(const placing *p, size_t innermost_run) {
    size_t index = innermost_run;
    while (index > 0 && is_interpreters(p, index - 1))
        index--;
    return index > 0 && is_extensions(p, index - 1) ? index : innermost_run;
}

static void hide_plumbing(const placing *p, usp_frame_meaning *meanings) {
    const usp_python_placed_run *runs = p->placer->runs.items;
    size_t end = runs[p->placer->runs.count - 1].index;
    for (size_t i = 0; i < p->native.loop_count; i++) {
        meanings[p->native.loops[i]].code = USP_CODE_INTERPRETER;
        end = (size_t)usp_max(end, p->native.loops[i]);
    }
    for (size_t i = find_innermost_hidden(p, runs[0].index); i < end; i++)
        if (is_interpreters(p, i))
            meanings[i].code = USP_CODE_INTERPRETER;
}

/* A loop has no frames while it starts or ends, and then it calls nothing. */
static void explain_idle_loops(const placing *p, bool has_read_all, usp_frame_meaning *meanings) {
    if (p->native.loop_count == 0)
        return;
    size_t outermost = p->native.loops[p->native.loop_count - 1];
    if (outermost == 0 && has_read_all)
        meanings[outermost].code = USP_CODE_INTERPRETER;
    else
        meanings[outermost].has_gap = true;
}

usp_python_target usp_python_target_of(const usp_runtime_instance *instance,
                                       const usp_runtime_thread *thread) {
    const usp_python_build *build = instance->runtime->details;
    usp_python_placer *placer = instance->state;
    const usp_memory *memory = thread->copy ? &thread->copy->copied_or_later : instance->memory;
    return (usp_python_target){.reader = {memory, build->layout.word_size, false},
                               .layout = &build->layout,
                               .runtime = instance->load_address + build->runtime_offset,
                               .stack = instance->stack,
                               .cache = &placer->cache,
                               .copy = thread->copy,
                               .later = instance->memory};
}

void usp_python_place_frames(usp_runtime_instance *instance, const usp_runtime_thread *thread,
                             const usp_walk *walk, usp_frame_meaning *meanings) {
    const usp_python_build *build = instance->runtime->details;
    usp_python_placer *placer = instance->state;
    placing p = {.target = usp_python_target_of(instance, thread),
                 .native = {.instance = instance,
                            .thread = thread,
                            .walk = walk,
                            .first_leap = find_first_leap(walk)},
                 .code = &build->code,
                 .placer = placer,
                 .first_number = instance->stack->numbers.count};
    list_loops(&p);
    if (walk->frame_count == 0 || !may_run_python(&p))
        return;
    bool has_read_all = find_runs(&p);
    for (size_t i = 0; i < placer->runs.count; i++)
        add_run(&meanings[placer->runs.items[i].index], &placer->runs.items[i].run);
    if (placer->runs.count > 0)
        hide_plumbing(&p, meanings);
    else
        explain_idle_loops(&p, has_read_all, meanings);
}

void usp_python_forget(usp_runtime_instance *instance) {
    usp_python_placer *placer = instance->state;
    usp_vector_deinit(instance->stack->allocator, &placer->loops);
    usp_vector_deinit(instance->stack->allocator, &placer->runs);
}
