#include "profile/sample_walker.h"

#include "module/code_mode.h"
#include "module/context.h"
#include "runtime/table.h"
#include "stack/jit_walk.h"
#include "unwind/space_rules.h"
#include "unwind/walker.h"

enum {
    /* More than a 64 KiB stack copy can hold. It is not a power of two, which would make the walks'
     * arrays compete for the same cache lines. */
    MAX_FRAMES = 8200,
    CHAIN_ENTRY_SIZE = 8,
    OPEN_CALL_SIZE = 24,
    FRAMES_THAT_MUST_AGREE = 2,
};

/* perf does not record the Thumb state, so the module's file must tell. Without a file, the
 * caller's state is the best guess for a pc that is aligned to 4 bytes. */
static void complete_registers(usp_thread_state *state) {
    const usp_arch *arch = usp_arch_of(state->registers.cpu);
    if (!arch->thumb_bit)
        return;
    uint64_t *pc = &state->registers.values[arch->pc];
    bool is_thumb = usp_registers_has(&state->registers, arch->link) &&
                    (state->registers.values[arch->link] & 1);
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(state->space, *pc, &offset);
    usp_arm_mode mode = module ? usp_module_code_mode(module, offset) : USP_ARM_MODE_UNKNOWN;
    if (mode != USP_ARM_MODE_UNKNOWN)
        is_thumb = mode == USP_ARM_MODE_THUMB;
    *pc |= is_thumb || *pc % 4 != 0;
}

static bool has_stack_copy(const usp_thread_state *state) {
    return state->has_registers && (state->memory.window_size > 0 || state->memory.read);
}

static bool needs_realignment(const usp_thread_state *state) {
    return state->is_precise && has_stack_copy(state);
}

static bool may_mix(const usp_thread_state *state) {
    return state->mixed.languages && has_stack_copy(state) && !needs_realignment(state);
}

static bool is_walked_in_batch(const usp_thread_state *state) {
    return state->has_registers && !(may_mix(state) && state->mixed.is_stepped);
}

static size_t chain_length(const usp_thread_state *state) {
    return state->user_chain.size / CHAIN_ENTRY_SIZE;
}

/* A chain's first address is the pc, and the others are return addresses. */
static usp_frame chain_frame(const usp_thread_state *state, const usp_arch *arch, size_t index) {
    uint64_t pc = usp_load_le64(state->user_chain.data + index * CHAIN_ENTRY_SIZE);
    if (arch && arch->has_pointer_auth)
        pc &= ~usp_address_space_pointer_auth_mask(state->space);
    bool is_exact = index == 0 || state->chains_point_at_calls;
    return (usp_frame){.pc = arch ? pc & ~(uint64_t)arch->thumb_bit : pc,
                       .method = index == 0 ? USP_METHOD_REGISTERS : USP_METHOD_FRAME_POINTER,
                       .flags = is_exact ? USP_FRAME_EXACT : 0};
}

/* The kernel checks nothing, so the chain turns to garbage where the frame pointers end. */
static void append_chain(const usp_thread_state *state, const usp_arch *arch, size_t from,
                         usp_walk *walk) {
    const usp_address_space *space = state->space;
    bool knows_code = !usp_address_space_is_empty(space);
    for (size_t i = from; i < chain_length(state) && walk->frame_count < walk->frame_capacity;
         i++) {
        usp_frame frame = chain_frame(state, arch, i);
        if (i > 0 && knows_code &&
            !usp_address_space_mapping_at(space, usp_frame_lookup_address(&frame)))
            break;
        walk->frames[walk->frame_count++] = frame;
    }
}

/* The open calls do not include the place that the thread has reached since the last of them. */
static void append_open_calls(const usp_thread_state *state, usp_walk *walk) {
    if (!state->is_in_kernel || chain_length(state) > 0) {
        uint64_t pc = state->is_in_kernel ? usp_load_le64(state->user_chain.data) : state->pc;
        walk->frames[walk->frame_count++] = (usp_frame){.pc = pc, .flags = USP_FRAME_EXACT};
    }
    for (size_t at = 0; at < state->open_calls.size && walk->frame_count < walk->frame_capacity;
         at += OPEN_CALL_SIZE) {
        uint64_t call = usp_load_le64(state->open_calls.data + at);
        bool is_kernel_call = call > INT64_MAX;
        bool is_sampled_call = at == 0 && state->is_precise && call == state->pc;
        if (is_kernel_call || is_sampled_call)
            continue;
        if (!usp_address_space_is_empty(state->space) &&
            !usp_address_space_mapping_at(state->space, call))
            break;
        walk->frames[walk->frame_count++] =
            (usp_frame){.pc = call, .method = USP_METHOD_TABLE, .flags = USP_FRAME_EXACT};
    }
}

/* The rule of the walk's last frame; false if it has none. */
static bool find_last_rule(usp_allowance *analysis, const usp_thread_state *state,
                           const usp_arch *arch, const usp_walk *walk, usp_rule_lookup *lookup) {
    const usp_frame *last = &walk->frames[walk->frame_count - 1];
    usp_walk_target target = {.arch = arch, .space = state->space, .analysis_allowance = analysis};
    usp_space_look_up_rule(&target, last->pc, last->flags & USP_FRAME_EXACT, lookup);
    return lookup->found.source;
}

static bool ends_at_root(usp_allowance *analysis, const usp_thread_state *state,
                         const usp_arch *arch, const usp_walk *walk) {
    usp_rule_lookup lookup;
    return find_last_rule(analysis, state, arch, walk, &lookup) &&
           usp_rule_is_root(&lookup.found.rule, arch);
}

/* Where Go changes stacks, the rule is to follow the frame pointer, as the kernel did. */
static bool ends_at_switch(usp_allowance *analysis, const usp_thread_state *state,
                           const usp_arch *arch, const usp_walk *walk) {
    usp_rule_lookup lookup;
    return find_last_rule(analysis, state, arch, walk, &lookup) &&
           (lookup.found.rule.flags & USP_RULE_SWITCHES_STACKS);
}

/* The chain's first return address lies at the frame pointer, which places it among the walked
 * frames even in a recursion. It is trusted only if it agrees with all of them from there on.
 * Returns whether it led to a root. */
static bool extend_by_chain(usp_allowance *analysis, const usp_thread_state *state,
                            usp_walk *walk) {
    const usp_arch *arch = usp_arch_of(state->registers.cpu);
    if (!usp_registers_has(&state->registers, arch->fp))
        return false;
    size_t first = 1;
    while (first < walk->frame_count && walk->frames[first].sp <= state->registers.values[arch->fp])
        first++;
    size_t shared = walk->frame_count - first;
    if (chain_length(state) <= 1 + shared || (shared == 0 && walk->frame_count > 1))
        return false;
    for (size_t i = 0; i < shared; i++)
        if (chain_frame(state, arch, 1 + i).pc != walk->frames[first + i].pc)
            return false;
    if (shared < FRAMES_THAT_MUST_AGREE && !ends_at_switch(analysis, state, arch, walk))
        return false;
    append_chain(state, arch, 1 + shared, walk);
    return ends_at_root(analysis, state, arch, walk);
}

static bool is_at_system_call_gate(usp_allowance *analysis, const usp_thread_state *state,
                                   const usp_frame *frame) {
    usp_module *module = usp_address_space_find(state->space, frame->pc, NULL);
    if (!module || !usp_runtime_serves_system_calls(module))
        return false;
    usp_walk_target target = {.arch = usp_arch_of(state->registers.cpu),
                              .space = state->space,
                              .analysis_allowance = analysis};
    usp_rule_lookup lookup;
    usp_space_look_up_rule(&target, frame->pc, frame->flags & USP_FRAME_EXACT, &lookup);
    return lookup.found.source && (lookup.found.rule.flags & USP_RULE_SIGNAL_FRAME);
}

/* The walk ends at the call that the runtime serves; or, while the stacks are being switched, in
 * the gate itself; or where the runtime has called back into the program. */
static bool ends_at_served_system_call(usp_allowance *analysis, const usp_thread_state *state,
                                       const usp_walk *walk) {
    const usp_frame *last = &walk->frames[walk->frame_count - 1];
    return is_at_system_call_gate(analysis, state, last) ||
           (walk->frame_count > 1 && is_at_system_call_gate(analysis, state, last - 1));
}

/* `walk` has been run if the state has registers, and is empty if not. Completes its frames from
 * the kernel's chain, and returns why they end. */
static usp_stack_end settle_user_frames(usp_allowance *analysis, const usp_thread_state *state,
                                        usp_walk *walk) {
    if (state->has_no_user_stack)
        return state->kernel_chain.size ? USP_END_ROOT : USP_END_NOT_RECORDED;
    if (state->open_calls.size && !has_stack_copy(state)) {
        const usp_arch *arch = usp_arch_of(state->machine);
        walk->frame_count = 0;
        append_open_calls(state, walk);
        bool is_whole = arch && walk->frame_count > 0 && ends_at_root(analysis, state, arch, walk);
        return is_whole ? USP_END_ROOT : USP_END_OF_BRANCHES;
    }
    bool has_only_a_chain = state->has_registers
                                ? state->memory.window_size == 0 && chain_length(state) > 1
                                : chain_length(state) > 0;
    if (has_only_a_chain) {
        const usp_arch *arch = usp_arch_of(state->machine);
        walk->frame_count = 0;
        append_chain(state, arch, 0, walk);
        return arch && ends_at_root(analysis, state, arch, walk) ? USP_END_ROOT : USP_END_OF_CHAIN;
    }
    if (state->has_registers) {
        if (walk->end == USP_END_STACK_EXHAUSTED &&
            ends_at_served_system_call(analysis, state, walk))
            return USP_END_WINE_SYSTEM_CALL;
        if (walk->end == USP_END_STACK_EXHAUSTED && extend_by_chain(analysis, state, walk))
            return USP_END_ROOT;
        return walk->end;
    }
    if (!state->is_in_kernel && !state->is_foreign)
        walk->frames[walk->frame_count++] = (usp_frame){.pc = state->pc, .flags = USP_FRAME_EXACT};
    return USP_END_NOT_RECORDED;
}

static bool push_kernel_entry(usp_stack_builder *builder, const usp_thread_state *state,
                              uint64_t address, usp_method method) {
    return usp_stack_builder_push(
        builder, (usp_entry){{.kernel = state->kernel}, address, USP_OWNER_KERNEL, method});
}

/* The kernel has unwound its own stack, by its own tables, so its chain is taken as it is. */
static bool push_kernel_entries(usp_stack_builder *builder, const usp_thread_state *state) {
    size_t count = state->kernel_chain.size / CHAIN_ENTRY_SIZE;
    if (count == 0 && state->is_in_kernel)
        return push_kernel_entry(builder, state, state->pc, USP_METHOD_REGISTERS);
    for (size_t i = count; i-- > 0;) {
        uint64_t address = usp_load_le64(state->kernel_chain.data + i * CHAIN_ENTRY_SIZE);
        bool is_return_address = i > 0 && !state->chains_point_at_calls;
        if (!push_kernel_entry(builder, state, address - is_return_address,
                               i > 0 ? USP_METHOD_TABLE : USP_METHOD_REGISTERS))
            return false;
    }
    return true;
}

usp_status usp_sample_walker_init(usp_sample_walker *walker, usp_context *context, usp_error *err) {
    walker->builder.allocator = walker->mixer.allocator = context->allocator;
    USP_TRY(usp_walker_create(context, NULL, &walker->walker, err));
    walker->frames = usp_resize(context->allocator, NULL, (size_t)USP_SAMPLE_BATCH * MAX_FRAMES,
                                sizeof *walker->frames);
    return walker->frames ? USP_OK : usp_fail_memory(err);
}

void usp_sample_walker_deinit(usp_sample_walker *walker) {
    usp_walker_destroy(walker->walker);
    usp_free(walker->builder.allocator, walker->frames);
    usp_stack_builder_deinit(&walker->builder);
    usp_mixer_deinit(&walker->mixer);
}

static usp_walk empty_walk(const usp_sample_walker *walker, const usp_thread_state *state,
                           size_t index) {
    return (usp_walk){.size = sizeof(usp_walk),
                      .frame_stride = sizeof(usp_frame),
                      .space = state->space,
                      .registers = &state->registers,
                      .memory = &state->memory,
                      .frames = walker->frames + index * MAX_FRAMES,
                      .frame_capacity = MAX_FRAMES};
}

usp_status usp_sample_walker_start(usp_sample_walker *walker, usp_thread_state *const *states,
                                   size_t count, usp_error *err) {
    size_t walk_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (states[i]->has_registers)
            complete_registers(states[i]);
        if (is_walked_in_batch(states[i])) {
            if (needs_realignment(states[i]))
                walker->realignments[i] =
                    usp_realign_registers(states[i], &walker->walker->analysis_allowance);
            walker->walks[walk_count++] = empty_walk(walker, states[i], i);
        }
    }
    walker->next_state = walker->next_walk = 0;
    return usp_walker_walk_batch(walker->walker, walker->walks, walk_count, err);
}

bool usp_sample_walker_next(usp_sample_walker *walker, const usp_thread_state *state, uint64_t time,
                            usp_stack *stack) {
    size_t index = walker->next_state++;
    usp_walk walk = is_walked_in_batch(state) ? walker->walks[walker->next_walk++]
                                              : empty_walk(walker, state, index);
    if (is_walked_in_batch(state))
        usp_jit_improve_walk(state->jit, time, walker->walker, &walk);
    if (may_mix(state) && !usp_mixer_walk(&walker->mixer, &state->mixed, walker->walker, &walk))
        return false;
    if (needs_realignment(state))
        usp_realign_walk(&walker->realignments[index], state, &walk);
    usp_stack_end end = settle_user_frames(&walker->walker->analysis_allowance, state, &walk);
    usp_stack_builder *builder = &walker->builder;
    bool is_started = may_mix(state)
                          ? usp_mixer_start_stack(&walker->mixer, builder, state->jit, &walk)
                          : usp_stack_builder_start(builder, state->space, state->jit, walk.frames,
                                                    walk.frame_count);
    bool shows_kernel = !may_mix(state) || usp_mixer_shows_native_frames(&walker->mixer);
    if (!is_started ||
        (state->is_foreign && !usp_stack_builder_push(builder, (usp_entry){.place = state->pc})) ||
        (shows_kernel && !push_kernel_entries(builder, state)))
        return false;
    *stack = usp_stack_builder_finish(builder, end);
    return true;
}
