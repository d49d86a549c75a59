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
    uint64_t word = address.is_known ? usp_finder_word(s->finder, address.number) : 0;
    return word ? known(s, word) : (value){0};
}

static void store(simulation *s, value address, value stored) {
    value *slot = slot_at(s, address);
    if (slot)
        *slot = stored;
    s->has_failed |= !slot;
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
    else
        *target = (value){0};
}

/* The decoders leave out addresses that are relative to the pc, which unwinding never needs. */
static void apply_x86_64_relative(simulation *s, uint64_t pc, const usp_instruction *instruction) {
    enum { MOVE = 0x8b, LEA = 0x8d, GROUP_FF = 0xff, MODRM_MASK = 0xc7, MODRM_RIP = 5 };
    uint8_t bytes[USP_X86_LOOKAHEAD] = {0};
    usp_x86_fields f;
    if (!usp_memory_read(s->finder->process->memory, pc, bytes, instruction->size) ||
        !usp_x86_split(bytes, true, &f) || f.map != USP_X86_MAP_PLAIN || f.size < 6 ||
        !f.is_memory || f.has_odd_address || (bytes[f.size - 5] & MODRM_MASK) != MODRM_RIP ||
        f.base != USP_NO_REGISTER)
        return;
    value address = known(s, pc + f.size + (uint64_t)(int64_t)f.displacement);
    if (f.opcode == GROUP_FF && instruction->flow != USP_FLOW_NEXT)
        s->registers[USP_X86_64_RIP] = load(s, address);
    else if ((f.opcode == LEA || f.opcode == MOVE) && (f.rex & USP_REX_W))
        s->registers[usp_x86_64_dwarf_number(f.reg)] = f.opcode == LEA ? address : load(s, address);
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
    for (size_t i = 0; i < instruction.effect_count; i++)
        apply(s, &instruction.effects[i]);
    for (uint64_t left = instruction.clobbered; left; left &= left - 1)
        s->registers[usp_lowest_bit(left)] = (value){0};
    if (arch->cpu == USP_CPU_X86_64)
        apply_x86_64_relative(s, pc, &instruction);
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
