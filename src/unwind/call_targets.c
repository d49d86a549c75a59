#include "unwind/call_targets.h"

#include "machine/instruction.h"

enum {
    BITS_PER_WORD = 64,
    /* Decoding that starts within an instruction falls into step after a few more. */
    RUN_UP = 32,
};

/* A bit for each byte of code. */
typedef struct call_targets {
    uint64_t start, size;
    uint64_t *bits;
} call_targets;

static bool has_target(const call_targets *targets, uint64_t index) {
    return targets->bits[index / BITS_PER_WORD] >> index % BITS_PER_WORD & 1;
}

/* Operands can spell a call by chance, so the code before a true call must lead up to it. */
static bool starts_instruction(const usp_arch *arch, const usp_memory *code, uint64_t address) {
    uint64_t at = address - usp_min(RUN_UP, address - code->window_address);
    usp_instruction instruction;
    while (at < address)
        at += usp_decode(arch, code, at, 0, &instruction) ? instruction.size : 1;
    return at == address;
}

static void add_calls_in(call_targets *targets, const usp_arch *arch, const usp_memory *code) {
    const uint8_t *first = code->window;
    const uint8_t *end = first + code->window_size;
    const uint8_t *at = memchr(first, arch->call_opcode, code->window_size);
    for (; at; at = memchr(at + 1, arch->call_opcode, (size_t)(end - at - 1))) {
        uint64_t address = code->window_address + (uint64_t)(at - first);
        usp_instruction call;
        if (!usp_decode(arch, code, address, 0, &call) || call.flow != USP_FLOW_CALL)
            continue;
        uint64_t index = call.target - targets->start;
        if (index < targets->size && !has_target(targets, index) &&
            starts_instruction(arch, code, address))
            targets->bits[index / BITS_PER_WORD] |= usp_bit(index % BITS_PER_WORD);
    }
}

static bool holds_code(const usp_segment *segment) {
    return segment->is_executable && segment->bytes.size;
}

/* Sets the range that the bitmap covers. Segments can claim any addresses, so the range is no
 * larger than the file. */
static void cover_code(call_targets *targets, const usp_binary *binary) {
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        if (holds_code(segment)) {
            start = usp_min(start, segment->address);
            end = usp_max(end, segment->address + segment->bytes.size);
        }
    }
    targets->start = start;
    targets->size = start < end ? usp_min(end - start, binary->bytes.size) : 0;
}

static bool init_targets(void *index, usp_module *module) {
    call_targets *targets = index;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    const usp_arch *arch = binary ? usp_arch_of(binary->cpu) : NULL;
    if (!arch || !arch->call_opcode)
        return true;
    cover_code(targets, binary);
    targets->bits = usp_alloc(usp_module_allocator(module),
                              (size_t)(targets->size / BITS_PER_WORD + 1), sizeof *targets->bits);
    if (!targets->bits)
        return false;
    size_t bytes_left = binary->bytes.size; /* segments may all share the same bytes */
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        if (!holds_code(segment) || segment->bytes.size > bytes_left)
            continue;
        bytes_left -= segment->bytes.size;
        usp_memory code = {segment->address, segment->bytes.data, segment->bytes.size, NULL, NULL};
        add_calls_in(targets, arch, &code);
    }
    return true;
}

static void deinit_targets(void *index, const usp_allocator *allocator) {
    call_targets *targets = index;
    usp_free(allocator, targets->bits);
}

uint64_t usp_last_call_target(usp_module *module, uint64_t lowest, uint64_t address) {
    static const usp_index_type type = {sizeof(call_targets), init_targets, deinit_targets};
    const call_targets *targets = usp_module_index(module, &type);
    if (!targets || address - targets->start >= targets->size)
        return 0;
    uint64_t first = usp_max(lowest, targets->start) - targets->start;
    for (uint64_t index = address - targets->start + 1; index-- > first;)
        if (has_target(targets, index))
            return targets->start + index;
    return 0;
}
