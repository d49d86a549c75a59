#include "machine/x86_encoding.h"

/* What follows each opcode.
 *   .  nothing        m  ModRM                 x  undefined
 *   b  a byte         B  ModRM and a byte      p  it is a prefix
 *   w  two bytes      Z  ModRM and z           e  three bytes
 *   z  two or four    t  ModRM, then an immediate if it is TEST
 *   v  as z, or eight o  an address            f  a far pointer
 *   j  four bytes, or two outside 64-bit mode  r  ModRM that always names a register */
static const char plain_operands[] = "mmmmbz..mmmmbz.x" /* 00 */
                                     "mmmmbz..mmmmbz.." /* 10 */
                                     "mmmmbzp.mmmmbzp." /* 20 */
                                     "mmmmbzp.mmmmbzp." /* 30 */
                                     "................" /* 40 */
                                     "................" /* 50 */
                                     "..mmppppzZbB...." /* 60 */
                                     "bbbbbbbbbbbbbbbb" /* 70 */
                                     "BZBBmmmmmmmmmmmm" /* 80 */
                                     "..........f....." /* 90 */
                                     "oooo....bz......" /* a0 */
                                     "bbbbbbbbvvvvvvvv" /* b0 */
                                     "BBw.mmBZe.w..b.." /* c0 */
                                     "mmmmbbx.mmmmmmmm" /* d0 */
                                     "bbbbbbbbjjfb...." /* e0 */
                                     "p.pp..tt......mm" /* f0 */;

static const char escaped_operands[] = "mmmmx.....x.xm.B" /* 00 */
                                       "mmmmmmmmmmmmmmmm" /* 10 */
                                       "rrrrxxxxmmmmmmmm" /* 20 */
                                       "......x.xxxxxxxx" /* 30 */
                                       "mmmmmmmmmmmmmmmm" /* 40 */
                                       "mmmmmmmmmmmmmmmm" /* 50 */
                                       "mmmmmmmmmmmmmmmm" /* 60 */
                                       "BBBBmmm.mmmmmmmm" /* 70 */
                                       "jjjjjjjjjjjjjjjj" /* 80 */
                                       "mmmmmmmmmmmmmmmm" /* 90 */
                                       "...mBmmm...mBmmm" /* a0 */
                                       "mmmmmmmmmmBmmmmm" /* b0 */
                                       "mmBmBBBm........" /* c0 */
                                       "mmmmmmmmmmmmmmmm" /* d0 */
                                       "mmmmmmmmmmmmmmmm" /* e0 */
                                       "mmmmmmmmmmmmmmmm" /* f0 */;

static const bool is_gone_in_64_bit_mode[256] = {
    [0x06] = true, [0x07] = true, [0x0e] = true, [0x16] = true, [0x17] = true,
    [0x1e] = true, [0x1f] = true, [0x27] = true, [0x2f] = true, [0x37] = true,
    [0x3f] = true, [0x60] = true, [0x61] = true, [0x82] = true, [0x9a] = true,
    [0xce] = true, [0xd4] = true, [0xd5] = true, [0xea] = true,
};

enum {
    ESCAPE = 0x0f,
    EVEX = 0x62,
    XOP = 0x8f,
    LONG_VEX = 0xc4,
    SHORT_VEX = 0xc5,
    FIRST_XOP_MAP = 8,
};

typedef struct reader {
    const uint8_t *at;
    bool is_64;
    bool has_address_prefix;
    usp_x86_fields *fields;
} reader;

static int64_t read_signed(reader *r, unsigned size) {
    int64_t value = usp_sign_extend(usp_load_le64(r->at), 8 * size);
    r->at += size;
    return value;
}

static void read_prefixes(reader *r) {
    usp_x86_fields *f = r->fields;
    for (const uint8_t *end = r->at + USP_X86_MAX_SIZE - 1; r->at < end; r->at++) {
        uint8_t byte = *r->at;
        bool is_rex = r->is_64 && byte >> 4 == 4;
        if (!is_rex && plain_operands[byte] != 'p')
            return;
        f->rex = is_rex ? byte : 0;
        f->is_16_bit |= byte == 0x66;
        r->has_address_prefix |= byte == 0x67;
        f->has_odd_address |= byte == 0x64 || byte == 0x65 || byte == 0x67;
        if (byte == 0xf2 || byte == 0xf3)
            f->repeat = byte;
    }
}

/* The VEX, EVEX and XOP prefixes reuse older opcodes. The next byte tells them apart, since a
 * prefix has values there that the old instruction does not allow. */
static bool is_vector_prefix(const reader *r) {
    if (r->at[0] == XOP)
        return (r->at[1] & 0x1f) >= FIRST_XOP_MAP;
    return (r->at[0] == EVEX || r->at[0] == LONG_VEX || r->at[0] == SHORT_VEX) &&
           (r->is_64 || r->at[1] >= 0xc0);
}

static char read_vector_opcode(reader *r) {
    static const uint8_t implied_repeat[] = {0, 0, 0xf3, 0xf2};
    usp_x86_fields *f = r->fields;
    uint8_t prefix = r->at[0];
    bool is_short = prefix == SHORT_VEX;
    uint8_t last = r->at[is_short ? 1 : 2];
    unsigned rex = (r->at[1] >> 5 ^ 7U) & (is_short ? USP_REX_R : 7);
    f->is_vector = true;
    f->map = is_short ? USP_X86_MAP_0F : r->at[1] & (prefix == EVEX ? 7 : 0x1f);
    f->rex = r->is_64 ? (uint8_t)(rex | (!is_short && last >> 7 ? USP_REX_W : 0)) : 0;
    f->vector_register = (last >> 3 ^ 15) & (r->is_64 ? 15 : 7);
    f->repeat = implied_repeat[last & 3];
    r->at += is_short ? 2 : prefix == EVEX ? 4 : 3;
    f->opcode = *r->at++;

    static const char operands_by_map[] = "x?mBxmmxBmZ";
    if (f->map >= sizeof operands_by_map - 1 || (f->map >= FIRST_XOP_MAP) != (prefix == XOP))
        return 'x';
    if (f->map != USP_X86_MAP_0F)
        return operands_by_map[f->map];
    char operands = escaped_operands[f->opcode];
    if (operands == 'B' || f->opcode == 0x77) /* vzeroupper */
        return operands;
    return 'm';
}

/* Reads the opcode, and returns its letter from the tables of operands. */
static char read_opcode(reader *r) {
    usp_x86_fields *f = r->fields;
    if (is_vector_prefix(r))
        return read_vector_opcode(r);
    f->opcode = *r->at++;
    if (r->is_64 && is_gone_in_64_bit_mode[f->opcode])
        return 'x';
    if (f->opcode != ESCAPE)
        return plain_operands[f->opcode];
    f->map = USP_X86_MAP_0F;
    f->opcode = *r->at++;
    if (f->opcode != 0x38 && f->opcode != 0x3a)
        return escaped_operands[f->opcode];
    f->map = f->opcode == 0x38 ? USP_X86_MAP_0F38 : USP_X86_MAP_0F3A;
    f->opcode = *r->at++;
    return f->map == USP_X86_MAP_0F38 ? 'm' : 'B';
}

static uint8_t extend(const usp_x86_fields *f, unsigned number, unsigned rex_bit) {
    return (uint8_t)((number & 7) | (f->rex & rex_bit ? 8 : 0));
}

static void read_modrm(reader *r, bool is_always_register) {
    usp_x86_fields *f = r->fields;
    uint8_t modrm = *r->at++;
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    f->reg = extend(f, modrm >> 3, USP_REX_R);
    if (mode == 3 || is_always_register) {
        f->rm = extend(f, base, USP_REX_B);
        return;
    }
    f->is_memory = true;
    if (r->has_address_prefix && !r->is_64) {
        r->at += mode == 0 && base == 6 ? 2 : mode;
        return;
    }
    f->is_relative = r->is_64 && mode == 0 && base == 5;
    if (base == 4) {
        uint8_t sib = *r->at++;
        uint8_t index = extend(f, sib >> 3, USP_REX_X);
        f->index = index == 4 ? USP_NO_REGISTER : index;
        f->index_shift = sib >> 6;
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != 5;
    if (has_base)
        f->base = extend(f, base, USP_REX_B);
    if (mode != 0 || !has_base)
        f->displacement = (int32_t)read_signed(r, mode == 1 ? 1 : 4);
}

static unsigned immediate_size(const reader *r, char operands) {
    const usp_x86_fields *f = r->fields;
    unsigned full = f->is_16_bit && !(f->rex & USP_REX_W) ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return full;
    case 'j':
        return r->is_64 ? 4 : full;
    case 'v':
        return f->rex & USP_REX_W ? 8 : full;
    case 'o':
        return (r->is_64 ? 8U : 4U) >> r->has_address_prefix;
    case 'f':
        return full + 2;
    case 't':
        return (f->reg & 7) > 1 ? 0 : f->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

bool usp_x86_split(const uint8_t bytes[USP_X86_LOOKAHEAD], bool is_64, usp_x86_fields *fields) {
    *fields =
        (usp_x86_fields){.rm = USP_NO_REGISTER, .base = USP_NO_REGISTER, .index = USP_NO_REGISTER};
    reader r = {.at = bytes, .is_64 = is_64, .fields = fields};
    read_prefixes(&r);
    char operands = read_opcode(&r);
    if (operands == 'x' || operands == 'p')
        return false;
    if (operands == 'm' || operands == 'B' || operands == 'Z' || operands == 't' || operands == 'r')
        read_modrm(&r, operands == 'r');
    unsigned size = immediate_size(&r, operands);
    fields->size = (uint8_t)((size_t)(r.at - bytes) + size);
    if (fields->size > USP_X86_MAX_SIZE)
        return false;
    if (size)
        fields->immediate = read_signed(&r, size);
    return true;
}
