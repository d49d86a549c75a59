/* Source: Go's runtime/asm_*.s. */
#include "runtime/go/switches.h"

#include "machine/instruction.h"

enum {
    OP_DEREF = 0x06,
    OP_MINUS = 0x1c,
    OP_PLUS_UCONST = 0x23,
    OP_BREG0 = 0x70,
    EXPRESSION_SIZE = 10,
    MOST_INSTRUCTIONS_TO_RELOAD = 4,
};

/* A goroutine's stack may move while C code calls back into Go, so asmcgocall keeps the goroutine
 * and its own depth in that stack. The top of the stack is the goroutine's second word. */
#define TOP_LESS_DEPTH(sp, word, goroutine_slot, depth_slot)                                       \
    {                                                                                              \
        OP_BREG0 + (sp), goroutine_slot, OP_DEREF, OP_PLUS_UCONST, word, OP_DEREF,                 \
            OP_BREG0 + (sp), depth_slot, OP_DEREF, OP_MINUS                                        \
    }

static const struct {
    usp_cpu cpu;
    int32_t goroutine_slot; /* from sp */
    uint8_t frame_bottom[EXPRESSION_SIZE];
} c_calls[] = {
    {USP_CPU_X86_64, 48, TOP_LESS_DEPTH(USP_X86_64_RSP, 8, 48, 40)},
    {USP_CPU_X86_64, 8, TOP_LESS_DEPTH(USP_X86_64_RSP, 8, 8, 0)},
    {USP_CPU_X86, 8, TOP_LESS_DEPTH(USP_X86_ESP, 4, 8, 4)},
    {USP_CPU_AARCH64, 0, TOP_LESS_DEPTH(USP_AARCH64_SP, 8, 0, 8)},
    {USP_CPU_ARM, 20, TOP_LESS_DEPTH(USP_ARM_SP, 4, 20, 16)},
};

/* The slot of the stack that the code reads first after a return address; -1 if there is none. */
static int32_t first_slot_read(const usp_go_place *place) {
    const usp_arch *arch = place->query->arch;
    uint64_t address = place->go->binary->link_base + place->query->pc;
    usp_bytes bytes = usp_binary_bytes_at(place->go->binary, address);
    usp_memory code = {address, bytes.data, bytes.size, NULL, NULL};
    usp_instruction instruction;
    for (int i = 0; i < MOST_INSTRUCTIONS_TO_RELOAD; i++, address += instruction.size) {
        if (!usp_decode(arch, &code, address, 0, &instruction) || instruction.flow != USP_FLOW_NEXT)
            break;
        const usp_effect *effect = &instruction.effects[0];
        if (instruction.effect_count && effect->kind == USP_EFFECT_LOAD && effect->base == arch->sp)
            return effect->amount;
    }
    return -1;
}

static bool return_from_c(const usp_go_place *place, usp_rule *rule) {
    if (place->query->is_exact || !usp_go_place_is_in(place, "runtime.asmcgocall"))
        return false;
    int32_t slot = first_slot_read(place);
    for (size_t i = 0; i < USP_COUNT_OF(c_calls); i++) {
        if (c_calls[i].cpu != place->query->arch->cpu || c_calls[i].goroutine_slot != slot)
            continue;
        usp_location bottom = {USP_LOCATION_VALUE_EXPRESSION, .expression_size = EXPRESSION_SIZE};
        usp_go_frame_rule(place, bottom, rule);
        rule->expressions = c_calls[i].frame_bottom;
        return true;
    }
    return false;
}

/* While cgocallback runs Go code on the goroutine's stack, the frame pointer stays with its frame
 * on the thread's. On aarch64, that frame starts a word above. */
static bool return_to_c(const usp_go_place *place, usp_rule *rule) {
    const usp_arch *arch = place->query->arch;
    if (!place->has_frame_record || arch != &usp_arch_aarch64)
        return false;
    usp_go_frame_rule(place, usp_location_value(arch->fp, arch->word_size), rule);
    return true;
}

static void use_switch(usp_found_rule *found, usp_method method) {
    found->rule.flags |= USP_RULE_SWITCHES_STACKS;
    found->method = method;
    found->source = "Go's switch of stacks";
}

static void use_frame_size(const usp_go_place *place, usp_found_rule *found) {
    usp_go_frame_rule(place, usp_location_value(place->query->arch->sp, 0), &found->rule);
    found->method = USP_METHOD_TABLE;
    found->source = "Go pclntab";
}

/* Whether analysis has found the frame where it would be if sp had stayed on its stack. */
static bool is_on_same_stack(const usp_arch *arch, const usp_found_rule *found) {
    return found->source && !(found->rule.flags & USP_RULE_DOUBTFUL) &&
           usp_location_is(found->rule.cfa, USP_LOCATION_VALUE, arch->sp);
}

void usp_go_cross_switch(const usp_go_place *place, usp_found_rule *found) {
    const usp_rule_query *query = place->query;
    const usp_arch *arch = query->arch;
    bool is_callback = usp_go_place_is_in(place, "runtime.cgocallback");
    bool trusts_analysis = !is_callback && is_on_same_stack(arch, found);
    /* On x86_64, sp may be on either stack, but the frame pointer stays on the caller's. */
    bool has_frame_pointer = arch == &usp_arch_x86_64 &&
                             (place->has_frame_record || (!query->is_exact && !found->source));
    if (return_from_c(place, &found->rule) || (is_callback && return_to_c(place, &found->rule))) {
        use_switch(found, USP_METHOD_ANALYSIS);
    } else if (has_frame_pointer && !trusts_analysis) {
        usp_rule_init_frame_pointer(&found->rule, arch);
        use_switch(found, USP_METHOD_FRAME_POINTER);
    } else if (is_callback) {
        /* The goroutine's stack has a copy of the frame, which leads past the C code. */
        use_frame_size(place, found);
    } else if (found->source) {
        found->rule.flags |= trusts_analysis ? 0 : USP_RULE_DOUBTFUL | USP_RULE_SWITCHES_STACKS;
    } else if (query->is_exact) {
        use_frame_size(place, found);
        found->rule.flags |= USP_RULE_DOUBTFUL;
    }
}
