#include "unwind/without_rule.h"

#include "unwind/analysis/analyse.h"
#include "unwind/trampoline.h"

enum {
    /* No system maps code this low, so a pc here came from a call through a null pointer. */
    NULL_PAGE_SIZE = 4096,
    /* Each read of the target may be a system call, so the nearest code is copied in one. */
    CODE_COPY_SIZE = 2048,
};

static uint64_t pc_of(const usp_walk_target *target, const usp_frame_state *frame) {
    return frame->registers.values[target->arch->pc];
}

usp_call_site usp_find_call_site(const usp_walk_target *target, const usp_frame_state *frame,
                                 usp_instruction *call) {
    const usp_arch *arch = target->arch;
    uint64_t address = pc_of(target, frame);
    uint64_t last_byte = (address & ~(uint64_t)arch->thumb_bit) - 1;
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(target->space, last_byte, &offset);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    usp_memory code = *target->memory;
    if (binary) {
        const usp_segment *segment = usp_binary_segment_at(binary, binary->link_base + offset);
        if (!segment || !segment->is_executable)
            return USP_CALL_SITE_NONE;
        uint64_t start = last_byte - (binary->link_base + offset - segment->address);
        code = (usp_memory){start, segment->bytes.data, segment->bytes.size, NULL, NULL};
    } else if (!usp_memory_holds(&code, last_byte)) {
        return usp_address_space_mapping_at(target->space, last_byte) ? USP_CALL_SITE_UNSEEN
                                                                      : USP_CALL_SITE_NONE;
    }
    return usp_decode_call_before(arch, &code, address, call) ? USP_CALL_SITE_FOUND
                                                              : USP_CALL_SITE_NONE;
}

bool usp_rule_from_memory(const usp_walk_target *target, const usp_frame_state *callee,
                          usp_rule *rule) {
    uint64_t pc = pc_of(target, callee) & ~(uint64_t)target->arch->thumb_bit;
    if (callee->is_exact && pc < NULL_PAGE_SIZE) {
        usp_rule_init_leaf(rule, target->arch);
        return true;
    }
    return !callee->sp_is_uncertain &&
           usp_trampoline_rule(target->arch, target->memory, pc, callee->is_exact, rule);
}

static bool apply(const usp_walk_target *target, const usp_rule *rule,
                  const usp_frame_state *callee, usp_frame_state *caller) {
    usp_end end = USP_END_NO_RULE;
    caller->method = USP_METHOD_ANALYSIS;
    return usp_rule_apply(target, rule, 0, callee, caller, &end);
}

/* If the latest call's pointer still holds the pc, nothing has run since: the pointer was wild, or
 * its function is just starting. */
static usp_step_outcome undo_call(const usp_walk_target *target, const usp_frame_state *callee,
                                  bool is_partial, usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    usp_rule leaf;
    usp_rule_init_leaf(&leaf, arch);
    usp_instruction call;
    if (!apply(target, &leaf, callee, caller) ||
        usp_find_call_site(target, caller, &call) != USP_CALL_SITE_FOUND || call.is_direct ||
        call.effect_count != 1 || call.effects[0].base == USP_NO_REGISTER)
        return USP_STEP_ENDED;
    usp_effect source = call.effects[0];
    if (!usp_registers_has(&caller->registers, source.base))
        return is_partial ? USP_STEP_NEEDS_ALL_REGISTERS : USP_STEP_ENDED;
    uint64_t pointer = (caller->registers.values[source.base] + (uint64_t)source.amount) &
                       usp_arch_word_mask(arch);
    if (source.kind == USP_EFFECT_LOAD &&
        !usp_memory_read_uint(target->memory, pointer, arch->word_size, &pointer))
        return USP_STEP_ENDED;
    return (pointer & target->pc_mask) == pc_of(target, callee) ? USP_STEP_TAKEN : USP_STEP_ENDED;
}

static usp_trust analyse_memory(const usp_walk_target *target, const usp_frame_state *callee,
                                usp_rule *rule) {
    const usp_arch *arch = target->arch;
    uint64_t pc = pc_of(target, callee);
    uint8_t copy[CODE_COPY_SIZE];
    if (!usp_memory_holds(target->memory, pc))
        return USP_TRUST_NONE;
    usp_memory code = *target->memory;
    uint64_t start = pc - sizeof copy / 2;
    if (code.read && usp_memory_read(target->memory, start, copy, sizeof copy))
        code = (usp_memory){start, copy, sizeof copy, code.read, code.context};
    usp_analysis_request request = {
        .arch = arch,
        .convention =
            target->space->os == USP_OS_WINDOWS ? &arch->windows_convention : &arch->convention,
        .code = &code,
        .pc = pc,
        .is_exact = callee->is_exact,
    };
    return usp_analyse(&request, rule);
}

usp_step_outcome usp_step_without_rule(const usp_walk_target *target, const usp_code_site *site,
                                       const usp_frame_state *callee, bool is_partial,
                                       usp_frame_state *caller) {
    usp_step_outcome outcome =
        callee->is_exact ? undo_call(target, callee, is_partial, caller) : USP_STEP_ENDED;
    /* Generated code keeps to no convention but the frame pointer, so it is analysed only where
     * that may not be set up. */
    bool is_compiled = site->found.failure == USP_END_NO_BINARY;
    bool is_generated = site->found.failure == USP_END_NO_MODULE;
    if (outcome != USP_STEP_ENDED || callee->sp_is_uncertain ||
        !(is_compiled || (is_generated && callee->is_exact)))
        return outcome;

    usp_rule rule;
    if (analyse_memory(target, callee, &rule) <
        (is_compiled ? USP_TRUST_LIKELY : USP_TRUST_CERTAIN))
        return USP_STEP_ENDED;
    if (is_partial)
        return USP_STEP_NEEDS_ALL_REGISTERS;
    usp_instruction call;
    return apply(target, &rule, callee, caller) &&
                   usp_find_call_site(target, caller, &call) != USP_CALL_SITE_NONE
               ? USP_STEP_TAKEN
               : USP_STEP_ENDED;
}
