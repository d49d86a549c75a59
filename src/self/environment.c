#include "self/environment.h"

#include "self/cpu.h"

static const usp_arch *const arch = &USP_OWN_ARCH;

bool usp_own_stack_cover(usp_own_stack *stack, uintptr_t address, size_t size) {
    if (address > UINTPTR_MAX - size - USP_PROBE_SIZE)
        return false;
    if (address >= stack->low && address + size <= stack->high)
        return true;
    if (stack->is_whole)
        return false;
    if (address < stack->low || address >= stack->high + USP_PROBE_SIZE)
        stack->low = stack->high = address - address % USP_PROBE_SIZE;
    for (; stack->high < address + size; stack->high += USP_PROBE_SIZE)
        if (!usp_own_page_is_readable(stack->high))
            return false;
    return true;
}

static bool read_stack(void *stack, uint64_t address, void *buffer, size_t size) {
    if (!usp_own_stack_cover(stack, (uintptr_t)address, size))
        return false;
    usp_own_copy(buffer, (uintptr_t)address, size);
    return true;
}

usp_memory usp_own_stack_memory(usp_own_stack *stack) {
    return (usp_memory){.read = read_stack, .context = stack};
}

usp_rule_query usp_own_query(uintptr_t pc, bool is_exact) {
    bool is_thumb = pc & arch->thumb_bit;
    return (usp_rule_query){NULL, arch, pc - is_thumb, is_exact, is_thumb, NULL};
}

void usp_own_look_up_wild_jump(usp_rule_lookup *lookup) {
    *lookup = (usp_rule_lookup){.found = {.source = "a wild jump",
                                          .method = USP_METHOD_ANALYSIS,
                                          .failure = USP_END_NO_MODULE}};
    usp_rule_init_leaf(&lookup->found.rule, arch);
    lookup->found.rule.flags |= USP_RULE_DOUBTFUL; /* a return may have led here, not a call */
}

void usp_own_look_up_rule(const usp_image *image, const usp_rule_query *query,
                          usp_rule_lookup *lookup) {
    lookup->bias = 0;
    lookup->is_lasting = lookup->may_be_unlisted = false;
    usp_own_rule_find(image, query, &lookup->found);
    if (!lookup->found.source && query->is_exact && !usp_memory_holds(&usp_own_memory, query->pc))
        usp_own_look_up_wild_jump(lookup);
}

static void look_up_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                         usp_rule_lookup *lookup) {
    (void)target;
    usp_rule_query query = usp_own_query((uintptr_t)pc, is_exact);
    usp_image image;
    bool has_image = usp_image_find((uintptr_t)usp_query_address(&query), &image);
    usp_own_look_up_rule(has_image ? &image : NULL, &query, lookup);
}

static usp_call_evidence find_call(const usp_walk_target *target, uint64_t return_address,
                                   usp_instruction *call) {
    return usp_decode_call_before(arch, target->code, return_address, call) ? USP_CALL_FOUND
                                                                            : USP_CALL_ABSENT;
}

static bool may_return_to(const usp_walk_target *target, uint64_t return_address) {
    return usp_follows_call(arch, target->code, return_address);
}

static const usp_step_environment environment = {
    .look_up_rule = look_up_rule,
    .find_call = find_call,
    .may_return_to = may_return_to,
    .distrusts_frame_pointers = true,
};

usp_walk_target usp_own_target(const usp_memory *stack) {
    return (usp_walk_target){.arch = arch,
                             .memory = stack,
                             .pc_mask = usp_own_pc_mask(),
                             .environment = &environment,
                             .code = &usp_own_memory,
                             .os = usp_own_os};
}
