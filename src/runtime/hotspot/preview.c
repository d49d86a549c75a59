#include "runtime/hotspot/preview.h"

enum { PC = USP_X86_64_RIP, SP = USP_X86_64_RSP, FP = USP_X86_64_RBP, WORD = 8 };

void usp_jvm_preview_start(usp_jvm_preview *preview, const usp_registers *registers,
                           const usp_memory *stack, const usp_memory *code, uint64_t start,
                           uint64_t end) {
    preview->code = code;
    preview->stack = stack;
    preview->code_start = start;
    preview->code_end = end;
    preview->avoids_branches = false;
    preview->first_sp = registers->values[SP];
    memcpy(preview->values, registers->values, (PC + 1) * sizeof *preview->values);
    preview->known = registers->valid & (usp_bit(PC + 1) - 1);
    preview->store_count = preview->branch_count = 0;
}

static bool knows(const usp_jvm_preview *preview, unsigned number) {
    return preview->known >> number & 1;
}

static void set(usp_jvm_preview *preview, unsigned number, uint64_t value, bool is_known) {
    preview->values[number] = value;
    preview->known &= ~usp_bit(number);
    if (is_known && number != USP_NO_REGISTER)
        preview->known |= usp_bit(number);
}

/* The index of the store to `address`, or `store_count` if there has been none. */
static size_t find_store(const usp_jvm_preview *preview, uint64_t address) {
    size_t index = 0;
    while (index < preview->store_count && preview->stores[index].address != address)
        index++;
    return index;
}

static bool load(const usp_jvm_preview *preview, uint64_t address, uint64_t *value) {
    size_t index = find_store(preview, address);
    if (index < preview->store_count) {
        *value = preview->stores[index].value;
        return preview->stores[index].is_known;
    }
    return address >= preview->first_sp &&
           usp_memory_read_uint(preview->stack, address, WORD, value);
}

uint64_t usp_jvm_preview_word(const usp_jvm_preview *preview, uint64_t address) {
    uint64_t value = 0;
    return load(preview, address, &value) ? value : 0;
}

/* Once there is no room, further stores are left out. A routine saves its caller's registers first,
 * so the stores that are left out are of its own data. */
static void store(usp_jvm_preview *preview, uint64_t address, unsigned number) {
    size_t index = find_store(preview, address);
    if (index == USP_JVM_MAX_STORES)
        return;
    preview->stores[index] =
        (usp_jvm_store){address, usp_jvm_preview_register(preview, number), knows(preview, number)};
    preview->store_count += index == preview->store_count;
}

static void apply(usp_jvm_preview *preview, usp_effect effect) {
    uint64_t base = usp_jvm_preview_register(preview, effect.base);
    uint64_t sum = base + (uint64_t)effect.amount;
    bool has_base = effect.base == USP_NO_REGISTER || knows(preview, effect.base);
    bool is_in_stack = has_base && (effect.base == SP || effect.base == FP);
    uint64_t index = usp_jvm_preview_register(preview, effect.index);
    uint64_t loaded = 0;
    switch (effect.kind) {
    case USP_EFFECT_SET:
        set(preview, effect.reg, sum, has_base);
        break;
    case USP_EFFECT_ADD:
    case USP_EFFECT_SUBTRACT:
        set(preview, effect.reg, effect.kind == USP_EFFECT_ADD ? base + index : base - index,
            has_base && knows(preview, effect.index));
        break;
    case USP_EFFECT_LOAD:
        is_in_stack = is_in_stack && load(preview, sum, &loaded);
        set(preview, effect.reg, loaded, is_in_stack);
        break;
    case USP_EFFECT_STORE:
        if (is_in_stack)
            store(preview, sum, effect.reg);
        break;
    default:
        set(preview, effect.reg, 0, false);
    }
}

/* The decoder says only that `and rsp, -N` changes sp. Returns -N, or 0 for other instructions. */
static uint64_t alignment_mask(const usp_jvm_preview *preview, uint64_t pc) {
    enum { WITH_BYTE = 0xe48348, WITH_FOUR_BYTES = 0xe48148, OPCODE_SIZE = 3 };
    uint32_t opcode = usp_code_peek(preview->code, pc, OPCODE_SIZE);
    if (opcode != WITH_BYTE && opcode != WITH_FOUR_BYTES)
        return 0;
    unsigned size = opcode == WITH_BYTE ? 1 : 4;
    return (uint64_t)usp_sign_extend(usp_code_peek(preview->code, pc + OPCODE_SIZE, size),
                                     8 * size);
}

/* Returns whether the instruction loads the frame pointer from the top of the stack. */
static bool execute(usp_jvm_preview *preview, const usp_instruction *instruction, uint64_t pc) {
    bool pops_fp = false;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        usp_effect effect = instruction->effects[i];
        pops_fp |= effect.kind == USP_EFFECT_LOAD && effect.reg == FP && effect.base == SP;
        apply(preview, effect);
    }
    uint64_t mask = instruction->clobbered & usp_bit(SP) ? alignment_mask(preview, pc) : 0;
    if (mask)
        preview->values[SP] &= mask;
    else
        preview->known &= ~instruction->clobbered;
    return pops_fp;
}

/* Most of HotSpot's routines branch forwards over their rare cases, and backwards to loop. A branch
 * that is met again goes the other way, so that every loop ends. */
static bool takes_branch(usp_jvm_preview *preview, uint64_t pc, uint64_t target) {
    bool is_usual = target > pc && target < preview->code_end && !preview->avoids_branches;
    for (size_t i = 0; i < preview->branch_count; i++) {
        if (preview->branches[i] == pc) {
            preview->branches[i] = preview->branches[--preview->branch_count];
            return !is_usual;
        }
    }
    if (preview->branch_count < USP_JVM_MAX_BRANCHES)
        preview->branches[preview->branch_count++] = pc;
    return is_usual;
}

static bool is_in_code(const usp_jvm_preview *preview, uint64_t pc) {
    return pc >= preview->code_start && pc < preview->code_end;
}

usp_jvm_event usp_jvm_preview_step(usp_jvm_preview *preview) {
    uint64_t pc = usp_jvm_preview_register(preview, PC);
    usp_instruction instruction;
    if (!is_in_code(preview, pc) ||
        !usp_decode(&usp_arch_x86_64, preview->code, pc, 0, &instruction))
        return USP_JVM_STOPPED;
    bool pops_fp = execute(preview, &instruction, pc);
    switch (instruction.flow) {
    case USP_FLOW_NEXT:
        set(preview, PC, pc + instruction.size, true);
        return pops_fp ? USP_JVM_RESTORED_FP : USP_JVM_WENT_ON;
    case USP_FLOW_CALL:
        preview->known &= usp_arch_x86_64.convention.preserved | usp_bit(SP);
        set(preview, PC, pc + instruction.size, true);
        return USP_JVM_CALLED;
    case USP_FLOW_RETURN:
        return USP_JVM_RETURNED;
    case USP_FLOW_JUMP:
    case USP_FLOW_SWITCH:
        if (!instruction.is_direct)
            return USP_JVM_JUMPED_INDIRECTLY;
        bool is_taken =
            instruction.condition == USP_ALWAYS || takes_branch(preview, pc, instruction.target);
        set(preview, PC, is_taken ? instruction.target : pc + instruction.size, true);
        return !is_taken || is_in_code(preview, instruction.target) ? USP_JVM_WENT_ON
                                                                    : USP_JVM_JUMPED_AWAY;
    default:
        return USP_JVM_STOPPED;
    }
}
