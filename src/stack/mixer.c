#include "stack/mixer.h"

#include "unwind/space_rules.h"
#include "unwind/walker.h"

/* For its two innermost frames, a runtime may read the thread's registers, and not only the
 * frame's. */
enum { FRAMES_THAT_DEPEND_ON_THE_THREAD = 2 };

typedef struct mixed_environment {
    usp_step_environment base; /* first, so that a pointer to it leads to the rest */
    usp_mixer *mixer;
    usp_runtime_thread thread;
    usp_walk_comparison comparison;
    bool has_met_last_walk;
} mixed_environment;

void usp_mixer_deinit(usp_mixer *mixer) {
    usp_vector_deinit(mixer->allocator, &mixer->meanings);
    usp_vector_deinit(mixer->allocator, &mixer->numbers);
    usp_vector_deinit(mixer->allocator, &mixer->state_hashes);
    usp_vector_deinit(mixer->allocator, &mixer->entries);
}

/* Takes the languages' lock, and readies their instances for this walk. */
static usp_runtime_thread enter(usp_mixer *mixer, const usp_walk *walk) {
    usp_languages *languages = mixer->thread.languages;
    usp_mutex_lock(&languages->lock);
    usp_language_stack_clear(&languages->stack);
    for (size_t i = 0; i < languages->instance_count; i++) {
        languages->instances[i].arch = usp_arch_of(walk->registers->cpu);
        languages->instances[i].space = walk->space;
        languages->instances[i].memory = mixer->thread.process_memory;
    }
    return (usp_runtime_thread){mixer->thread.id, walk->registers, walk->memory,
                                mixer->thread.is_at_rest, mixer->thread.copy};
}

/* Keeps the frames that were pushed, and lets go of the lock. */
static bool leave(usp_mixer *mixer) {
    usp_language_stack *stack = &mixer->thread.languages->stack;
    mixer->numbers.count = 0;
    bool has_memory =
        !stack->is_out_of_memory && usp_vector_append(mixer->allocator, &mixer->numbers,
                                                      stack->numbers.items, stack->numbers.count);
    usp_mutex_unlock(&mixer->thread.languages->lock);
    return has_memory;
}

/* The instance whose frames are pushed next, or NULL if its runtime has been unloaded. */
static usp_runtime_instance *turn_to(usp_languages *languages, size_t index) {
    languages->stack.instance = (uint8_t)index;
    return languages->loaded >> index & 1 ? &languages->instances[index] : NULL;
}

/* Asks each runtime in turn, and stops at the first that steps, ends the walk or knows the code. */
static usp_language_outcome ask_runtimes(usp_languages *languages, usp_language_step *step) {
    for (size_t i = 0; i < languages->instance_count; i++) {
        usp_runtime_instance *instance = turn_to(languages, i);
        if (!instance || !usp_instance_language(instance)->step)
            continue;
        usp_language_outcome outcome = usp_instance_language(instance)->step(instance, step);
        if (outcome != USP_LANGUAGE_PASSES ||
            (step->code != USP_CODE_NATIVE && !step->is_last_resort))
            return outcome;
    }
    return USP_LANGUAGE_PASSES;
}

/* A runtime reads untrusted memory, so its answer must still lead up the stack. */
static usp_step_outcome adopt_caller(const usp_walk_target *target, const usp_frame_state *callee,
                                     const usp_language_step *answer, usp_step *step) {
    const usp_arch *arch = target->arch;
    step->caller = (usp_frame_state){.method = answer->method,
                                     .is_assumed = callee->is_assumed,
                                     .descent_count = callee->descent_count,
                                     .registers = answer->caller};
    step->caller.registers.values[arch->pc] &= target->pc_mask;
    uint64_t sp = answer->caller.values[arch->sp];
    uint64_t callee_sp = callee->registers.values[arch->sp];
    step->end = USP_END_BAD_RULE;
    bool is_possible = usp_registers_has(&answer->caller, arch->pc) &&
                       usp_registers_has(&answer->caller, arch->sp) &&
                       (sp > callee_sp || (sp == callee_sp && callee->is_exact));
    return is_possible ? USP_STEP_TAKEN : USP_STEP_ENDED;
}

static usp_step_outcome step_by_any_means(const usp_walk_target *target,
                                          const usp_rule_lookup *lookup,
                                          const usp_frame_state *callee, usp_language_step *answer,
                                          usp_step *step) {
    const mixed_environment *environment = (const mixed_environment *)target->environment;
    usp_languages *languages = environment->mixer->thread.languages;
    usp_language_outcome outcome = ask_runtimes(languages, answer);
    if (outcome == USP_LANGUAGE_PASSES) {
        usp_step_outcome usual = usp_step_take(target, lookup, callee, false, step);
        if (usual == USP_STEP_TAKEN || step->end == USP_END_ROOT)
            return usual;
        answer->is_last_resort = true;
        outcome = ask_runtimes(languages, answer);
        if (outcome == USP_LANGUAGE_PASSES)
            return usual;
    }
    step->callee_is_signal_frame = false;
    step->end = answer->end;
    usp_step_outcome taken =
        outcome == USP_LANGUAGE_STEPS ? adopt_caller(target, callee, answer, step) : USP_STEP_ENDED;
    bool is_refused = taken != USP_STEP_TAKEN && step->end != USP_END_ROOT;
    usp_note_attempt(target->attempts, answer->method, "the runtime's own tables",
                     is_refused ? "they do not lead to a caller" : NULL);
    return taken;
}

static void note_frame(usp_mixer *mixer, uint64_t state_hash, usp_frame_meaning meaning) {
    mixer->thread.languages->stack.is_out_of_memory |=
        !usp_vector_push(mixer->allocator, &mixer->meanings, meaning) ||
        !usp_vector_push(mixer->allocator, &mixer->state_hashes, state_hash);
}

static usp_step_outcome take_step(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                  const usp_frame_state *callee, size_t index, usp_step *step) {
    mixed_environment *environment = (mixed_environment *)target->environment;
    usp_mixer *mixer = environment->mixer;
    uint64_t state_hash = usp_hash_frame_state(callee);
    if (index >= FRAMES_THAT_DEPEND_ON_THE_THREAD &&
        usp_walk_comparison_meets(&environment->comparison,
                                  callee->registers.values[target->arch->sp], state_hash)) {
        environment->has_met_last_walk = true;
        *step = (usp_step){.end = USP_END_ROOT};
        return USP_STEP_ENDED;
    }
    usp_language_stack *stack = &mixer->thread.languages->stack;
    usp_language_step answer = {.thread = &environment->thread,
                                .index = index,
                                .registers = &callee->registers,
                                .is_exact = callee->is_exact,
                                .caller.cpu = callee->registers.cpu,
                                .method = USP_METHOD_TABLE,
                                .end = USP_END_NO_RULE};
    uint32_t first = (uint32_t)stack->numbers.count;
    usp_step_outcome outcome = step_by_any_means(target, lookup, callee, &answer, step);
    note_frame(mixer, state_hash,
               (usp_frame_meaning){answer.code, first, (uint32_t)stack->numbers.count - first,
                                   answer.has_gap});
    return outcome;
}

/* The walk has ended at a frame that the last walk had too. Adds that frame's meaning, and its
 * callers. */
static void go_on_as_last_walk(usp_mixer *mixer, const usp_walk_comparison *comparison,
                               usp_walk *walk) {
    const usp_last_walk *last = comparison->last;
    usp_language_stack *stack = &mixer->thread.languages->stack;
    size_t index = comparison->index;
    for (walk->frame_count--; index < last->frames.count; index++) {
        usp_stepped_frame stepped = last->frames.items[index];
        usp_frame_meaning *meaning = &stepped.meaning;
        if (walk->frame_count == walk->frame_capacity ||
            stack->numbers.count + meaning->count > USP_MAX_LANGUAGE_DEPTH) {
            walk->end = USP_END_DEPTH_LIMIT;
            return;
        }
        uint32_t first = (uint32_t)stack->numbers.count;
        stack->is_out_of_memory |=
            !usp_vector_append(stack->allocator, &stack->numbers,
                               last->numbers.items + meaning->first, meaning->count);
        meaning->first = first;
        note_frame(mixer, stepped.state_hash, *meaning);
        usp_walk_store_frame(walk, walk->frame_count++, stepped.frame);
    }
}

static bool walk_with_steps(usp_mixer *mixer, usp_walker *walker, usp_walk *walk) {
    const usp_mixed_thread *thread = &mixer->thread;
    mixed_environment environment = {usp_space_environment, mixer, .thread = enter(mixer, walk)};
    environment.base.take_step = take_step;
    usp_last_walk *last =
        thread->is_at_rest ? NULL : usp_languages_last_walk(thread->languages, thread->id);
    environment.comparison = usp_last_walk_compare(last, thread->id, thread->time, walk);
    usp_walker_run_in(walker, &environment.base, walk);
    if (environment.has_met_last_walk)
        go_on_as_last_walk(mixer, &environment.comparison, walk);
    const usp_language_stack *stack = &thread->languages->stack;
    if (last && !stack->is_out_of_memory)
        usp_last_walk_keep(last, thread->id, thread->time, walk, mixer->state_hashes.items,
                           mixer->meanings.items, stack);
    return leave(mixer);
}

bool usp_mixer_walk(usp_mixer *mixer, const usp_mixed_thread *thread, usp_walker *walker,
                    usp_walk *walk) {
    usp_language_needs needs = {0};
    if (thread->languages)
        needs = usp_languages_survey(thread->languages, walk->space);
    mixer->is_mixing = needs.is_any_loaded;
    mixer->thread = *thread;
    mixer->meanings.count = mixer->numbers.count = mixer->state_hashes.count = 0;
    bool takes_steps = walker && (needs.needs_steps || thread->is_stepped);
    return !takes_steps || walk_with_steps(mixer, walker, walk);
}

/* Frames that a walk has gained after its steps are bare addresses, of which no runtime can make
 * anything. They are likely to be a language's if their callees are, or if they are in no file. */
static void mark_gained_frames(usp_mixer *mixer, const usp_walk *walk) {
    size_t stepped = mixer->meanings.count;
    for (size_t i = stepped; stepped > 0 && i < walk->frame_count; i++)
        if (mixer->numbers.count > 0 ||
            !usp_address_space_find(walk->space, usp_walk_frame_at(walk, i)->pc, NULL))
            mixer->meanings.items[stepped - 1].has_gap = true;
}

bool usp_mixer_place(usp_mixer *mixer, const usp_walk *walk) {
    if (!mixer->is_mixing)
        return true;
    mark_gained_frames(mixer, walk);
    mixer->meanings.count = (size_t)usp_min(mixer->meanings.count, walk->frame_count);
    while (mixer->meanings.count <= walk->frame_count)
        if (!usp_vector_push(mixer->allocator, &mixer->meanings, (usp_frame_meaning){0}))
            return false;

    usp_languages *languages = mixer->thread.languages;
    usp_language_stack *stack = &languages->stack;
    usp_runtime_thread thread = enter(mixer, walk);
    /* Another thread may have used the stack since the walk, whose ranges must stay valid. */
    stack->is_out_of_memory |= !usp_vector_append(stack->allocator, &stack->numbers,
                                                  mixer->numbers.items, mixer->numbers.count);
    for (size_t i = 0; i < languages->instance_count; i++) {
        usp_runtime_instance *instance = turn_to(languages, i);
        const usp_language *language = instance ? usp_instance_language(instance) : NULL;
        if (language && language->place_frames &&
            (thread.is_at_rest || thread.copy || !language->needs_thread_at_rest))
            language->place_frames(instance, &thread, walk, mixer->meanings.items);
    }
    return leave(mixer);
}

bool usp_mixer_has_gap(const usp_mixer *mixer) {
    for (size_t i = 0; mixer->is_mixing && i < mixer->meanings.count; i++)
        if (mixer->meanings.items[i].has_gap)
            return true;
    return false;
}

usp_entry usp_mixer_entry(const usp_mixer *mixer, const usp_frame_meaning *meaning, size_t index) {
    return (usp_entry){.owner.languages = mixer->thread.languages,
                       .place = mixer->numbers.items[meaning->first + index],
                       .kind = USP_OWNER_LANGUAGE,
                       .method = USP_METHOD_TABLE};
}

bool usp_mixer_read_alone(usp_mixer *mixer, const usp_mixed_thread *thread, const usp_walk *walk,
                          bool *is_whole) {
    mixer->thread = *thread;
    mixer->entries.count = 0;
    *is_whole = true;
    usp_runtime_thread running = enter(mixer, walk);
    for (size_t i = 0; i < thread->languages->instance_count; i++) {
        usp_runtime_instance *instance = turn_to(thread->languages, i);
        if (instance && usp_instance_language(instance)->read_alone)
            *is_whole &= usp_instance_language(instance)->read_alone(instance, &running);
    }
    bool has_memory = leave(mixer);
    for (size_t i = mixer->numbers.count; has_memory && i-- > 0;)
        has_memory = usp_vector_push(mixer->allocator, &mixer->entries,
                                     usp_mixer_entry(mixer, &(usp_frame_meaning){0}, i));
    return has_memory;
}

static bool has_language_frames(const usp_frame_meaning *meaning) {
    return meaning->count > 0 && meaning->code != USP_CODE_STUB;
}

bool usp_mixer_shows_native_frames(const usp_mixer *mixer) {
    if (!mixer->is_mixing || mixer->thread.languages->choice != USP_FRAMES_LANGUAGE)
        return true;
    for (size_t i = 0; i < mixer->meanings.count; i++)
        if (has_language_frames(&mixer->meanings.items[i]))
            return false;
    return true;
}

/* `native` is the frame's own entry, or NULL for the callers beyond the walk. */
static bool add_entries(usp_mixer *mixer, const usp_frame_meaning *meaning, const usp_entry *native,
                        bool with_native_frames) {
    if (meaning->has_gap && !usp_vector_push(mixer->allocator, &mixer->entries,
                                             usp_entry_of_gap(USP_END_LANGUAGE_FRAME)))
        return false;
    if (!with_native_frames && !has_language_frames(meaning))
        return true;
    if (meaning->count == 0)
        return !native || meaning->code == USP_CODE_INTERPRETER ||
               usp_vector_push(mixer->allocator, &mixer->entries, *native);
    for (size_t i = meaning->count; i-- > 0;) {
        usp_entry entry = usp_mixer_entry(mixer, meaning, i);
        entry.method = native ? native->method : entry.method;
        if (!usp_vector_push(mixer->allocator, &mixer->entries, entry))
            return false;
    }
    return true;
}

bool usp_mixer_start_stack(usp_mixer *mixer, usp_stack_builder *builder, usp_jit *jit,
                           const usp_walk *walk) {
    if (!usp_mixer_place(mixer, walk) ||
        !usp_stack_builder_start(builder, walk->space, jit, walk->frames, walk->frame_count))
        return false;
    if (!mixer->is_mixing)
        return true;
    size_t frame_count = builder->entries.count;
    bool with_native_frames = usp_mixer_shows_native_frames(mixer);
    mixer->entries.count = 0;
    for (size_t depth = 0; depth <= frame_count; depth++)
        if (!add_entries(mixer, &mixer->meanings.items[frame_count - depth],
                         depth ? &builder->entries.items[depth - 1] : NULL, with_native_frames))
            return false;
    return usp_stack_builder_replace(builder, mixer->entries.items, mixer->entries.count);
}
