#include "module/code_extent.h"

#include "machine/instruction.h"

enum {
    MAX_INSTRUCTIONS = 512,
    LONGEST_LOCAL_JUMP = 128, /* a longer one that always jumps is taken for a tail call */
};

uint64_t usp_code_extent(const usp_binary *binary, uint64_t address, uint64_t limit) {
    const usp_arch *arch = usp_arch_of(binary->cpu);
    if (!arch)
        return limit;
    uint64_t start = address & ~(uint64_t)arch->thumb_bit;
    usp_bytes bytes = usp_binary_bytes_at(binary, start);
    usp_memory code = {.window = bytes.data, .window_address = start, .window_size = bytes.size};
    usp_instruction next = {0};
    uint64_t size = 0;
    uint64_t farthest_target = 0;
    for (size_t i = 0; i < MAX_INSTRUCTIONS && size < limit; i++) {
        if (!usp_decode(arch, &code, address + size, next.it_state, &next) ||
            next.flow == USP_FLOW_SWITCH)
            break;
        size += next.size;
        bool is_certain = next.condition == USP_ALWAYS;
        uint64_t target = next.target - address;
        if (next.flow == USP_FLOW_JUMP && next.is_direct && target < limit &&
            (!is_certain || target < size + LONGEST_LOCAL_JUMP))
            farthest_target = usp_max(farthest_target, target);
        bool leaves = next.flow == USP_FLOW_JUMP || next.flow == USP_FLOW_RETURN ||
                      next.flow == USP_FLOW_STOP;
        if (leaves && is_certain && farthest_target < size)
            return usp_min(size, limit);
    }
    return limit;
}
