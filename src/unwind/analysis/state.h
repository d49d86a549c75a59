/* Registers and stack words, in terms of the values that they had where a path began. */
#ifndef USP_UNWIND_ANALYSIS_STATE_H
#define USP_UNWIND_ANALYSIS_STATE_H

#include "machine/instruction.h"

/* What a value is based on, where that is not a register's first value. */
enum {
    USP_VALUE_CONSTANT = USP_NO_REGISTER,
    USP_VALUE_FIRST_NAMED, /* sp gets a new name when it becomes unknown, as by realignment */
    USP_VALUE_LAST_NAMED = 0xfc,
    USP_VALUE_ENTRY, /* unknown, but read from an array */
    USP_VALUE_SUM,   /* unknown, but computed as the target of a switch is */
    USP_VALUE_UNKNOWN,
};

enum {
    USP_MAX_LOADS = 2,
    USP_MAX_SLOTS = 40,
};

/* base + offsets[0]; then for each load, the word at that address + the next offset. */
typedef struct usp_value {
    uint8_t base;
    uint8_t loads;
    int32_t offsets[USP_MAX_LOADS + 1]; /* the unused ones are 0 */
} usp_value;

typedef struct usp_slot {
    usp_value address, contents;
} usp_slot;

typedef struct usp_state {
    const usp_arch *arch;
    usp_value registers[USP_SCRATCH_REGISTER + 1];
    uint64_t stored;   /* the registers whose first value was written to memory */
    uint64_t pushed;   /* those of `stored` that were written below the first sp */
    uint8_t next_name; /* for sp */
    /* If sp has risen by a variable amount: the name for sp's first value plus `raised_by`. */
    uint8_t raised_name;
    usp_value raised_by;
    uint8_t slot_count;
    usp_slot slots[USP_MAX_SLOTS]; /* what the path has written, oldest first */
} usp_state;

static inline usp_value usp_value_of(unsigned base) {
    return (usp_value){.base = (uint8_t)base};
}

static inline bool usp_value_is_known(usp_value value) {
    return value.base <= USP_VALUE_LAST_NAMED;
}

static inline int32_t usp_value_offset(usp_value value) {
    return value.offsets[value.loads];
}

/* Whether `value` is what the register held where the path began. */
static inline bool usp_value_is_first(usp_value value, unsigned reg) {
    return value.base == reg && value.loads == 0 && value.offsets[0] == 0;
}

usp_value usp_value_plus(usp_value value, int64_t amount);
/* Where a loaded value came from. */
usp_value usp_value_source(usp_value value);
/* a - b, if that is a constant. */
bool usp_value_distance(usp_value a, usp_value b, int64_t *distance);
bool usp_value_equals(usp_value a, usp_value b);

void usp_state_init(usp_state *state, const usp_arch *arch);
void usp_state_set(usp_state *state, unsigned reg, usp_value value);
void usp_state_forget(usp_state *state, uint64_t registers);
usp_value usp_state_load(const usp_state *state, usp_value address);
void usp_state_store(usp_state *state, usp_value address, usp_value contents);
void usp_state_execute(usp_state *state, const usp_instruction *instruction);

static inline usp_value usp_state_sp(const usp_state *state) {
    return state->registers[state->arch->sp];
}

static inline void usp_state_move_sp(usp_state *state, int64_t amount) {
    usp_state_set(state, state->arch->sp, usp_value_plus(usp_state_sp(state), amount));
}

#endif
