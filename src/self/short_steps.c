#include "self/short_steps.h"

usp_short_step_words usp_short_steps;

static bool add_depth(bool keeps_value, int slot, unsigned shift, uint64_t *step) {
    uint64_t bytes = keeps_value ? 0 : (uint64_t)-slot * USP_PACKED_UNIT;
    *step |= bytes / sizeof(void *) << shift;
    return bytes % sizeof(void *) == 0 && bytes / sizeof(void *) <= USP_SHORT_DEEPEST;
}

void usp_short_steps_keep(uintptr_t pc, usp_packed_rule rule) {
    uint64_t size = (uint64_t)rule.cfa_offset * USP_PACKED_UNIT;
    uint64_t tag = pc & ~(uint64_t)USP_SHORT_INDEX_MASK;
    uint64_t step = tag << USP_SHORT_PC_SHIFT | size | (rule.base ? USP_SHORT_IS_ON_FP : 0);
    if (!USP_CALLS_PUSH || rule.action != USP_PACKED_LOAD || rule.is_by_analysis ||
        rule.is_assumed || rule.base > 1 || size > UINT16_MAX ||
        tag >> (64 - USP_SHORT_PC_SHIFT) != 0 ||
        !add_depth(rule.keeps_first_hot, rule.first_hot_slot, USP_SHORT_FIRST_SHIFT, &step) ||
        !add_depth(rule.keeps_second_hot, rule.second_hot_slot, USP_SHORT_SECOND_SHIFT, &step))
        return;
    atomic_store_explicit(usp_short_word(usp_short_steps.entries, pc), step, memory_order_relaxed);
    atomic_store_explicit(usp_short_word(usp_short_steps.sizes, pc), (uint16_t)step,
                          memory_order_relaxed);
}
