#include "format/wasm/code.h"

enum {
    NULLABLE_REFERENCE = 0x63,
    REFERENCE = 0x64,
    MEMARG_NAMES_MEMORY = 1 << 6,
    FIRST_CATCH_ALL = 2,
    MISC_PREFIX = 0xfc,
    SIMD_PREFIX = 0xfd,
    ATOMIC_PREFIX = 0xfe,
};

typedef enum operands {
    UNKNOWN,
    NOTHING,
    INDEX,
    TWO_INDEXES,
    INTEGER, /* or a heap type */
    BLOCK_TYPE,
    MEMARG,
    MEMARG_AND_LANE,
    ONE_BYTE,
    FOUR_BYTES,
    EIGHT_BYTES,
    SIXTEEN_BYTES,
    LABELS,
    VALUE_TYPES,
    CATCHES,
    CAST_BRANCH,
} operands;

/* Opcodes from the end of the previous run up to `last`. */
typedef struct run {
    uint32_t last;
    operands operands;
} run;

static const run plain_runs[] = {
    {0x01, NOTHING},     {0x04, BLOCK_TYPE},  {0x05, NOTHING},       {0x06, BLOCK_TYPE},
    {0x09, INDEX},       {0x0b, NOTHING},     {0x0d, INDEX},         {0x0e, LABELS},
    {0x0f, NOTHING},     {0x10, INDEX},       {0x11, TWO_INDEXES},   {0x12, INDEX},
    {0x13, TWO_INDEXES}, {0x15, INDEX},       {0x17, UNKNOWN},       {0x18, INDEX},
    {0x1b, NOTHING},     {0x1c, VALUE_TYPES}, {0x1e, UNKNOWN},       {0x1f, CATCHES},
    {0x26, INDEX},       {0x27, UNKNOWN},     {0x3e, MEMARG},        {0x40, INDEX},
    {0x42, INTEGER},     {0x43, FOUR_BYTES},  {0x44, EIGHT_BYTES},   {0xc4, NOTHING},
    {0xcf, UNKNOWN},     {0xd0, INTEGER},     {0xd1, NOTHING},       {0xd2, INDEX},
    {0xd4, NOTHING},     {0xd6, INDEX},       {UINT32_MAX, UNKNOWN},
};

static const run gc_runs[] = {
    {1, INDEX},    {5, TWO_INDEXES},  {7, INDEX},    {10, TWO_INDEXES},
    {14, INDEX},   {15, NOTHING},     {16, INDEX},   {19, TWO_INDEXES},
    {23, INTEGER}, {25, CAST_BRANCH}, {30, NOTHING}, {UINT32_MAX, UNKNOWN},
};

/* Saturating conversions, bulk memory, tables, wide arithmetic and half precision. */
static const run misc_runs[] = {
    {7, NOTHING},      {8, TWO_INDEXES}, {9, INDEX},        {10, TWO_INDEXES},     {11, INDEX},
    {12, TWO_INDEXES}, {13, INDEX},      {14, TWO_INDEXES}, {17, INDEX},           {18, UNKNOWN},
    {22, NOTHING},     {47, UNKNOWN},    {49, MEMARG},      {UINT32_MAX, UNKNOWN},
};

/* From 0x100 on they are relaxed SIMD, then half precision. */
static const run simd_runs[] = {
    {0x0b, MEMARG},    {0x0d, SIXTEEN_BYTES},   {0x14, NOTHING},       {0x22, ONE_BYTE},
    {0x53, NOTHING},   {0x5b, MEMARG_AND_LANE}, {0x5d, MEMARG},        {0x120, NOTHING},
    {0x122, ONE_BYTE}, {0x14f, NOTHING},        {UINT32_MAX, UNKNOWN},
};

static const run atomic_runs[] = {
    {0x02, MEMARG}, {0x03, ONE_BYTE}, {0x0f, UNKNOWN}, {0x4e, MEMARG}, {UINT32_MAX, UNKNOWN},
};

static operands look_up(const run *runs, uint32_t opcode) {
    while (opcode > runs->last)
        runs++;
    return runs->operands;
}

static operands take_form(usp_cursor *c, uint8_t opcode) {
    switch (opcode) {
    case USP_WASM_LOCAL_GET: /* half of all instructions are among these */
    case USP_WASM_LOCAL_SET:
    case USP_WASM_LOCAL_TEE:
        return INDEX;
    case USP_WASM_I32_CONST:
    case USP_WASM_I64_CONST:
        return INTEGER;
    case USP_WASM_GC_PREFIX:
        return look_up(gc_runs, usp_wasm_take_u32(c));
    case MISC_PREFIX:
        return look_up(misc_runs, usp_wasm_take_u32(c));
    case SIMD_PREFIX:
        return look_up(simd_runs, usp_wasm_take_u32(c));
    case ATOMIC_PREFIX:
        return look_up(atomic_runs, usp_wasm_take_u32(c));
    default:
        return look_up(plain_runs, opcode);
    }
}

uint8_t usp_wasm_take_value_type(usp_cursor *c) {
    uint8_t type = usp_cursor_u8(c);
    if (type == NULLABLE_REFERENCE || type == REFERENCE)
        usp_cursor_sleb128(c);
    return type;
}

/* A value type, or else a signed number: a type's index. */
static void skip_block_type(usp_cursor *c) {
    if (usp_wasm_take_value_type(c) & 0x80)
        usp_cursor_sleb128(c);
}

static void skip_memarg(usp_cursor *c) {
    if (usp_wasm_take_u32(c) & MEMARG_NAMES_MEMORY)
        usp_wasm_take_u32(c);
    usp_cursor_uleb128(c);
}

static void skip_list(usp_cursor *c, operands form) {
    for (uint32_t left = usp_wasm_take_count(c); left > 0; left--) {
        if (form == VALUE_TYPES) {
            usp_wasm_take_value_type(c);
            continue;
        }
        if (form == CATCHES && usp_cursor_u8(c) < FIRST_CATCH_ALL)
            usp_wasm_take_u32(c); /* the tag */
        usp_wasm_take_u32(c);
    }
}

static int64_t take_operands(usp_cursor *c, operands form) {
    static const uint8_t fixed_sizes[] = {
        [NOTHING] = 0, [ONE_BYTE] = 1, [FOUR_BYTES] = 4, [EIGHT_BYTES] = 8, [SIXTEEN_BYTES] = 16};
    switch (form) {
    case UNKNOWN:
        usp_cursor_fail(c, "an instruction is not known");
        return 0;
    case INDEX:
        return usp_wasm_take_u32(c);
    case INTEGER:
        return usp_cursor_sleb128(c);
    case TWO_INDEXES:
        usp_wasm_take_u32(c);
        usp_wasm_take_u32(c);
        return 0;
    case BLOCK_TYPE:
        skip_block_type(c);
        return 0;
    case MEMARG:
    case MEMARG_AND_LANE:
        skip_memarg(c);
        usp_cursor_skip(c, form == MEMARG_AND_LANE);
        return 0;
    case LABELS:
        skip_list(c, form);
        return usp_wasm_take_u32(c);
    case CATCHES:
        skip_block_type(c);
        skip_list(c, form);
        return 0;
    case VALUE_TYPES:
        skip_list(c, form);
        return 0;
    case CAST_BRANCH:
        usp_cursor_u8(c);
        usp_wasm_take_u32(c);
        usp_cursor_sleb128(c);
        usp_cursor_sleb128(c);
        return 0;
    default:
        usp_cursor_skip(c, fixed_sizes[form]);
        return 0;
    }
}

bool usp_wasm_decode(usp_cursor *c, usp_wasm_instruction *instruction) {
    instruction->position = c->pos;
    instruction->opcode = usp_cursor_u8(c);
    instruction->operand = take_operands(c, take_form(c, instruction->opcode));
    return !c->failure;
}

uint64_t usp_wasm_take_locals(usp_cursor *c) {
    uint64_t total = 0;
    for (uint32_t groups = usp_wasm_take_count(c); groups > 0; groups--) {
        total += usp_wasm_take_u32(c);
        usp_wasm_take_value_type(c);
    }
    return total;
}
