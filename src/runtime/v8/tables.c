#include "runtime/v8/tables.h"

#include "base/bit_field.h"
#include "base/cursor.h"

usp_v8_position usp_v8_unpack_position(uint64_t packed) {
    enum { IS_IN_BUILTIN = 1, SCRIPT_MASK = (1 << 30) - 1, INLINING_SHIFT = 31 };
    if (packed & IS_IN_BUILTIN)
        return (usp_v8_position){-1, -1};
    return (usp_v8_position){(int32_t)(packed >> 1 & SCRIPT_MASK) - 1,
                             (int32_t)(uint16_t)(packed >> INLINING_SHIFT) - 1};
}

usp_v8_position usp_v8_find_position(const usp_v8_release *release, usp_bytes table, int64_t offset,
                                     bool *is_last) {
    usp_cursor c = usp_cursor_over("source positions", table);
    int64_t entry_offset = -1; /* the function's entry comes before its first bytecode */
    uint64_t packed = 0;
    bool has_later = false;
    while (usp_cursor_remaining(&c) && !has_later) {
        entry_offset += (uint32_t)usp_cursor_uleb128(&c) >> (release->has_breakable_positions + 1);
        uint64_t change = usp_cursor_uleb128(&c);
        has_later = entry_offset > offset;
        if (!has_later)
            packed += change >> 1 ^ (0 - (change & 1));
    }
    if (is_last)
        *is_last = !has_later;
    return usp_v8_unpack_position(c.failure ? 0 : packed);
}

/* The size of the bytecode at `offset`, with the prefix that widens its operands; 0 if unknown. */
static size_t size_of_bytecode(usp_bytes bytecode, usp_bytes sizes, size_t offset) {
    enum { WIDTH_COUNT = 3, PREFIX_COUNT = 4 };
    size_t opcode_count = sizes.size / WIDTH_COUNT;
    usp_cursor c = usp_cursor_at("bytecode", bytecode, offset);
    size_t opcode = usp_cursor_u8(&c);
    size_t width = opcode < PREFIX_COUNT ? 1 + opcode % 2 : 0;
    if (width)
        opcode = usp_cursor_u8(&c);
    if (c.failure || opcode >= opcode_count)
        return 0;
    return (width != 0) + (size_t)sizes.data[width * opcode_count + opcode];
}

bool usp_v8_find_baseline_bytecode(usp_bytes table, usp_bytes bytecode, usp_bytes sizes,
                                   uint64_t code_offset, int64_t *bytecode_offset) {
    /* The table has the length of the prologue's code, and then that of each bytecode's. */
    usp_cursor c = usp_cursor_over("bytecode offsets", table);
    uint64_t end = usp_cursor_uleb128(&c);
    *bytecode_offset = -1;
    for (size_t next = 0; end <= code_offset;) {
        size_t size = size_of_bytecode(bytecode, sizes, next);
        end += usp_cursor_uleb128(&c);
        if (c.failure || size == 0)
            return false;
        *bytecode_offset = (int64_t)next;
        next += size;
    }
    return true;
}

/* Of an instruction's operands, only the first three are ever needed. */
enum { KEPT_OPERANDS = 3, MAX_INSTRUCTIONS = 1 << 16 };

typedef struct instruction {
    unsigned opcode;
    uint64_t operands[KEPT_OPERANDS];
} instruction;

static int64_t signed_operand(uint64_t operand) {
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static bool is_either(unsigned opcode, unsigned first_of_two) {
    return opcode - first_of_two < 2;
}

/* A short repeat has its count in the opcode's byte. It is returned in the form of a long
 * repeat. */
static instruction read_instruction(const usp_v8_opcodes *opcodes, usp_cursor *c) {
    instruction read = {.opcode = usp_cursor_u8(c)};
    if (read.opcode >= opcodes->count)
        return (instruction){opcodes->count - 1U, {read.opcode - opcodes->count}};
    for (size_t i = 0; i < opcodes->operand_counts[read.opcode]; i++) {
        uint64_t operand = usp_cursor_uleb128(c);
        if (i < KEPT_OPERANDS)
            read.operands[i] = operand;
    }
    return read;
}

/* A translation may repeat the instructions that an earlier one has at the same index. */
typedef struct translation_reader {
    const usp_v8_opcodes *opcodes;
    usp_cursor own, earlier;
    uint64_t repeats_left;
    size_t earlier_lag; /* how many instructions `earlier` is behind */
} translation_reader;

static instruction next_instruction(translation_reader *r) {
    if (r->repeats_left == 0) {
        instruction own = read_instruction(r->opcodes, &r->own);
        if (own.opcode != r->opcodes->count - 1U) {
            r->earlier_lag++;
            return own;
        }
        r->repeats_left = own.operands[0];
    }
    for (; r->earlier_lag > 0; r->earlier_lag--)
        read_instruction(r->opcodes, &r->earlier);
    r->repeats_left--;
    return read_instruction(r->opcodes, &r->earlier);
}

size_t usp_v8_translate(const usp_v8_opcodes *opcodes, usp_bytes translations, uint64_t start,
                        usp_v8_translated_call *calls, size_t capacity) {
    translation_reader r = {opcodes, usp_cursor_at("translations", translations, start), {0}, 0, 0};
    instruction begin = read_instruction(opcodes, &r.own);
    r.earlier = usp_cursor_at("translations", translations, start - begin.operands[0]);
    if (!is_either(begin.opcode, opcodes->begin) ||
        !is_either(read_instruction(opcodes, &r.earlier).opcode, opcodes->begin))
        return 0;
    /* The two opcodes after those of JavaScript calls are for builtins, which are counted too. */
    int64_t frames_left = signed_operand(begin.operands[2]);
    size_t count = 0;
    for (size_t i = 0; frames_left > 0; i++) {
        instruction next = next_instruction(&r);
        bool is_call = is_either(next.opcode, opcodes->interpreted_frame);
        if (r.own.failure || r.earlier.failure || i == MAX_INSTRUCTIONS ||
            is_either(next.opcode, opcodes->begin) || (is_call && count == capacity))
            return 0;
        if (is_call)
            calls[count++] = (usp_v8_translated_call){signed_operand(next.operands[0]),
                                                      signed_operand(next.operands[1])};
        frames_left -= is_call || is_either(next.opcode, opcodes->interpreted_frame + 2U);
    }
    return count;
}

usp_v8_safepoints usp_v8_read_safepoints(const usp_v8_release *release, usp_bytes header) {
    usp_cursor c = usp_cursor_at("safepoints", header, release->maglev_safepoint_count);
    uint32_t count = usp_cursor_u32(&c);
    uint32_t shape = usp_cursor_u32(&c);
    bool has_points = shape & 1;
    uint8_t registers_size = (uint8_t)usp_bit_field(shape, 1, 3);
    uint8_t offset_size = (uint8_t)usp_bit_field(shape, 4, 3);
    uint8_t index_size = (uint8_t)usp_bit_field(shape, 7, 3);
    /* An entry also has the offset of its exit, and a byte that counts spilled registers. */
    uint8_t entry_size = (uint8_t)(2 * offset_size + index_size + 1 + registers_size);
    return (usp_v8_safepoints){has_points ? count : 0, entry_size, offset_size, index_size};
}

bool usp_v8_safepoint_at(const usp_v8_safepoints *safepoints, usp_bytes entries, size_t index,
                         uint64_t *code_offset, uint64_t *point) {
    usp_cursor c = usp_cursor_at("safepoints", entries, (uint64_t)index * safepoints->entry_size);
    *code_offset = usp_cursor_uint(&c, safepoints->offset_size);
    uint64_t point_from_one = usp_cursor_uint(&c, safepoints->index_size);
    *point = point_from_one - 1;
    return point_from_one != 0;
}
