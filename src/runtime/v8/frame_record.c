#include "runtime/v8/frame_record.h"

#include "machine/instruction.h"

enum {
    SP = USP_X86_64_RSP,
    FP = USP_X86_64_RBP,
    PC = USP_X86_64_RIP,
    WORD = 8,
    REGISTER_COUNT = USP_SCRATCH_REGISTER + 1,
    /* The base of sp once a variable amount has been added to it. Only what is pushed after that
     * can be found again. */
    MOVED_SP = REGISTER_COUNT,

    MAX_STORES = 16,
    MAX_WAITING_PATHS = 16,
    MAX_TARGETS = 96,
    BUILTIN_INSTRUCTIONS = 1000,
    GENERATED_INSTRUCTIONS = 32,
};

typedef struct store {
    usp_v8_term address, value;
} store;

typedef struct path {
    uint64_t pc;
    usp_v8_term registers[REGISTER_COUNT];
    store stores[MAX_STORES]; /* the latest ones, as a ring */
    size_t store_count;
} path;

typedef struct search {
    const usp_memory *code;
    bool is_generated;
    size_t instructions_left;
    path waiting[MAX_WAITING_PATHS];
    size_t waiting_count;
    uint64_t targets[MAX_TARGETS]; /* of the jumps that have been followed or put off */
    size_t target_count;
    usp_v8_frame_record best;
} search;

static const usp_v8_term unknown = {USP_V8_UNKNOWN, 0, 0};

static bool is_same(usp_v8_term a, usp_v8_term b) {
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

usp_v8_frame_record usp_v8_record_at_fp(bool is_certain) {
    return (usp_v8_frame_record){{USP_V8_STORED, FP, WORD}, {USP_V8_STORED, FP, 0}, is_certain};
}

usp_v8_frame_record usp_v8_record_at_entry(void) {
    return (usp_v8_frame_record){{USP_V8_STORED, SP, 0}, {USP_V8_SUM, FP, 0}, true};
}

bool usp_v8_record_is_at_fp(const usp_v8_frame_record *record) {
    return is_same(record->caller_fp, usp_v8_record_at_fp(true).caller_fp);
}

static usp_v8_term add(usp_v8_term term, int32_t amount) {
    int64_t offset = (int64_t)term.offset + amount;
    if (amount != 0 && (term.kind != USP_V8_SUM || offset != (int16_t)offset))
        return unknown;
    term.offset = (int16_t)offset;
    return term;
}

static usp_v8_term value_of(const path *p, unsigned reg) {
    return reg < REGISTER_COUNT ? p->registers[reg] : unknown;
}

static bool is_on_stack(const path *p, usp_v8_term address) {
    return address.kind == USP_V8_SUM &&
           (address.base == SP || address.base == FP || address.base == p->registers[SP].base);
}

static usp_v8_term load(const path *p, usp_v8_term address) {
    if (!is_on_stack(p, address))
        return unknown;
    for (size_t age = 1; age <= usp_min(p->store_count, MAX_STORES); age++) {
        const store *earlier = &p->stores[(p->store_count - age) % MAX_STORES];
        if (is_same(earlier->address, address))
            return earlier->value;
    }
    return address.base == MOVED_SP ? unknown
                                    : (usp_v8_term){USP_V8_STORED, address.base, address.offset};
}

static void set_register(path *p, unsigned reg, usp_v8_term value) {
    if (reg == SP && value.kind != USP_V8_SUM) {
        value = (usp_v8_term){USP_V8_SUM, MOVED_SP, 0};
        p->store_count = 0;
    }
    if (reg < REGISTER_COUNT)
        p->registers[reg] = value;
}

static void clobber(path *p, uint64_t registers) {
    for (; registers; registers &= registers - 1)
        set_register(p, usp_lowest_bit(registers), unknown);
}

/* False if the record's words are not known. */
static bool settle(search *s, usp_v8_term return_address, usp_v8_term caller_fp, bool is_certain) {
    if (return_address.kind == USP_V8_UNKNOWN || caller_fp.kind == USP_V8_UNKNOWN)
        return false;
    s->best = (usp_v8_frame_record){return_address, caller_fp, is_certain};
    return true;
}

/* False if the effect changes rbp, which ends the path. Code sets rbp only to point it at a new
 * record, or to load the caller's rbp from the present record. */
static bool apply_effect(search *s, path *p, const usp_effect *effect) {
    usp_v8_term operand = add(value_of(p, effect->base), effect->amount);
    if (effect->kind == USP_EFFECT_STORE) {
        if (is_on_stack(p, operand))
            p->stores[p->store_count++ % MAX_STORES] = (store){operand, value_of(p, effect->reg)};
        return true;
    }
    bool is_followed = effect->kind == USP_EFFECT_SET || effect->kind == USP_EFFECT_LOAD;
    if (effect->reg == FP) {
        if (is_followed)
            settle(s, load(p, add(operand, WORD)), load(p, operand), true);
        return false;
    }
    set_register(p, effect->reg,
                 !is_followed                     ? unknown
                 : effect->kind == USP_EFFECT_SET ? operand
                                                  : load(p, operand));
    return true;
}

static bool is_new_target(search *s, uint64_t target) {
    for (size_t i = 0; i < s->target_count; i++)
        if (s->targets[i] == target)
            return false;
    if (s->target_count == MAX_TARGETS)
        return false;
    s->targets[s->target_count++] = target;
    return true;
}

/* False if the path ends here. */
static bool take_jump(search *s, path *p, const usp_instruction *jump) {
    if (!jump->is_direct) {
        /* An indirect jump is a tail call or the dispatch of the next bytecode, unless it is a
         * switch. */
        if (!s->is_generated && usp_v8_record_is_at_fp(&s->best))
            settle(s, load(p, p->registers[SP]), p->registers[FP], false);
        return false;
    }
    if (jump->condition == USP_ALWAYS) {
        p->pc = jump->target;
        return is_new_target(s, jump->target);
    }
    if (s->waiting_count < MAX_WAITING_PATHS && is_new_target(s, jump->target)) {
        s->waiting[s->waiting_count] = *p;
        s->waiting[s->waiting_count++].pc = jump->target;
    }
    return true;
}

/* False if the path ends here. */
static bool take_instruction(search *s, path *p) {
    usp_instruction instruction;
    if (!usp_decode(&usp_arch_x86_64, s->code, p->pc, 0, &instruction))
        return false;
    p->pc += instruction.size;
    for (size_t i = 0; i < instruction.effect_count; i++)
        if (!apply_effect(s, p, &instruction.effects[i]))
            return false;
    clobber(p, instruction.clobbered);
    switch (instruction.flow) {
    case USP_FLOW_NEXT:
        return true;
    case USP_FLOW_JUMP:
        return take_jump(s, p, &instruction);
    case USP_FLOW_CALL:
        if (s->is_generated)
            s->best = usp_v8_record_at_fp(true);
        clobber(p, (usp_bit(PC) - 1) & ~(usp_bit(SP) | usp_bit(FP)));
        return !s->is_generated;
    case USP_FLOW_RETURN:
        settle(s, p->registers[PC], p->registers[FP], true);
        return false;
    default:
        return false;
    }
}

static usp_v8_frame_record find_record(const usp_memory *code, uint64_t pc, bool is_generated) {
    search s; /* its arrays are large, and are filled as they are used */
    s.code = code;
    s.is_generated = is_generated;
    s.instructions_left = is_generated ? GENERATED_INSTRUCTIONS : BUILTIN_INSTRUCTIONS;
    s.target_count = 0;
    s.best = usp_v8_record_at_fp(false);
    s.waiting[0] = (path){.pc = pc};
    for (unsigned reg = 0; reg < PC; reg++)
        s.waiting[0].registers[reg] = (usp_v8_term){USP_V8_SUM, (uint8_t)reg, 0};
    for (s.waiting_count = 1; s.waiting_count > 0 && !s.best.is_certain;) {
        path p = s.waiting[--s.waiting_count];
        for (bool goes_on = true; goes_on && s.instructions_left > 0; s.instructions_left--)
            goes_on = take_instruction(&s, &p);
    }
    return s.best;
}

usp_v8_frame_record usp_v8_find_record_in_builtin(const usp_memory *code, uint64_t pc) {
    return find_record(code, pc, false);
}

usp_v8_frame_record usp_v8_find_record_in_generated_code(const usp_memory *code, uint64_t pc) {
    usp_v8_frame_record record = find_record(code, pc, true);
    record.is_certain = true;
    return record;
}

bool usp_v8_evaluate(usp_v8_term term, const usp_registers *registers, const usp_memory *stack,
                     uint64_t *value) {
    if (term.kind == USP_V8_UNKNOWN || term.base >= PC || !usp_registers_has(registers, term.base))
        return false;
    *value = registers->values[term.base] + (uint64_t)(int64_t)term.offset;
    return term.kind == USP_V8_SUM || usp_memory_read_uint(stack, *value, WORD, value);
}
