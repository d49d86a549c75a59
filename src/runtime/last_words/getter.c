#include "runtime/last_words/getter.h"

#include "machine/instruction.h"
#include "machine/x86_encoding.h"

enum {
    MAX_STEPS = 128,
    REGISTER_COUNT = 64,
    STACK_SLOTS = 64,
    /* The method gets an imagined stack in the first page, where the target has nothing. */
    STACK_BOTTOM = 0x100,
    CALLER = 0x10,
};

typedef struct value {
    uint64_t number;
    bool is_known;
} value;

typedef struct simulation {
    const usp_finder *finder;
    value registers[REGISTER_COUNT];
    value stack[STACK_SLOTS];
    bool has_failed;
} simulation;

static value known(const simulation *s, uint64_t number) {
    return (value){number & usp_arch_word_mask(s->finder->arch), true};
}

static value offset_from(const simulation *s, unsigned base, int64_t amount) {
    value start = base == USP_NO_REGISTER ? known(s, 0) : s->registers[base];
    return start.is_known ? known(s, start.number + (uint64_t)amount) : start;
}

/* NULL if the address is not on the imagined stack. */
static value *slot_at(simulation *s, value address) {
    uint64_t index = (address.number - STACK_BOTTOM) / s->finder->word;
    return address.is_known && index < STACK_SLOTS ? &s->stack[index] : NULL;
}

static value load(simulation *s, value address) {
    const value *slot = slot_at(s, address);
    if (slot)
        return *slot;
    value word = {0};
    word.is_known =
        address.is_known && usp_memory_read_uint(s->finder->process->memory, address.number,
                                                 s->finder->arch->word_size, &word.number);
    return word;
}

static void store(simulation *s, value address, value stored) {
    value *slot = slot_at(s, address);
    if (slot)
        *slot = stored;
    s->has_failed |= !slot;
}

static value sum(const simulation *s, value first, value second) {
    return first.is_known && second.is_known ? known(s, first.number + second.number) : (value){0};
}

static void apply(simulation *s, const usp_effect *effect) {
    value address = offset_from(s, effect->base, effect->amount);
    value *target = &s->registers[effect->reg];
    if (effect->kind == USP_EFFECT_SET)
        *target = address;
    else if (effect->kind == USP_EFFECT_LOAD)
        *target = load(s, address);
    else if (effect->kind == USP_EFFECT_STORE)
        store(s, address, effect->reg == USP_NO_REGISTER ? (value){0} : *target);
    else if (effect->kind == USP_EFFECT_ADD && effect->amount == 0)
        *target = sum(s, s->registers[effect->base], s->registers[effect->index]);
    else
        *target = (value){0};
}

static void apply_effects(simulation *s, const usp_instruction *instruction) {
    for (size_t i = 0; i < instruction->effect_count; i++)
        apply(s, &instruction->effects[i]);
    for (uint64_t left = instruction->clobbered; left; left &= left - 1)
        s->registers[usp_lowest_bit(left)] = (value){0};
}

static unsigned x86_register(const simulation *s, unsigned number) {
    return s->finder->word == 8 ? usp_x86_64_dwarf_number(number) : number;
}

static value x86_operand_address(const simulation *s, const usp_x86_fields *f, uint64_t pc) {
    value base = offset_from(s, x86_register(s, f->base), f->displacement);
    value index = offset_from(s, x86_register(s, f->index), 0);
    index.number <<= f->index_shift;
    if (f->is_relative)
        index = known(s, pc + f->size);
    return f->has_odd_address ? (value){0} : sum(s, base, index);
}

/* The decoder leaves out what unwinding never needs: addresses that are relative to the pc or have
 * an index, and arithmetic on memory, with which a thunk adjusts its object. Returns whether it has
 * applied the instruction. */
static bool apply_x86_operand(simulation *s, uint64_t pc, const usp_instruction *instruction) {
    enum { ADD_TO = 1, ADD_FROM = 3, WIDE_GROUP = 0x81, GROUP = 0x83, MOVE = 0x8b, LEA = 0x8d };
    enum { GROUP_ADD = 0, GROUP_SUBTRACT = 5 };
    uint8_t bytes[USP_X86_LOOKAHEAD] = {0};
    usp_x86_fields f;
    bool has_effects =
        instruction->effect_count > 0 && instruction->effects[0].kind != USP_EFFECT_LOAD_ENTRY;
    if (has_effects || instruction->is_padding ||
        !usp_memory_read(s->finder->process->memory, pc, bytes, instruction->size) ||
        !usp_x86_split(bytes, s->finder->word == 8, &f) || !f.is_memory)
        return false;
    value address = x86_operand_address(s, &f, pc);
    value *reg = &s->registers[x86_register(s, f.reg)];
    bool is_word = s->finder->word == 8 ? f.rex & USP_REX_W : !f.is_16_bit;
    unsigned opcode = is_word && f.map == USP_X86_MAP_PLAIN ? f.opcode : 0;
    bool is_group = opcode == GROUP || opcode == WIDE_GROUP;
    if (instruction->flow != USP_FLOW_NEXT)
        s->registers[s->finder->arch->pc] = load(s, address);
    else if (opcode == LEA || opcode == MOVE)
        *reg = opcode == LEA ? address : load(s, address);
    else if (opcode == ADD_FROM)
        *reg = sum(s, *reg, load(s, address));
    else if (opcode == ADD_TO)
        store(s, address, sum(s, *reg, load(s, address)));
    else if (is_group && (f.reg == GROUP_ADD || f.reg == GROUP_SUBTRACT))
        store(s, address,
              sum(s, load(s, address),
                  known(s, f.reg == GROUP_ADD ? (uint64_t)f.immediate : -(uint64_t)f.immediate)));
    else
        s->has_failed = true;
    return true;
}

static void apply_aarch64_relative(simulation *s, uint64_t pc) {
    uint32_t word = usp_code_peek(s->finder->process->memory, pc, sizeof word);
    if ((word & 0x1f000000) != 0x10000000 || usp_bit_field(word, 0, 5) == USP_AARCH64_SP)
        return;
    uint64_t distance =
        (uint64_t)(int64_t)usp_signed_bits(word, 5, 19) * 4 + usp_bit_field(word, 29, 2);
    bool counts_pages = word >> 31; /* adrp, rather than adr */
    s->registers[usp_bit_field(word, 0, 5)] = known(
        s, counts_pages ? (pc / USP_SMALLEST_PAGE + distance) * USP_SMALLEST_PAGE : pc + distance);
}

/* Thumb code loads a distance from beside the function, and then adds the pc to it. */
static bool apply_thumb_relative(simulation *s, uint64_t pc) {
    enum { LOAD_LITERAL = 0x4800, ADD_PC = 0x4478, PC_AHEAD = 4 };
    uint64_t address = pc & ~(uint64_t)1;
    uint32_t half = usp_code_peek(s->finder->process->memory, address, 2);
    if ((half & ~0x7ffU) == LOAD_LITERAL)
        s->registers[usp_bit_field(half, 8, 3)] =
            load(s, known(s, (address + PC_AHEAD) / 4 * 4 + 4ULL * usp_bit_field(half, 0, 8)));
    else if ((half & ~7U) == ADD_PC)
        s->registers[half & 7] = offset_from(s, half & 7, (int64_t)address + PC_AHEAD);
    else
        return false;
    return true;
}

static void save_return_address(simulation *s, uint64_t address) {
    const usp_arch *arch = s->finder->arch;
    if (arch->link != USP_NO_REGISTER) {
        s->registers[arch->link] = known(s, address);
        return;
    }
    s->registers[arch->sp] = offset_from(s, arch->sp, -(int64_t)arch->word_size);
    store(s, s->registers[arch->sp], known(s, address));
}

/* Returns the address of the next instruction. */
static value step(simulation *s, uint64_t pc) {
    const usp_arch *arch = s->finder->arch;
    usp_instruction instruction;
    if (!usp_decode(arch, s->finder->process->memory, pc, 0, &instruction) ||
        instruction.condition != USP_ALWAYS || instruction.it_state)
        return (value){0};
    s->registers[arch->pc] = (value){0};
    bool is_x86 = arch->cpu == USP_CPU_X86 || arch->cpu == USP_CPU_X86_64;
    bool is_applied = is_x86 ? apply_x86_operand(s, pc, &instruction)
                             : (pc & arch->thumb_bit) && apply_thumb_relative(s, pc);
    if (!is_applied)
        apply_effects(s, &instruction);
    if (arch->cpu == USP_CPU_AARCH64)
        apply_aarch64_relative(s, pc);

    if (instruction.flow == USP_FLOW_NEXT)
        return known(s, pc + instruction.size);
    if (instruction.flow == USP_FLOW_CALL)
        save_return_address(s, pc + instruction.size);
    else if (instruction.flow != USP_FLOW_JUMP && instruction.flow != USP_FLOW_RETURN)
        return (value){0};
    return instruction.is_direct ? known(s, instruction.target) : s->registers[arch->pc];
}

static void pass_object(simulation *s, uint64_t object) {
    const usp_arch *arch = s->finder->arch;
    bool is_windows = s->finder->process->os == USP_OS_WINDOWS;
    if (arch->cpu == USP_CPU_X86_64)
        s->registers[is_windows ? USP_X86_64_RCX : USP_X86_64_RDI] = known(s, object);
    else if (arch->cpu != USP_CPU_X86)
        s->registers[arch->result_register] = known(s, object);
    else if (is_windows)
        s->registers[USP_X86_ECX] = known(s, object);
    else
        store(s, s->registers[arch->sp], known(s, object));
}

uint64_t usp_result_of_getter(const usp_finder *finder, uint64_t method, uint64_t object) {
    enum { ARGUMENT_SLOTS = 8 };
    simulation s = {.finder = finder};
    s.registers[finder->arch->sp] =
        known(&s, STACK_BOTTOM + (STACK_SLOTS - ARGUMENT_SLOTS) * finder->word);
    pass_object(&s, object);
    save_return_address(&s, CALLER);
    value pc = known(&s, method);
    for (size_t i = 0; i < MAX_STEPS && pc.is_known && !s.has_failed; i++) {
        if (pc.number == CALLER)
            return s.registers[finder->arch->result_register].number;
        pc = step(&s, pc.number);
    }
    return 0;
}
