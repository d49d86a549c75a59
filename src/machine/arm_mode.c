/* Nearly any bytes decode in both modes, so the guess rests on how common each word is in each.
 * Most ARM instructions have the condition "always" in their top bits, and few pairs of Thumb
 * halfwords look like that. */
#include "machine/arm_mode.h"

#include "machine/instruction.h"

enum {
    WORD = 4,
    WORDS_ON_EACH_SIDE = 16,
    /* The mode may change a few words away, so the code beyond a word counts for at most this. */
    MOST_WEIGHT_OF_A_SIDE = 12,
};

/* Linkers put `bx pc` and a filler before an ARM stub that Thumb code jumps to. */
static bool is_thumb_head_of_stub(uint32_t word) {
    return word == 0x46c04778 || word == 0xe7fd4778;
}

usp_arm_mode usp_arm_mode_proved(const usp_memory *code, uint64_t address) {
    bool is_thumb =
        address % WORD != 0 || is_thumb_head_of_stub(usp_code_peek(code, address, WORD));
    return is_thumb ? USP_ARM_MODE_THUMB : USP_ARM_MODE_UNKNOWN;
}

static unsigned condition_of(uint32_t word) {
    return usp_bit_field(word, 28, 4);
}

/* Thumb's common `cmp r2, #0` and `ldr r2, [sp]` would pass for short branches forwards. */
static bool is_near_branch(uint32_t word) {
    unsigned condition = condition_of(word);
    unsigned top_of_offset = usp_bit_field(word, 16, 8);
    bool goes_forwards = top_of_offset == 0 && condition != 2 && condition != 9;
    bool is_call = usp_bit_field(word, 24, 1);
    return usp_bit_field(word, 25, 3) == 5 &&
           (is_call ? condition == USP_ALWAYS : condition <= USP_ALWAYS) &&
           (goes_forwards || top_of_offset == UINT8_MAX);
}

/* Conditional ARM instructions come in runs. Thumb's moves, loads and stores repeat their top bits
 * too, so the conditions that those look like do not count. */
static bool repeats_condition(uint32_t word, uint32_t previous) {
    enum { COMMON_IN_THUMB = 1 << 4 | 1 << 6 | 1 << 9 | 1 << 15 };
    return condition_of(word) == condition_of(previous) &&
           !usp_bit_field(COMMON_IN_THUMB, condition_of(word), 1);
}

/* About the binary logarithm of how much more common the word is in ARM code than in Thumb code. */
static int weight_for_arm(uint32_t word, uint32_t previous) {
    unsigned top = usp_bit_field(word, 24, 8);
    if (top >= 0xe1 && top <= 0xe3) /* data processing */
        return 8;
    if (top == 0xe5) /* loads and stores */
        return 5;
    if (is_near_branch(word))
        return 3;
    if (top >= 0xec && top <= 0xef) /* floating point, which both modes encode alike */
        return 0;
    bool is_vector = top >= 0xf2 && top <= 0xf5;
    if (condition_of(word) == USP_ALWAYS || is_vector)
        return 1;
    return repeats_condition(word, previous) ? 0 : -2;
}

static int weight_at(const usp_memory *code, uint64_t address) {
    uint32_t word = usp_code_peek(code, address, WORD);
    if (word == 0 || is_thumb_head_of_stub(word))
        return 0;
    return weight_for_arm(word, usp_code_peek(code, address - WORD, WORD));
}

/* Sums from the farthest word inwards, so that near words can overrule any number of far ones. */
static int weight_of_side(const usp_memory *code, uint64_t address, int64_t step) {
    int weight = 0;
    for (int64_t distance = WORDS_ON_EACH_SIDE; distance > 0; distance--) {
        weight += weight_at(code, address + (uint64_t)(distance * step));
        if (weight > MOST_WEIGHT_OF_A_SIDE)
            weight = MOST_WEIGHT_OF_A_SIDE;
        if (weight < -MOST_WEIGHT_OF_A_SIDE)
            weight = -MOST_WEIGHT_OF_A_SIDE;
    }
    return weight;
}

usp_arm_mode usp_arm_mode_guessed(const usp_memory *code, uint64_t address) {
    if (!usp_memory_holds(code, address))
        return USP_ARM_MODE_UNKNOWN;
    int weight = weight_of_side(code, address, -WORD) + weight_at(code, address) +
                 weight_of_side(code, address, WORD);
    /* A run of floating-point instructions weighs nothing. In Thumb code, words look like such a
     * run only when read from the middle of an instruction, and `address` starts one. So a tie
     * means ARM. */
    return weight >= 0 ? USP_ARM_MODE_ARM : USP_ARM_MODE_THUMB;
}
