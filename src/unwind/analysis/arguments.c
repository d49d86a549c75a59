#include "unwind/analysis/arguments.h"

enum {
    WORD = 4,
    CLEANUP_DISTANCE = 48, /* instructions; MSVC removes the arguments of many calls at once */
    LARGEST_EXCESS = 64,   /* words, either way */
};

uint64_t usp_pushed_or_popped(const usp_arch *arch, const usp_instruction *instruction) {
    bool moves_word = instruction->effect_count > 1 && usp_sp_change(arch, instruction) != 0;
    return moves_word ? usp_bit(instruction->effects[0].reg) : 0;
}

void usp_pushes_note(usp_pushes *pushes, const usp_arch *arch, const usp_instruction *instruction) {
    if (instruction->is_padding)
        return;
    int32_t change = usp_sp_change(arch, instruction);
    uint64_t moved = usp_pushed_or_popped(arch, instruction);
    if (moved && change < 0 && !(pushes->unsaved & moved))
        pushes->argument_size -= change;
    else if (change)
        pushes->argument_size = 0;
    pushes->unsaved &= ~instruction->clobbered;
    if (instruction->effect_count && (moved || instruction->effects[0].kind != USP_EFFECT_STORE))
        pushes->unsaved &= ~usp_bit(instruction->effects[0].reg);
}

/* What the code after a call does to sp, up to its first rise. */
typedef struct cleanup {
    int32_t removed;   /* beyond what was pushed on the way */
    int32_t reclaimed; /* by a subtraction, before all else */
} cleanup;

static cleanup find_cleanup(usp_analysis *analysis, uint64_t address) {
    uint64_t preserved = analysis->request->convention->preserved;
    int64_t height = 0;
    bool has_risen = false;
    usp_instruction next;
    for (size_t i = 0; i < CLEANUP_DISTANCE && usp_analysis_decode(analysis, address, 0, &next);
         i++) {
        int32_t change = usp_sp_change(analysis->arch, &next);
        uint64_t moved = usp_pushed_or_popped(analysis->arch, &next);
        bool is_jump = next.flow == USP_FLOW_JUMP && next.is_direct;
        if (next.flow != USP_FLOW_NEXT && next.flow != USP_FLOW_CALL && !is_jump)
            break;
        if (change < 0 && !moved && height == 0 && !has_risen)
            return (cleanup){.reclaimed = change == INT32_MIN ? 0 : -change};
        /* Small code pops arguments into a spare register, one by one. */
        if ((change > 0 && (moved & preserved)) || (has_risen && change && !(change > 0 && moved)))
            break;
        height += change;
        has_risen |= change > 0;
        if (change > 0 && !moved)
            break;
        address = is_jump && next.condition == USP_ALWAYS ? next.target : address + next.size;
    }
    return (cleanup){.removed = height > 0 ? (int32_t)usp_min((uint64_t)height, INT32_MAX) : 0};
}

bool usp_caller_removes_arguments(usp_analysis *analysis, uint64_t return_address) {
    return find_cleanup(analysis, return_address).removed > 0;
}

/* Control Flow Guard checks a target between the pushing of its arguments and the call. */
static bool checks_next_call(usp_analysis *analysis, uint64_t return_address) {
    usp_instruction next;
    return usp_analysis_decode(analysis, return_address, 0, &next) && next.flow == USP_FLOW_CALL &&
           next.effect_count == 1 && next.effects[0].kind == USP_EFFECT_SET;
}

int32_t usp_guess_popped(usp_analysis *analysis, uint64_t return_address, usp_pushes *pushes,
                         usp_guesses *guesses) {
    if (checks_next_call(analysis, return_address))
        return 0;
    cleanup after = find_cleanup(analysis, return_address);
    /* Code that stores its arguments, rather than pushing them, lowers sp again by what the callee
     * has popped. */
    int32_t all = pushes->argument_size ? pushes->argument_size : after.reclaimed;
    int32_t guess = after.removed >= all ? 0 : all;
    pushes->argument_size = 0;
    if (guesses->count < USP_MAX_GUESSES)
        guesses->corrections[guesses->count++] = guess ? -all : all;
    return guess;
}

/* The best way found so far to make some sum. */
typedef struct way {
    uint8_t cost; /* 1 + the number of corrections, or 0 if there is none */
    int16_t words_behind;
} way;

enum { SUMS = 2 * LARGEST_EXCESS + 1 };

static void allow_corrections(way ways[SUMS], const usp_guesses *guesses, bool is_behind) {
    for (size_t i = 0; i < guesses->count; i++) {
        int32_t words = guesses->corrections[i] / WORD;
        way before[SUMS];
        memcpy(before, ways, sizeof before);
        for (int32_t from = 0; from < SUMS && words; from++) {
            int32_t to = from + words;
            if (to < 0 || to >= SUMS || !before[from].cost ||
                (ways[to].cost && ways[to].cost <= before[from].cost + 1))
                continue;
            ways[to] = (way){(uint8_t)(before[from].cost + 1),
                             (int16_t)(before[from].words_behind + (is_behind ? words : 0))};
        }
    }
}

bool usp_guesses_balance(const usp_guesses *behind, const usp_guesses *ahead, int64_t excess,
                         int32_t *popped_more_behind) {
    *popped_more_behind = 0;
    int64_t wanted = LARGEST_EXCESS + excess / WORD;
    if (excess == 0 || excess % WORD != 0 || wanted < 0 || wanted >= SUMS)
        return excess == 0;
    way ways[SUMS] = {[LARGEST_EXCESS] = {.cost = 1}};
    allow_corrections(ways, ahead, false);
    allow_corrections(ways, behind, true);
    *popped_more_behind = WORD * ways[wanted].words_behind;
    return ways[wanted].cost != 0;
}
