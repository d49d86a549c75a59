#include "machine/instruction.h"

bool usp_decode_call_before(const usp_arch *arch, const usp_memory *code, uint64_t return_address,
                            usp_instruction *call) {
    uint8_t size_of_stray = 0;
    for (const uint8_t *size = arch->call_sizes; *size; size++) {
        if (!usp_decode(arch, code, return_address - *size, 0, call) ||
            call->flow != USP_FLOW_CALL || call->size != *size)
            continue;
        if (!call->is_direct || usp_memory_holds(code, call->target))
            return true;
        size_of_stray = *size;
    }
    /* The target may merely be in code that we were not given. */
    return size_of_stray && usp_decode(arch, code, return_address - size_of_stray, 0, call);
}

bool usp_follows_call(const usp_arch *arch, const usp_memory *code, uint64_t return_address) {
    usp_instruction call;
    return usp_decode_call_before(arch, code, return_address, &call);
}

int32_t usp_sp_change(const usp_arch *arch, const usp_instruction *instruction) {
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const usp_effect *effect = &instruction->effects[i];
        if (effect->kind == USP_EFFECT_SET && effect->reg == arch->sp && effect->base == arch->sp)
            return effect->amount;
    }
    return 0;
}

uint64_t usp_next_case(const usp_arch *arch, const usp_memory *code, const usp_instruction *jump,
                       usp_case_reader *reader) {
    enum { ARM_BRANCH = 0xea };
    uint64_t table = jump->target;
    size_t size = jump->case_form == USP_CASES_BYTE_OFFSETS       ? 1
                  : jump->case_form == USP_CASES_HALFWORD_OFFSETS ? 2
                                                                  : arch->word_size;
    uint64_t place = table + reader->count++ * size;
    uint64_t entry = 0;
    if (table == 0 || !usp_memory_read_uint(code, place, size, &entry))
        return 0;
    if (jump->case_form == USP_CASES_ADDRESSES)
        return entry;
    if (jump->case_form == USP_CASES_BRANCHES)
        return entry >> 24 == ARM_BRANCH ? place : 0;
    /* The cases follow the table, so the first of them ends it. */
    uint64_t target = table + 2 * entry;
    reader->lowest = reader->count == 1 ? target : usp_min(reader->lowest, target);
    return reader->lowest > place ? target | 1 : 0;
}
