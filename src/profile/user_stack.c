#include "profile/user_stack.h"

#include "base/text.h"
#include "module/module_symbols.h"
#include "unwind/space_rules.h"

enum { CHAIN_ENTRY_SIZE = 8, FRAMES_THAT_MUST_AGREE = 2 };

/* perf does not record the Thumb state. An ARM instruction is aligned to 4 bytes; failing that, the
 * function's symbol tells, and failing that, it is likely to be as its caller is. */
void usp_sample_complete_registers(usp_sample *sample) {
    const usp_arch *arch = usp_arch_of(sample->registers.cpu);
    if (!arch->thumb_bit)
        return;
    uint64_t *pc = &sample->registers.values[arch->pc];
    bool is_thumb = usp_registers_has(&sample->registers, arch->link) &&
                    (sample->registers.values[arch->link] & 1);
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(sample->process->space, *pc, &offset);
    const usp_symbol_table *table = module ? usp_module_symbol_table(module) : NULL;
    usp_function_symbol function;
    if (table && usp_symbol_table_find(table, offset, &function))
        is_thumb = function.is_thumb;
    *pc |= is_thumb || *pc % 4 != 0;
}

static size_t chain_length(const usp_sample *sample) {
    return sample->user_chain.size / CHAIN_ENTRY_SIZE;
}

/* The first entry is the pc, and the others return addresses. */
static usp_frame chain_frame(const usp_sample *sample, const usp_arch *arch, size_t index) {
    uint64_t pc = usp_load_le64(sample->user_chain.data + index * CHAIN_ENTRY_SIZE);
    if (arch && arch->has_pointer_auth)
        pc &= ~usp_address_space_pointer_auth_mask(sample->process->space);
    bool is_exact = index == 0 || sample->chains_point_at_calls;
    return (usp_frame){.pc = arch ? pc & ~(uint64_t)arch->thumb_bit : pc,
                       .method = index == 0 ? USP_METHOD_REGISTERS : USP_METHOD_FRAME_POINTER,
                       .flags = is_exact ? USP_FRAME_EXACT : 0};
}

/* The kernel checks nothing, so the chain turns to garbage where the frame pointers end. */
static void append_chain(const usp_sample *sample, const usp_arch *arch, size_t from,
                         usp_walk *walk) {
    const usp_address_space *space = sample->process->space;
    bool knows_code = !usp_address_space_is_empty(space);
    for (size_t i = from; i < chain_length(sample) && walk->frame_count < walk->frame_capacity;
         i++) {
        usp_frame frame = chain_frame(sample, arch, i);
        if (i > 0 && knows_code &&
            !usp_address_space_mapping_at(space, usp_frame_lookup_address(&frame)))
            break;
        walk->frames[walk->frame_count++] = frame;
    }
}

/* The rule of the walk's last frame; false if it has none. */
static bool find_last_rule(const usp_sample *sample, const usp_arch *arch, const usp_walk *walk,
                           usp_rule_lookup *lookup) {
    const usp_frame *last = &walk->frames[walk->frame_count - 1];
    usp_walk_target target = {.arch = arch, .space = sample->process->space};
    usp_space_look_up_rule(&target, last->pc, last->flags & USP_FRAME_EXACT, lookup);
    return lookup->found.source;
}

static bool ends_at_root(const usp_sample *sample, const usp_arch *arch, const usp_walk *walk) {
    usp_rule_lookup lookup;
    return find_last_rule(sample, arch, walk, &lookup) &&
           usp_rule_is_root(&lookup.found.rule, arch);
}

/* Where Go changes stacks, the rule is to follow the frame pointer, as the kernel did. */
static bool ends_at_switch(const usp_sample *sample, const usp_arch *arch, const usp_walk *walk) {
    usp_rule_lookup lookup;
    return find_last_rule(sample, arch, walk, &lookup) &&
           (lookup.found.rule.flags & USP_RULE_SWITCHES_STACKS);
}

/* The chain's first return address lies at the frame pointer, which places it among the walked
 * frames even in a recursion. It is trusted only if it agrees with all of them from there on.
 * Returns whether it led to a root. */
static bool extend_by_chain(const usp_sample *sample, usp_walk *walk) {
    const usp_arch *arch = usp_arch_of(sample->registers.cpu);
    if (!usp_registers_has(&sample->registers, arch->fp))
        return false;
    size_t first = 1;
    while (first < walk->frame_count &&
           walk->frames[first].sp <= sample->registers.values[arch->fp])
        first++;
    size_t shared = walk->frame_count - first;
    if (chain_length(sample) <= 1 + shared || (shared == 0 && walk->frame_count > 1))
        return false;
    for (size_t i = 0; i < shared; i++)
        if (chain_frame(sample, arch, 1 + i).pc != walk->frames[first + i].pc)
            return false;
    if (shared < FRAMES_THAT_MUST_AGREE && !ends_at_switch(sample, arch, walk))
        return false;
    append_chain(sample, arch, 1 + shared, walk);
    return ends_at_root(sample, arch, walk);
}

static bool is_in_wine_dispatcher(const usp_sample *sample, const usp_frame *frame) {
    const usp_address_space *space = sample->process->space;
    const usp_module *module = usp_address_space_find(space, frame->pc, NULL);
    if (!module || !usp_starts_with(usp_module_name(module), "ntdll."))
        return false;
    usp_walk_target target = {.arch = usp_arch_of(sample->registers.cpu), .space = space};
    usp_rule_lookup lookup;
    usp_space_look_up_rule(&target, frame->pc, frame->flags & USP_FRAME_EXACT, &lookup);
    return lookup.found.source && (lookup.found.rule.flags & USP_RULE_SIGNAL_FRAME);
}

/* The walk ends at the Windows call that is served; or, while the stacks are being switched, in the
 * dispatcher itself; or where the Unix side has called back. */
static bool ends_at_wine_system_call(const usp_sample *sample, const usp_walk *walk) {
    const usp_frame *last = &walk->frames[walk->frame_count - 1];
    return is_in_wine_dispatcher(sample, last) ||
           (walk->frame_count > 1 && is_in_wine_dispatcher(sample, last - 1));
}

unsigned usp_sample_settle_stack(const usp_sample *sample, usp_cpu machine, usp_walk *walk) {
    bool has_only_a_chain = sample->has_registers
                                ? sample->memory.window_size == 0 && chain_length(sample) > 1
                                : chain_length(sample) > 0;
    if (has_only_a_chain) {
        const usp_arch *arch = usp_arch_of(machine);
        walk->frame_count = 0;
        append_chain(sample, arch, 0, walk);
        return arch && ends_at_root(sample, arch, walk) ? USP_END_ROOT : USP_END_OF_CHAIN;
    }
    if (sample->has_registers) {
        if (walk->end == USP_END_STACK_EXHAUSTED && ends_at_wine_system_call(sample, walk))
            return USP_END_WINE_SYSTEM_CALL;
        if (walk->end == USP_END_STACK_EXHAUSTED && extend_by_chain(sample, walk))
            return USP_END_ROOT;
        return walk->end;
    }
    /* A thread of the kernel's own has no user space. */
    if (sample->is_in_kernel) {
        bool is_kernel_thread = usp_address_space_is_empty(sample->process->space);
        return sample->kernel_chain.size && is_kernel_thread ? USP_END_ROOT : USP_END_NOT_RECORDED;
    }
    walk->frames[walk->frame_count++] = (usp_frame){.pc = sample->pc, .flags = USP_FRAME_EXACT};
    return USP_END_NOT_RECORDED;
}
