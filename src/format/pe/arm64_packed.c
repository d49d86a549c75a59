/* Expands packed ARM64 unwind data into the codes of the standard prologue and epilogue that it
 * stands for. Stores of floating-point registers and arguments matter only as instructions to
 * count, so they become nops. */
#include "base/bit_field.h"
#include "format/pe/arm64_unwind.h"

enum {
    FLAG_FRAGMENT = 2, /* it has neither prologue nor epilogue */
    FLAG_RESERVED = 3,
};

/* The CR field: what becomes of lr. */
enum {
    LR_STAYS,
    LR_IS_SAVED,
    LR_IS_SIGNED_AND_CHAINED,
    LR_IS_CHAINED,
};

enum {
    WORD_SIZE = 8,
    PAIR_SIZE = 16,
    MAX_SAVED_INTEGERS = 10,
    HOMED_PAIRS = 4,
    LARGEST_PUSH = 512,
    LARGEST_SUBTRACTION = 4080,
    LR_INDEX = USP_AARCH64_LR - 19,
    MAX_INSTRUCTIONS = 24, /* the longest has 20 */
};

_Static_assert(2 * (2 * MAX_INSTRUCTIONS + 2) <= USP_ARM64_MAX_PACKED_CODES, "the codes must fit");

typedef struct standard_prologue {
    struct {
        uint16_t code;   /* of one byte or two */
        bool has_mirror; /* in the epilogue */
    } instructions[MAX_INSTRUCTIONS];
    size_t count;
    uint32_t unallocated; /* the size of the save area, until an instruction allocates it */
} standard_prologue;

static void add(standard_prologue *prologue, uint32_t code, bool has_mirror) {
    prologue->instructions[prologue->count].code = (uint16_t)code;
    prologue->instructions[prologue->count++].has_mirror = has_mirror;
}

static void add_allocation(standard_prologue *prologue, uint32_t size) {
    if (size)
        add(prologue, USP_ARM64_ALLOC_M << 8 | size / PAIR_SIZE, true);
}

/* The first store into the save area allocates it. */
static uint32_t take_unallocated(standard_prologue *prologue) {
    uint32_t size = prologue->unallocated;
    prologue->unallocated = 0;
    return size;
}

/* `index` counts from x19. */
static void add_store(standard_prologue *prologue, uint32_t index, bool is_pair, uint32_t slot) {
    uint32_t words = take_unallocated(prologue) / WORD_SIZE;
    uint32_t in_place = is_pair ? USP_ARM64_SAVE_REGP : USP_ARM64_SAVE_REG;
    if (words == 0)
        add(prologue, in_place << 8 | index << 6 | slot, true);
    else if (is_pair)
        add(prologue, USP_ARM64_SAVE_REGP_X << 8 | index << 6 | (words - 1), true);
    else
        add(prologue, USP_ARM64_SAVE_REG_X << 8 | index << 5 | (words - 1), true);
}

static void add_integer_stores(standard_prologue *prologue, uint32_t count, bool saves_lr) {
    for (uint32_t i = 0; i + 1 < count; i += 2)
        add_store(prologue, i, true, i);
    if (count % 2 && saves_lr) {
        /* No code pairs lr and also moves sp. */
        add_allocation(prologue, take_unallocated(prologue));
        add(prologue, USP_ARM64_SAVE_LRPAIR << 8 | count / 2 << 6 | (count - 1), true);
    } else if (count % 2) {
        add_store(prologue, count - 1, false, count - 1);
    } else if (saves_lr) {
        add_store(prologue, LR_INDEX, false, count);
    }
}

static void add_other_stores(standard_prologue *prologue, uint32_t count, bool have_mirrors) {
    for (uint32_t i = 0; i < count; i++) {
        if (prologue->unallocated)
            add_allocation(prologue, take_unallocated(prologue));
        else
            add(prologue, USP_ARM64_NOP, have_mirrors);
    }
}

static void add_locals(standard_prologue *prologue, uint32_t size, bool is_chained) {
    if (is_chained && size <= LARGEST_PUSH) {
        add(prologue, USP_ARM64_SAVE_FPLR_X | (size / WORD_SIZE - 1), true);
    } else {
        uint32_t first = (uint32_t)usp_min(size, LARGEST_SUBTRACTION);
        add_allocation(prologue, first);
        add_allocation(prologue, size - first);
        if (is_chained)
            add(prologue, USP_ARM64_SAVE_FPLR, true);
    }
    if (is_chained)
        add(prologue, USP_ARM64_SET_FP, false);
}

static bool build_prologue(uint32_t packed, standard_prologue *prologue) {
    uint32_t floats = usp_bit_field(packed, 13, 3);
    floats += floats != 0;
    uint32_t integers = usp_bit_field(packed, 16, 4);
    uint32_t lr_use = usp_bit_field(packed, 21, 2);
    uint32_t frame_size = usp_bit_field(packed, 23, 9) * PAIR_SIZE;
    bool is_chained = lr_use >= LR_IS_SIGNED_AND_CHAINED;
    uint32_t saved_words = integers + (lr_use == LR_IS_SAVED) + floats;
    /* Where no register is saved, Windows counts the homed arguments among the locals. */
    uint32_t homed_pairs = saved_words && usp_bit_field(packed, 20, 1) ? HOMED_PAIRS : 0;
    uint32_t save_area_size = ((saved_words + 1) / 2 + homed_pairs) * PAIR_SIZE;
    if (integers > MAX_SAVED_INTEGERS || frame_size < save_area_size + (is_chained ? PAIR_SIZE : 0))
        return false;

    *prologue = (standard_prologue){.unallocated = save_area_size};
    if (lr_use == LR_IS_SIGNED_AND_CHAINED)
        add(prologue, USP_ARM64_PAC_SIGN_LR, true);
    add_integer_stores(prologue, integers, lr_use == LR_IS_SAVED);
    add_other_stores(prologue, (floats + 1) / 2, true);
    add_other_stores(prologue, homed_pairs, false);
    add_locals(prologue, frame_size - save_area_size, is_chained);
    return true;
}

static void write_code(usp_arm64_unwind *unwind, uint16_t code) {
    if (code > UINT8_MAX)
        unwind->unpacked[unwind->codes.size++] = (uint8_t)(code >> 8);
    unwind->unpacked[unwind->codes.size++] = (uint8_t)code;
}

static void write_codes(usp_arm64_unwind *unwind, const standard_prologue *prologue,
                        bool is_epilogue) {
    for (size_t i = prologue->count; i-- > 0;)
        if (!is_epilogue || prologue->instructions[i].has_mirror)
            write_code(unwind, prologue->instructions[i].code);
    write_code(unwind, USP_ARM64_END);
}

usp_status usp_arm64_unwind_unpack(uint32_t packed, usp_arm64_unwind *unwind, usp_error *err) {
    uint32_t flag = usp_bit_field(packed, 0, 2);
    standard_prologue prologue;
    if (flag == FLAG_RESERVED || !build_prologue(packed, &prologue))
        return usp_fail(err, USP_E_MALFORMED, "packed unwind data describes no possible frame");
    unwind->instruction_count = usp_bit_field(packed, 2, 11);
    unwind->codes = (usp_bytes){unwind->unpacked, 0};
    unwind->epilogues = (usp_bytes){0};
    unwind->ends_with_epilogue = flag != FLAG_FRAGMENT;
    if (flag == FLAG_FRAGMENT)
        write_code(unwind, USP_ARM64_END_C);
    write_codes(unwind, &prologue, false);
    unwind->last_epilogue_codes = (uint32_t)unwind->codes.size;
    write_codes(unwind, &prologue, true);
    return USP_OK;
}
