/* A fast path, which equals cfi.c and cfi_program.c wherever it answers.
 *
 * It reads without the cursor. An entry is taken only if the section goes on for SLACK bytes after
 * it, which is more than is read between two tests against the entry's end. */
#include "format/dwarf/cfi_common.h"

#include "format/dwarf/cfi_codes.h"

enum {
    SLACK = 32,
    LONGEST_ENTRY = 1 << 18,
    COMMON_ENCODING = PE_PCREL | PE_SDATA4,
    COLUMNS = CFA_OPERAND + 1,
    MORE_BYTES = 0x80, /* the bit that continues a LEB128 number */
    TOO_LARGE = 1 << 21,
};

typedef struct span {
    const uint8_t *at, *end;
} span;

typedef struct common_cie {
    span instructions;
    uint8_t code_alignment, slot_size, return_column;
} common_cie;

typedef struct frame_address {
    uint32_t base, offset;
} frame_address;

typedef struct slots {
    uint8_t depths[COLUMNS]; /* in slots below the CFA; 0 if the register is not saved */
} slots;

/* The fields mean the same as in the `program` of cfi_program.c. */
typedef struct program {
    const usp_arch *arch;
    uint64_t code_alignment, first_location, location, target;
    uint32_t largest_frame;
    bool has_epilogue, starts_with_frame, is_remembering;
    frame_address cfa, initial_cfa, remembered_cfa;
    slots *saved, *initial, *remembered; /* apart, so that the rest can live in registers */
} program;

/* Finds the bytes that follow an entry's length. False unless SLACK more bytes follow them. */
static inline bool find_body(usp_bytes section, uint64_t offset, span *body) {
    if (offset > section.size || section.size - offset < sizeof(uint32_t) + SLACK)
        return false;
    uint32_t length = usp_load_le32(section.data + offset);
    if (length > LONGEST_ENTRY || length > section.size - offset - sizeof(uint32_t) - SLACK)
        return false;
    body->at = section.data + offset + sizeof(uint32_t);
    body->end = body->at + length;
    return true;
}

/* C has the augmentation "zR", and C++ "zPLR": a personality routine and a data area. */
static inline bool read_cie(usp_bytes section, uint64_t offset, common_cie *cie) {
    static const uint8_t plain[] = {0, 0, 0, 0, 1, 'z', 'R', 0};
    static const uint8_t with_handler[] = {0, 0, 0, 0, 1, 'z', 'P', 'L', 'R', 0};
    enum { CODE_ALIGNMENT, DATA_ALIGNMENT, RETURN_COLUMN, DATA_SIZE, DATA };
    enum { PLAIN_DATA_SIZE = 1, HANDLER_DATA_SIZE = 7 };
    span body;
    if (!find_body(section, offset, &body))
        return false;
    bool is_plain = memcmp(body.at, plain, sizeof plain) == 0;
    if (!is_plain && memcmp(body.at, with_handler, sizeof with_handler) != 0)
        return false;
    const uint8_t *fields = body.at + (is_plain ? sizeof plain : sizeof with_handler);
    unsigned data_size = is_plain ? PLAIN_DATA_SIZE : HANDLER_DATA_SIZE;
    unsigned handler_encoding = fields[DATA] & (PE_RELATION | PE_FORMAT);
    cie->instructions = (span){fields + DATA + data_size, body.end};
    cie->code_alignment = fields[CODE_ALIGNMENT];
    cie->slot_size = (uint8_t)(MORE_BYTES - fields[DATA_ALIGNMENT]); /* a negative SLEB128 */
    cie->return_column = fields[RETURN_COLUMN];
    return fields[DATA_SIZE] == data_size && fields[DATA + data_size - 1] == COMMON_ENCODING &&
           (handler_encoding == COMMON_ENCODING || handler_encoding == PE_UDATA4) &&
           cie->code_alignment < MORE_BYTES && (cie->slot_size == 4 || cie->slot_size == 8);
}

/* A ULEB128 of up to three bytes; at least TOO_LARGE if it is longer. */
static inline uint32_t read_number(const uint8_t **at) {
    uint32_t value = *(*at)++;
    if (value < MORE_BYTES)
        return value;
    value += (*(*at)++ - 1u) << 7; /* the 1 takes away the previous byte's MORE_BYTES */
    if (value < MORE_BYTES << 7)
        return value;
    return value + ((*(*at)++ - 1u) << 14);
}

static inline bool define_cfa(program *p, uint32_t base, uint32_t offset) {
    p->cfa = (frame_address){base, offset};
    p->has_epilogue |= (base == p->initial_cfa.base) & (offset == p->initial_cfa.offset);
    p->starts_with_frame |= p->location == p->first_location;
    uint32_t frame = base == p->arch->sp ? offset : INT32_MAX;
    p->largest_frame = frame > p->largest_frame ? frame : p->largest_frame;
    return base < p->arch->register_count && offset < TOO_LARGE;
}

/* The instructions that have no operand in their opcode. */
static USP_ALWAYS_INLINE bool execute_extended(program *p, uint8_t opcode, const uint8_t **at) {
    switch (opcode) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE:
        return true;
    case CFA_ADVANCE_LOC1:
        p->location += *(*at)++ * p->code_alignment;
        return true;
    case CFA_ADVANCE_LOC2:
        p->location += usp_load_le16(*at) * p->code_alignment;
        *at += sizeof(uint16_t);
        return true;
    case CFA_ADVANCE_LOC4:
        p->location += usp_load_le32(*at) * p->code_alignment;
        *at += sizeof(uint32_t);
        return true;
    case CFA_REMEMBER_STATE:
        if (p->is_remembering)
            return false;
        p->has_epilogue = p->is_remembering = true;
        p->remembered_cfa = p->cfa;
        *p->remembered = *p->saved;
        return true;
    case CFA_RESTORE_STATE:
        if (!p->is_remembering)
            return false;
        p->is_remembering = false;
        p->cfa = p->remembered_cfa;
        *p->saved = *p->remembered;
        return true;
    case CFA_DEF_CFA: {
        uint32_t base = *(*at)++;
        return define_cfa(p, base, read_number(at));
    }
    case CFA_DEF_CFA_REGISTER:
        return define_cfa(p, *(*at)++, p->cfa.offset);
    case CFA_GNU_ARGS_SIZE:
        return read_number(at) < TOO_LARGE;
    case CFA_OFFSET_EXTENDED: /* vector registers, which no rule has */
        return read_number(at) - COLUMNS < COLUMNS && read_number(at) < TOO_LARGE;
    case CFA_RESTORE_EXTENDED:
        return read_number(at) - COLUMNS < COLUMNS;
    default:
        return false;
    }
}

/* The tests are in the order of a prologue, which repeats: advance, grow the frame, save. */
static USP_ALWAYS_INLINE bool run(program *p, span *instructions) {
    const uint8_t *at = instructions->at;
    const uint8_t *end = instructions->end;
    while (at < end && p->location <= p->target) {
        uint8_t opcode = *at++;
        uint8_t operand = opcode & CFA_OPERAND;
        if (opcode - operand == CFA_ADVANCE_LOC) {
            p->location += operand * p->code_alignment;
        } else if (opcode == CFA_DEF_CFA_OFFSET) {
            if (!define_cfa(p, p->cfa.base, read_number(&at)))
                return false;
        } else if (opcode - operand == CFA_OFFSET) {
            uint8_t depth = *at++;
            if (depth == 0 || depth >= MORE_BYTES)
                return false;
            p->saved->depths[operand] = depth;
        } else if (opcode - operand == CFA_RESTORE) {
            p->saved->depths[operand] = p->initial->depths[operand];
        } else if (!execute_extended(p, opcode, &at)) {
            return false;
        }
    }
    instructions->at = at;
    return at <= end;
}

/* A register that an epilogue has popped has its value back. */
static inline uint32_t depth_of(const program *p, const common_cie *cie, unsigned column) {
    const usp_arch *arch = p->arch;
    uint32_t depth = (uint32_t)p->saved->depths[column] * cie->slot_size;
    bool is_popped = (column != arch->pc) & (p->cfa.base == arch->sp) & (depth > p->cfa.offset) &
                     (depth <= p->largest_frame);
    return is_popped || column == USP_NO_REGISTER ? 0 : depth;
}

static USP_ALWAYS_INLINE bool shows_epilogues(program *p, span rest) {
    if (p->starts_with_frame || p->has_epilogue)
        return true;
    while (!p->has_epilogue && rest.at < rest.end) {
        p->target = p->location;
        if (!run(p, &rest))
            return false;
    }
    return p->has_epilogue || p->location == p->first_location;
}

bool usp_cfi_read_common_row(const usp_cfi_section *section, uint64_t offset, const usp_arch *arch,
                             uint64_t address, bool must_show_epilogues, usp_common_row *result) {
    enum { CIE_DISTANCE = 0, START = 4, SIZE = 8, DATA_SIZE = 12, DATA = 13, LARGEST_DATA = 8 };
    usp_prefetch(section->bytes.data, offset + USP_CACHE_LINE); /* with the first, not after it */
    span fde;
    common_cie cie;
    if (section->is_debug_frame || arch->thumb_bit || !find_body(section->bytes, offset, &fde))
        return false;
    uint64_t body_offset = offset + sizeof(uint32_t);
    if (!read_cie(section->bytes, body_offset - usp_load_le32(fde.at + CIE_DISTANCE), &cie) ||
        cie.return_column != (arch->link == USP_NO_REGISTER ? arch->pc : arch->link))
        return false;
    uint64_t start =
        section->address + body_offset + START + (uint64_t)(int32_t)usp_load_le32(fde.at + START);
    uint32_t size = usp_load_le32(fde.at + SIZE);
    result->start = section->word_size == 4 ? (uint32_t)start : start;
    result->end = result->start + size;
    if (size > INT32_MAX || address < result->start || address >= result->end ||
        fde.at[DATA_SIZE] > LARGEST_DATA)
        return false;
    fde.at += DATA + fde.at[DATA_SIZE];

    slots saved = {{0}};
    slots initial = {{0}};
    slots remembered;
    program p = {0};
    p.arch = arch;
    p.code_alignment = cie.code_alignment;
    p.location = p.first_location = result->start;
    p.target = address;
    p.cfa = (frame_address){USP_NO_REGISTER, 0};
    p.initial_cfa = (frame_address){USP_BASE_CFA, 0};
    p.saved = &saved;
    p.initial = &initial;
    p.remembered = &remembered;
    if (!run(&p, &cie.instructions))
        return false;
    p.initial_cfa = p.cfa;
    initial = saved;
    p.starts_with_frame = false;
    if (!run(&p, &fde) || p.cfa.base == USP_NO_REGISTER || p.saved->depths[arch->sp])
        return false;

    result->cfa_register = (uint8_t)p.cfa.base;
    result->cfa_offset = p.cfa.offset;
    result->return_depth = depth_of(&p, &cie, cie.return_column);
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        result->hot_depths[i] = depth_of(&p, &cie, arch->hot[i]);
    return result->return_depth && (!must_show_epilogues || shows_epilogues(&p, fde));
}
