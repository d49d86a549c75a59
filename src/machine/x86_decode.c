/* What x86 and x86_64 instructions do. Those that build and tear down frames get their effects; of
 * the rest, tables say which registers they overwrite. Specification: Intel SDM volume 2. */
#include "machine/instruction.h"
#include "machine/x86_encoding.h"

/* Registers, as the encoding numbers them. */
enum {
    AX,
    CX,
    DX,
    BX,
    SP,
    BP,
    SI,
    DI,
};

/* The operations of opcodes 80 to 83. */
enum {
    GROUP_ADD = 0,
    GROUP_SUB = 5,
    GROUP_CMP = 7,
};

/* What each opcode overwrites. Capitals are for byte operands.
 *   r R  the reg field     m M  the rm field     x X  both     o O  the opcode's low bits
 *   a  ax     d  dx        c  ax, cx and dx      s  what string instructions use
 *   !  it stops the path   .  no general register, or see the code */
static const char plain_writes[] = "MmRraa..MmRraa.." /* 00 */
                                   "MmRraa..MmRraa.." /* 10 */
                                   "MmRraa.aMmRraa.a" /* 20 */
                                   "MmRraa.a.......a" /* 30 */
                                   "oooooooooooooooo" /* 40 */
                                   "................" /* 50 */
                                   "...r.....r.r!!!!" /* 60 */
                                   "................" /* 70 */
                                   "MmMm..XxMmRrmr.." /* 80 */
                                   "........ad!....a" /* 90 */
                                   "aa..ssss..ssssss" /* a0 */
                                   "OOOOOOOOoooooooo" /* b0 */
                                   "Mm..rrMm..!!!!.!" /* c0 */
                                   "MmMmaa.a........" /* d0 */
                                   "....aa....!.aa.." /* e0 */
                                   ".!..!.........M." /* f0 */;

static const char escaped_writes[] = "mcrr...!...!...." /* 00 */
                                     "................" /* 10 */
                                     "mm..........rr.." /* 20 */
                                     ".ccc.!.........." /* 30 */
                                     "rrrrrrrrrrrrrrrr" /* 40 */
                                     "r..............." /* 50 */
                                     "................" /* 60 */
                                     "..............m." /* 70 */
                                     "................" /* 80 */
                                     "MMMMMMMMMMMMMMMM" /* 90 */
                                     "..c.mm.....mmm.r" /* a0 */
                                     "Mmrmrrrrr!mmrrrr" /* b0 */
                                     "Xx...r.moooooooo" /* c0 */
                                     ".......r........" /* d0 */
                                     "................" /* e0 */
                                     "...............!" /* f0 */;

typedef struct decoder {
    const usp_arch *arch;
    const usp_memory *code;
    uint64_t address;
    int32_t word;
    usp_x86_fields f;
    usp_instruction *out;
} decoder;

static unsigned dwarf_number(const decoder *d, unsigned number) {
    return d->word == 8 ? usp_x86_64_dwarf_number(number) : number;
}

static void emit(decoder *d, usp_effect_kind kind, unsigned reg, unsigned base, int64_t amount) {
    usp_emit(d->out, kind, dwarf_number(d, reg), dwarf_number(d, base), (int32_t)amount);
}

static void clobber(decoder *d, unsigned number) {
    usp_emit_clobber(d->out, dwarf_number(d, number));
}

/* Without REX, the numbers of sp to di mean ah to bh. */
static void clobber_byte(decoder *d, unsigned number) {
    clobber(d, !d->f.rex && number >= SP && number <= DI ? number - SP : number);
}

static unsigned opcode_register(const decoder *d) {
    return (d->f.opcode & 7U) | (d->f.rex & USP_REX_B ? 8 : 0);
}

static bool is_word_sized(const decoder *d) {
    return d->word == 8 ? d->f.rex & USP_REX_W : !d->f.is_16_bit;
}

static bool has_simple_address(const decoder *d) {
    return d->f.base != USP_NO_REGISTER && d->f.index == USP_NO_REGISTER && !d->f.has_odd_address;
}

static void apply_writes(decoder *d, char writes) {
    if (writes == 'r' || writes == 'x')
        clobber(d, d->f.reg);
    if (writes == 'm' || writes == 'x')
        clobber(d, d->f.rm);
    if (writes == 'R' || writes == 'X')
        clobber_byte(d, d->f.reg);
    if (writes == 'M' || writes == 'X')
        clobber_byte(d, d->f.rm);
    if (writes == 'o')
        clobber(d, opcode_register(d));
    if (writes == 'O')
        clobber_byte(d, opcode_register(d));
    if (writes == 'a' || writes == 'c' || writes == 's')
        clobber(d, AX);
    if (writes == 'd' || writes == 'c')
        clobber(d, DX);
    if (writes == 'c' || writes == 's')
        clobber(d, CX);
    if (writes == 's') {
        clobber(d, SI);
        clobber(d, DI);
    }
    if (writes == '!')
        d->out->flow = USP_FLOW_STOP;
}

/* reg = the rm operand, which is a word. */
static void read_operand(decoder *d, unsigned reg) {
    if (!d->f.is_memory)
        emit(d, USP_EFFECT_SET, reg, d->f.rm, 0);
    else if (has_simple_address(d))
        emit(d, USP_EFFECT_LOAD, reg, d->f.base, d->f.displacement);
    else if (d->f.index != USP_NO_REGISTER)
        emit(d, USP_EFFECT_LOAD_ENTRY, reg, USP_NO_REGISTER, 0);
    else
        clobber(d, reg);
}

static void write_operand(decoder *d, unsigned reg) {
    if (!d->f.is_memory)
        emit(d, USP_EFFECT_SET, d->f.rm, reg, 0);
    else if (has_simple_address(d))
        emit(d, USP_EFFECT_STORE, reg, d->f.base, d->f.displacement);
}

static void push(decoder *d, unsigned reg) {
    int32_t size = d->f.is_16_bit ? 2 : d->word;
    if (size == d->word)
        emit(d, USP_EFFECT_STORE, reg, SP, -size);
    emit(d, USP_EFFECT_SET, SP, SP, -size);
}

static void push_constant(decoder *d, int64_t value) {
    emit(d, USP_EFFECT_SET, USP_SCRATCH_REGISTER, USP_NO_REGISTER, value);
    push(d, USP_SCRATCH_REGISTER);
}

static void pop(decoder *d, unsigned reg) {
    if (d->f.is_16_bit)
        clobber(d, reg);
    else
        emit(d, USP_EFFECT_LOAD, reg, SP, 0);
    if (reg != SP)
        emit(d, USP_EFFECT_SET, SP, SP, d->f.is_16_bit ? 2 : d->word);
}

static void exchange(decoder *d, unsigned a, unsigned b) {
    emit(d, USP_EFFECT_SET, USP_SCRATCH_REGISTER, a, 0);
    emit(d, USP_EFFECT_SET, a, b, 0);
    emit(d, USP_EFFECT_SET, b, USP_SCRATCH_REGISTER, 0);
}

static void sum(decoder *d, bool subtracts, unsigned reg, unsigned index) {
    reg = dwarf_number(d, reg);
    usp_emit_sum(d->out, subtracts, reg, reg, dwarf_number(d, index), 0);
}

static bool add_constant(decoder *d, unsigned reg, bool subtracts) {
    if (!is_word_sized(d) || reg == USP_NO_REGISTER)
        return false;
    emit(d, USP_EFFECT_SET, reg, reg, subtracts ? -d->f.immediate : d->f.immediate);
    return true;
}

/* A 32-bit move clears the upper half, so it too sets a whole word. */
static bool move_constant(decoder *d, unsigned reg) {
    int64_t value = d->f.immediate;
    if (d->f.is_16_bit || value != (int32_t)value || (value < 0 && !is_word_sized(d)))
        return false;
    emit(d, USP_EFFECT_SET, reg, USP_NO_REGISTER, value);
    return true;
}

static void branch(decoder *d, usp_flow flow, unsigned condition) {
    uint64_t target = d->address + d->f.size + (uint64_t)d->f.immediate;
    usp_emit_branch(d->out, flow, target & usp_arch_word_mask(d->arch));
    d->out->condition = (uint8_t)condition;
}

/* A loop that probes a large frame page by page ends in `cmp sp, limit; jne`. However often it
 * turns, sp ends at the limit. */
static void close_probe_loop(decoder *d) {
    enum { LONGEST_LOOP = 32 };
    if (d->f.immediate >= 0 || d->f.immediate < -LONGEST_LOOP)
        return;
    uint32_t compare = usp_code_peek(d->code, d->address - 3, 3);
    uint32_t rex = d->word == 8 ? compare & 0xff : 0x48;
    if ((compare & 0xc7ff00) == 0xc43900 && (rex & ~(uint32_t)USP_REX_R) == 0x48)
        emit(d, USP_EFFECT_SET, SP, usp_bit_field(compare, 19, 3) | (rex & USP_REX_R ? 8 : 0), 0);
}

/* The head of a PLT, or of Apple's stub helper, jumps to a resolver that removes two words. */
static bool jumps_to_resolver(const decoder *d) {
    if (!d->f.is_memory || d->f.index != USP_NO_REGISTER)
        return false;
    uint32_t opcode = usp_code_peek(d->code, d->address - 6, 2);
    uint32_t operand = usp_code_peek(d->code, d->address - 4, 4);
    uint32_t distance = (uint32_t)d->f.displacement - operand + (d->word == 8 ? d->f.size : 0);
    if (opcode == 0x35ff || opcode == 0xb3ff) /* push the word before the one jumped through */
        return distance == (uint32_t)d->word;
    return d->word == 8 && operand >> 16 == 0x5341 && /* lea r11; push r11 */
           usp_code_peek(d->code, d->address - 9, 3) == 0x1d8d4c;
}

static void jump_indirectly(decoder *d) {
    if (d->f.index != USP_NO_REGISTER && d->f.base == USP_NO_REGISTER) {
        d->out->flow = USP_FLOW_SWITCH;
        d->out->target = (uint32_t)d->f.displacement;
        emit(d, USP_EFFECT_LOAD_ENTRY, d->arch->pc, USP_NO_REGISTER, 0);
        return;
    }
    d->out->flow = USP_FLOW_JUMP;
    read_operand(d, d->arch->pc);
    if (jumps_to_resolver(d))
        emit(d, USP_EFFECT_SET, SP, SP, 2 * d->word);
}

static void decode_group_ff(decoder *d) {
    switch (d->f.reg & 7) {
    case 0:
    case 1:
        clobber(d, d->f.rm);
        break;
    case 2:
        d->out->flow = USP_FLOW_CALL;
        read_operand(d, d->arch->pc);
        break;
    case 4:
        jump_indirectly(d);
        break;
    case 6:
        read_operand(d, USP_SCRATCH_REGISTER);
        push(d, d->out->clobbered ? USP_NO_REGISTER : USP_SCRATCH_REGISTER);
        break;
    default:
        d->out->flow = USP_FLOW_STOP;
    }
}

static void decode_group_f6(decoder *d) {
    unsigned operation = d->f.reg & 7;
    if (operation == 2 || operation == 3) { /* not, neg */
        apply_writes(d, d->f.opcode & 1 ? 'm' : 'M');
    } else if (operation > 3) { /* multiply, divide */
        clobber(d, AX);
        clobber(d, d->f.opcode & 1 ? DX : AX);
    }
}

/* This function, decode_control and decode_arithmetic return false for an instruction that they
 * leave to `plain_writes`. */

static bool decode_stack_operation(decoder *d) {
    const usp_x86_fields *f = &d->f;
    switch (f->opcode >= 0x50 && f->opcode < 0x60 ? f->opcode & ~7 : f->opcode) {
    case 0x50:
        push(d, opcode_register(d));
        return true;
    case 0x58:
        pop(d, opcode_register(d));
        return true;
    case 0x06: /* segment registers and flags */
    case 0x0e:
    case 0x16:
    case 0x1e:
    case 0x9c:
        push(d, USP_NO_REGISTER);
        return true;
    case 0x07:
    case 0x17:
    case 0x1f:
    case 0x9d:
        pop(d, USP_SCRATCH_REGISTER);
        return true;
    case 0x60: /* pusha */
        for (unsigned reg = AX; reg <= DI; reg++)
            push(d, reg == SP ? USP_NO_REGISTER : reg);
        return true;
    case 0x61: /* popa */
        for (unsigned reg = DI + 1; reg-- > AX;)
            pop(d, reg == SP ? USP_SCRATCH_REGISTER : reg);
        return true;
    case 0x68:
    case 0x6a:
        push_constant(d, f->immediate);
        return true;
    case 0x8f:
        pop(d, USP_SCRATCH_REGISTER);
        write_operand(d, USP_SCRATCH_REGISTER);
        return true;
    case 0xc8: /* enter */
        push(d, BP);
        emit(d, USP_EFFECT_SET, BP, SP, 0);
        emit(d, USP_EFFECT_SET, SP, SP, -(f->immediate & 0xffff));
        clobber(d, f->immediate >> 16 ? SP : USP_NO_REGISTER);
        return true;
    case 0xc9: /* leave */
        emit(d, USP_EFFECT_SET, SP, BP, 0);
        pop(d, BP);
        return true;
    default:
        return false;
    }
}

/* A call to the next instruction is a way to read the pc, if that instruction takes it off the
 * stack or works on it there. Otherwise the callee never returns and happens to come next. */
static bool only_reads_pc(const decoder *d) {
    if (d->f.immediate != 0)
        return false;
    uint32_t next = usp_code_peek(d->code, d->address + d->f.size, 4);
    if (next == 0) /* no function follows */
        return true;
    if (d->word == 8 && (next & 0xf0) == 0x40)
        next >>= 8;
    bool pops = (next & 0xf8) == 0x58;
    bool addresses_top_of_stack = (next & 0xffc700) == 0x240400;
    return pops || addresses_top_of_stack;
}

static bool decode_control(decoder *d) {
    const usp_x86_fields *f = &d->f;
    switch (f->opcode >> 4 == 7 ? 0x70 : f->opcode) {
    case 0x70:
        branch(d, USP_FLOW_JUMP, USP_SOMETIMES);
        if (f->opcode == 0x75)
            close_probe_loop(d);
        return true;
    case 0xe0: /* loop */
    case 0xe1:
    case 0xe2:
    case 0xe3: /* jcxz */
        clobber(d, f->opcode == 0xe3 ? USP_NO_REGISTER : CX);
        branch(d, USP_FLOW_JUMP, USP_SOMETIMES);
        return true;
    case 0xe8:
        if (only_reads_pc(d))
            push(d, USP_NO_REGISTER);
        else
            branch(d, USP_FLOW_CALL, USP_ALWAYS);
        return true;
    case 0xe9:
    case 0xeb:
        branch(d, USP_FLOW_JUMP, USP_ALWAYS);
        return true;
    case 0xc2:
    case 0xc3:
        d->out->flow = USP_FLOW_RETURN;
        d->out->popped = (uint16_t)f->immediate;
        pop(d, d->arch->pc);
        return true;
    case 0xcd: /* Linux's int 80 and Windows' int 2e return */
        if ((uint8_t)f->immediate != 0x80 && f->immediate != 0x2e)
            return false;
        d->out->flow = USP_FLOW_SYSTEM_CALL;
        return true;
    case 0xff:
        decode_group_ff(d);
        return true;
    default:
        return false;
    }
}

static bool decode_arithmetic(decoder *d) {
    const usp_x86_fields *f = &d->f;
    unsigned operation = f->reg & 7;
    bool is_word = is_word_sized(d);
    switch (f->opcode) {
    case 0x01: /* add, sub */
    case 0x29:
        if (is_word && !f->is_memory)
            sum(d, f->opcode == 0x29, f->rm, f->reg);
        return is_word;
    case 0x03:
    case 0x2b:
        if (is_word) {
            read_operand(d, USP_SCRATCH_REGISTER);
            sum(d, f->opcode == 0x2b, f->reg,
                d->out->clobbered ? USP_NO_REGISTER : USP_SCRATCH_REGISTER);
        }
        return is_word;
    case 0x05:
    case 0x2d:
        return add_constant(d, AX, f->opcode == 0x2d);
    case 0x80:
    case 0x82:
        return operation == GROUP_CMP;
    case 0x81:
    case 0x83:
        return operation == GROUP_CMP || ((operation == GROUP_ADD || operation == GROUP_SUB) &&
                                          add_constant(d, f->rm, operation == GROUP_SUB));
    case 0x87:
        if (is_word && !f->is_memory)
            exchange(d, f->reg, f->rm);
        return is_word && !f->is_memory;
    case 0x89:
        if (is_word)
            write_operand(d, f->reg);
        return is_word;
    case 0x8b:
        d->out->is_padding = is_word && f->rm == f->reg;
        if (is_word)
            read_operand(d, f->reg);
        return is_word;
    case 0x8d: /* lea */
        if (!is_word || !has_simple_address(d))
            return false;
        d->out->is_padding = f->base == f->reg && f->displacement == 0;
        emit(d, USP_EFFECT_SET, f->reg, f->base, f->displacement);
        return true;
    case 0xc7:
        if (operation != 0) /* xbegin, which may set ax, as the tables say */
            return false;
        if (f->is_memory && has_simple_address(d))
            emit(d, USP_EFFECT_STORE, USP_NO_REGISTER, f->base, f->displacement);
        return f->is_memory || move_constant(d, f->rm);
    case 0xf6:
    case 0xf7:
        decode_group_f6(d);
        return true;
    default:
        return f->opcode >> 3 == 0xb8 >> 3 && move_constant(d, opcode_register(d));
    }
}

static void decode_plain(decoder *d) {
    if (d->f.opcode >> 3 == 0x90 >> 3) {
        d->out->is_padding = opcode_register(d) == AX && !d->f.repeat;
        if (is_word_sized(d)) {
            exchange(d, AX, opcode_register(d));
        } else if (opcode_register(d) != AX) {
            clobber(d, AX);
            clobber(d, opcode_register(d));
        }
    } else if (d->f.opcode == 0 && d->f.base == AX && d->f.reg == AX && d->f.size == 2) {
        d->out->flow = USP_FLOW_STOP;                  /* zeros between functions */
    } else if (d->f.opcode == 0xdf && d->f.rm == AX) { /* fnstsw */
        clobber(d, AX);
    } else if (d->f.opcode == 0xb0 && usp_code_peek(d->code, d->address - 2, 2) == 0xc031) {
        emit(d, USP_EFFECT_SET, AX, USP_NO_REGISTER, (uint8_t)d->f.immediate); /* xor; mov al */
    } else if (!decode_arithmetic(d) && !decode_stack_operation(d) && !decode_control(d)) {
        apply_writes(d, plain_writes[d->f.opcode]);
    }
}

static void decode_escaped(decoder *d) {
    const usp_x86_fields *f = &d->f;
    uint8_t opcode = f->opcode;
    bool writes_vector = (opcode == 0x7e && f->repeat) || (opcode >> 1 == 0x2c >> 1 && !f->repeat);
    if (writes_vector || (opcode == 0xba && (f->reg & 7) == 4)) /* bt */
        return;
    if (f->is_vector) { /* the mask instructions reuse the opcodes of cmov and set */
        if (opcode == 0x93 || (opcode >> 1 == 0x78 >> 1 && f->repeat))
            clobber(d, f->reg);
        else if (opcode >> 4 != 4 && opcode >> 4 != 9)
            apply_writes(d, escaped_writes[opcode]);
    } else if (opcode >> 4 == 8) {
        branch(d, USP_FLOW_JUMP, USP_SOMETIMES);
    } else if (opcode == 0x05 || opcode == 0x34) {
        d->out->flow = USP_FLOW_SYSTEM_CALL;
    } else if (opcode == 0xa0 || opcode == 0xa8) {
        push(d, USP_NO_REGISTER);
    } else if (opcode == 0xa1 || opcode == 0xa9) {
        pop(d, USP_SCRATCH_REGISTER);
    } else {
        d->out->is_padding = opcode == 0x1f;
        apply_writes(d, escaped_writes[opcode]);
        if (opcode == 0xa2) /* cpuid */
            clobber(d, BX);
        if (opcode == 0xb0 || opcode == 0xb1 || opcode == 0xc7) /* cmpxchg */
            clobber(d, AX);
        if (opcode == 0xc7)
            clobber(d, DX);
    }
}

/* The three-byte maps hold vector instructions. Only those for bit manipulation, extraction and
 * string search write general registers. */
static void decode_long(decoder *d) {
    const usp_x86_fields *f = &d->f;
    bool is_0f38 = f->map == USP_X86_MAP_0F38;
    bool is_big_endian_store = is_0f38 && f->opcode == 0xf1 && !f->repeat;
    if (is_0f38 && f->is_vector && (f->opcode == 0xf3 || f->opcode == 0xf6))
        clobber(d, f->vector_register);
    if (f->opcode >> 3 == 0xf0 >> 3 && f->opcode != 0xf3 && !is_big_endian_store)
        clobber(d, f->reg);
    if (!is_0f38 && f->opcode >> 2 == 0x14 >> 2)
        clobber(d, f->rm);
    if (!is_0f38 && (f->opcode == 0x61 || f->opcode == 0x63))
        clobber(d, CX);
}

static bool decode(const usp_arch *arch, const usp_memory *code, uint64_t address,
                   usp_instruction *instruction) {
    uint8_t copy[USP_X86_LOOKAHEAD];
    usp_bytes bytes;
    if (!usp_bytes_slice((usp_bytes){code->window, code->window_size},
                         address - code->window_address, sizeof copy, &bytes)) {
        memset(copy, 0, sizeof copy);
        bytes = (usp_bytes){copy, USP_X86_MAX_SIZE};
        while (bytes.size && !usp_memory_read(code, address, copy, bytes.size))
            bytes.size--;
    }
    decoder d = {arch, code, address, arch->word_size, .out = instruction};
    if (!usp_x86_split(bytes.data, d.word == 8, &d.f) || d.f.size > bytes.size)
        return false;
    instruction->size = d.f.size;
    if (d.f.map == USP_X86_MAP_PLAIN)
        decode_plain(&d);
    else if (d.f.map == USP_X86_MAP_0F)
        decode_escaped(&d);
    else if (d.f.map <= USP_X86_MAP_0F3A)
        decode_long(&d);
    return true;
}

bool usp_x86_decode(const usp_memory *code, uint64_t address, usp_instruction *instruction) {
    return decode(&usp_arch_x86, code, address, instruction);
}

bool usp_x86_64_decode(const usp_memory *code, uint64_t address, usp_instruction *instruction) {
    return decode(&usp_arch_x86_64, code, address, instruction);
}

static bool sets_frame_pointer(uint32_t first) {
    return (first & 0xffffff) == 0xec8b55 || (first & 0xffffff) == 0xe58955 || first == 0xe5894855;
}

/* A push, or sub sp. */
static bool lowers_sp(uint32_t first) {
    return (first & 0xf8) == 0x50 || (first & 0xfd) == 0x68 || (first & 0xfcff) == 0x5441 ||
           (first & 0xfffd) == 0xec81 || (first & 0xfffdff) == 0xec8148;
}

/* The last bytes of the nops that assemblers pad with. */
static bool ends_nop(uint32_t last) {
    uint32_t half = last >> 16;
    return last >> 24 == 0x90 || last == 0 || last == 0x0000441f || half == 0x001f ||
           half == 0x0040 || half == 0x0076 || half == 0x0026;
}

usp_likeness usp_x86_test_entry(const usp_memory *code, uint64_t address) {
    enum {
        ALIGNMENT = 16,
        INT3 = 0xcc,
        RET = 0xc3,
        JMP = 0xe9,
        SHORT_JMP = 0xeb,
    };
    uint32_t first = usp_code_peek(code, address, 4);
    uint32_t before = usp_code_peek(code, address - 4, 4);
    bool is_aligned = address % ALIGNMENT == 0;
    if ((first & 0xff) == INT3)
        return USP_UNLIKE_ENTRY;
    bool is_patchable = (first & 0xf8ffff) == 0x50ff8b; /* mov edi, edi; push */
    if (sets_frame_pointer(first) || is_patchable ||
        (is_aligned && before >> 16 == (INT3 << 8 | INT3)))
        return USP_LIKE_ENTRY;
    bool follows_end =
        before >> 24 == INT3 || before >> 24 == RET || (before & 0xff00ff00) == 0xc200;
    if (!lowers_sp(first))
        return follows_end ? USP_MAYBE_ENTRY : USP_UNLIKE_ENTRY;
    if (is_aligned && (follows_end || (ends_nop(before) && (first & 0xfd) != 0x68)))
        return USP_LIKE_ENTRY;
    bool follows_jump =
        usp_code_peek(code, address - 5, 1) == JMP || usp_bit_field(before, 16, 8) == SHORT_JMP;
    return follows_end || follows_jump ? USP_MAYBE_ENTRY : USP_UNLIKE_ENTRY;
}
