#include "unwind/analysis/state.h"

static const usp_value unknown = {.base = USP_VALUE_UNKNOWN};

usp_value usp_value_plus(usp_value value, int64_t amount) {
    if (!usp_value_is_known(value))
        return value;
    int32_t *offset = &value.offsets[value.loads];
    return __builtin_add_overflow(*offset, amount, offset) ? unknown : value;
}

usp_value usp_value_source(usp_value value) {
    if (value.loads == 0 || usp_value_offset(value) != 0)
        return unknown;
    value.loads--;
    return value;
}

bool usp_value_distance(usp_value a, usp_value b, int64_t *distance) {
    if (a.base != b.base || a.loads != b.loads || !usp_value_is_known(a))
        return false;
    for (size_t i = 0; i < a.loads; i++)
        if (a.offsets[i] != b.offsets[i])
            return false;
    *distance = (int64_t)usp_value_offset(a) - usp_value_offset(b);
    return true;
}

bool usp_value_equals(usp_value a, usp_value b) {
    int64_t distance = 0;
    return usp_value_distance(a, b, &distance) && distance == 0;
}

void usp_state_init(usp_state *state, const usp_arch *arch) {
    state->arch = arch;
    for (unsigned reg = 0; reg < USP_COUNT_OF(state->registers); reg++)
        state->registers[reg] =
            reg < arch->register_count && reg != arch->pc ? usp_value_of(reg) : unknown;
    state->stored = 0;
    state->pushed = 0;
    state->next_name = USP_VALUE_FIRST_NAMED;
    state->raised_name = USP_VALUE_UNKNOWN;
    state->slot_count = 0;
}

static void remove_slot(usp_state *state, size_t index) {
    state->slot_count--;
    memmove(&state->slots[index], &state->slots[index + 1],
            (state->slot_count - index) * sizeof state->slots[0]);
}

/* Drops the slots between the old sp and the new. Anything lower is in a red zone, and stays. */
static void drop_popped_slots(usp_state *state, usp_value old_sp, usp_value new_sp) {
    for (size_t i = state->slot_count; i-- > 0;) {
        int64_t above_old = 0;
        int64_t above_new = 0;
        usp_value address = state->slots[i].address;
        if (usp_value_distance(address, new_sp, &above_new) && above_new < 0 &&
            (!usp_value_distance(address, old_sp, &above_old) || above_old >= 0))
            remove_slot(state, i);
    }
}

void usp_state_set(usp_state *state, unsigned reg, usp_value value) {
    if (reg == state->arch->sp) {
        bool needs_name = !usp_value_is_known(value) || value.base == USP_VALUE_CONSTANT;
        if (needs_name && state->next_name <= USP_VALUE_LAST_NAMED)
            value = usp_value_of(state->next_name++);
        int64_t rise = 0;
        if (!usp_value_distance(value, state->registers[reg], &rise) || rise > 0)
            drop_popped_slots(state, state->registers[reg], value);
    }
    state->registers[reg] = value;
}

void usp_state_forget(usp_state *state, uint64_t registers) {
    registers &= usp_bit(USP_COUNT_OF(state->registers)) - 1;
    for (; registers; registers &= registers - 1)
        usp_state_set(state, usp_lowest_bit(registers), unknown);
}

static size_t find_slot(const usp_state *state, usp_value address) {
    size_t index = 0;
    while (index < state->slot_count && !usp_value_equals(state->slots[index].address, address))
        index++;
    return index;
}

usp_value usp_state_load(const usp_state *state, usp_value address) {
    size_t index = find_slot(state, address);
    if (index < state->slot_count)
        return state->slots[index].contents;
    bool existed = address.base < USP_VALUE_CONSTANT ||
                   (address.base == state->raised_name && usp_value_is_known(address));
    if (!existed || address.loads == USP_MAX_LOADS)
        return unknown;
    address.loads++;
    return address;
}

void usp_state_store(usp_state *state, usp_value address, usp_value contents) {
    const usp_arch *arch = state->arch;
    int64_t distance = 0;
    bool is_on_stack =
        address.base > USP_VALUE_CONSTANT ||
        usp_value_distance(address, usp_state_sp(state), &distance) ||
        (address.loads == 0 &&
         (address.base == arch->sp || address.base == arch->fp || address.base == arch->hot[0]));
    if (!usp_value_is_known(address) || !is_on_stack)
        return;
    if (contents.base < USP_VALUE_CONSTANT && usp_value_is_first(contents, contents.base)) {
        state->stored |= usp_bit(contents.base);
        if (address.base == arch->sp && address.offsets[0] < 0)
            state->pushed |= usp_bit(contents.base);
    }
    size_t index = find_slot(state, address);
    /* Saves come first, so when there is no room one of the later writes is given up. */
    if (index == USP_MAX_SLOTS)
        remove_slot(state, USP_MAX_SLOTS * 3 / 4);
    if (index >= state->slot_count)
        index = state->slot_count++;
    state->slots[index] = (usp_slot){address, contents};
}

static usp_value operand(const usp_state *state, unsigned reg, usp_value if_absent) {
    return reg == USP_NO_REGISTER ? if_absent : state->registers[reg];
}

static usp_value sum(usp_value base, usp_value index, const usp_effect *effect) {
    enum { LARGEST_SHIFT = 31 };
    bool subtracts = effect->kind == USP_EFFECT_SUBTRACT;
    bool has_entry = base.base == USP_VALUE_ENTRY || index.base == USP_VALUE_ENTRY;
    if (index.base == USP_VALUE_CONSTANT && effect->amount <= LARGEST_SHIFT && !has_entry) {
        int64_t amount = index.offsets[0] * ((int64_t)1 << effect->amount);
        return usp_value_plus(base, subtracts ? -amount : amount);
    }
    if (base.base == USP_VALUE_CONSTANT && !subtracts && effect->amount == 0 && !has_entry)
        return usp_value_plus(index, base.offsets[0]);
    return usp_value_of(USP_VALUE_SUM);
}

static usp_value result_of(const usp_state *state, const usp_effect *effect, usp_value base) {
    switch (effect->kind) {
    case USP_EFFECT_SET:
        return usp_value_plus(base, effect->amount);
    case USP_EFFECT_SET_HIGH:
        base.offsets[0] = (int32_t)((uint16_t)base.offsets[0] | (uint32_t)effect->amount << 16);
        return base.base == USP_VALUE_CONSTANT ? base : unknown;
    case USP_EFFECT_LOAD:
        if (base.base == USP_VALUE_SUM)
            return usp_value_of(USP_VALUE_ENTRY);
        return usp_state_load(state, usp_value_plus(base, effect->amount));
    case USP_EFFECT_LOAD_ENTRY:
        return usp_value_of(USP_VALUE_ENTRY);
    default:
        return sum(base, operand(state, effect->index, unknown), effect);
    }
}

/* Some assembly aligns its frame by a variable amount, keeps that, and adds it back at the end. */
static bool raise_by_variable(usp_state *state, const usp_effect *effect) {
    unsigned sp = state->arch->sp;
    if (effect->kind != USP_EFFECT_ADD || effect->reg != sp || effect->base != sp ||
        effect->amount != 0 || state->next_name != USP_VALUE_FIRST_NAMED)
        return false;
    usp_value old = state->registers[sp];
    usp_value size = operand(state, effect->index, unknown);
    if (old.base != sp || old.loads || size.base >= USP_VALUE_CONSTANT)
        return false;
    state->raised_name = state->next_name++;
    state->raised_by = size;
    state->registers[sp] = usp_value_plus(usp_value_of(state->raised_name), old.offsets[0]);
    return true;
}

void usp_state_execute(usp_state *state, const usp_instruction *instruction) {
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const usp_effect *effect = &instruction->effects[i];
        usp_value base = operand(state, effect->base, usp_value_of(USP_VALUE_CONSTANT));
        if (effect->kind == USP_EFFECT_STORE)
            usp_state_store(state, usp_value_plus(base, effect->amount),
                            operand(state, effect->reg, unknown));
        else if (!raise_by_variable(state, effect))
            usp_state_set(state, effect->reg, result_of(state, effect, base));
    }
    usp_state_forget(state, instruction->clobbered);
}
