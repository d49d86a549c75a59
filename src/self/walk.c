/* The fast path for this process's own stack. It tracks only the pc, sp and the hot registers for
 * as long as rules are packed, and starts again with all registers if a step needs another
 * register. */
#include "self/walk.h"

#include "self/cpu.h"
#include "self/environment.h"
#include "self/rule_cache.h"
#include "self/short_steps.h"
#include "unwind/walker.h"

#include <unspool/self.h>

enum { WORD_UNITS = sizeof(void *) / USP_PACKED_UNIT, HASHED_AT_ONCE = 64 };

static const usp_arch *const arch = &USP_OWN_ARCH;

typedef struct walker {
    usp_own_walk *walk;
    void **addresses; /* if not NULL, it is filled in place of the walk's frames */
    bool is_partial;  /* packed rules have been used, so registers are missing */
    bool uses_cache_only;
    usp_own_stack stack;
    usp_image image; /* the latest image that was looked up */
    uint64_t stamp;  /* of that image */
    usp_frame_state state;
} walker;

static usp_frame *frame_at(const usp_own_walk *walk, size_t index) {
    return (usp_frame *)(void *)((uint8_t *)walk->frames + index * walk->frame_stride);
}

/* On 64-bit CPUs the Thumb bit is the constant 0, so the hot path need not load it from `arch`. */
static inline uintptr_t thumb_bit(void) {
    return sizeof(void *) == 4 ? arch->thumb_bit : 0;
}

static USP_ALWAYS_INLINE void store_frame(const usp_own_walk *walk, void **addresses, size_t index,
                                          uintptr_t pc, uintptr_t sp, usp_method method,
                                          bool is_exact, bool is_assumed) {
    if (addresses)
        addresses[index] = (void *)(pc & ~thumb_bit());
    else
        usp_frame_store(frame_at(walk, index), walk->frame_stride,
                        usp_frame_of(pc, thumb_bit(), sp, method, is_exact, is_assumed));
}

static USP_ALWAYS_INLINE usp_caller_list list_of(const usp_own_walk *walk, void **addresses) {
    if (addresses)
        return (usp_caller_list){addresses, sizeof *addresses, walk->capacity, false};
    return (usp_caller_list){walk->frames, walk->frame_stride, walk->capacity, true};
}

static void emit(walker *w) {
    const uint64_t *values = w->state.registers.values;
    store_frame(w->walk, w->addresses, w->walk->count++, (uintptr_t)values[arch->pc],
                (uintptr_t)values[arch->sp], w->state.method, w->state.is_exact,
                w->state.is_assumed);
}

/* Makes `w->image` the image of the query's address. An image cannot be unloaded while one of its
 * frames is on the stack, so the latest look-up stays true for the walk. */
static bool enter_image(walker *w, const usp_rule_query *query) {
    uintptr_t address = (uintptr_t)usp_query_address(query);
    /* clang-tidy's analyser raises a false alarm if this test is left to usp_image_holds. */
    if (address >= w->image.start && address < w->image.end)
        return true;
    if (!usp_image_find(address, &w->image)) {
        w->image.start = w->image.end = 0;
        return false;
    }
    w->stamp = usp_image_stamp(&w->image);
    if (!w->stamp)
        w->stamp = usp_own_hash_add(0, usp_own_unload_epoch);
    return true;
}

/* The address of a slot that lies some units from the CFA. */
static inline uintptr_t slot_at(uintptr_t cfa, int units) {
    return cfa + (uintptr_t)(intptr_t)units * USP_PACKED_UNIT;
}

static inline int return_slot_of(usp_packed_rule rule) {
    return USP_CALLS_PUSH ? -WORD_UNITS : rule.return_slot;
}

/* How far below the CFA the rule reads. */
static inline uintptr_t reach_of(usp_packed_rule rule) {
    int hot =
        rule.first_hot_slot < rule.second_hot_slot ? rule.first_hot_slot : rule.second_hot_slot;
    return 0 - slot_at(0, hot < rule.return_slot ? hot : rule.return_slot);
}

/* The hot path checks only the two ends of a frame, so it takes only rules that read between
 * them. */
static bool suits_hot_path(usp_packed_rule rule) {
    return rule.return_slot == return_slot_of(rule) && rule.return_slot <= -WORD_UNITS &&
           rule.first_hot_slot <= -WORD_UNITS && rule.second_hot_slot <= -WORD_UNITS &&
           (rule.base != 0 || reach_of(rule) <= slot_at(0, rule.cfa_offset));
}

/* Finds and caches the packed rule for a pc that is not cached as permanent code. */
static __attribute__((noinline)) usp_packed_rule find_packed(walker *w, uintptr_t pc,
                                                             bool is_exact) {
    usp_packed_rule packed = {.action = USP_PACKED_GENERAL};
    usp_rule_query query = usp_own_query(pc, is_exact);
    if (!enter_image(w, &query) ||
        usp_own_cache_find(pc, usp_own_cache_key(pc, is_exact, w->stamp), &packed) ||
        w->uses_cache_only)
        return packed;
    usp_found_rule found;
    bool is_final = usp_own_rule_find(&w->image, &query, &found);
    packed = usp_rule_pack(&found, arch);
    if (packed.action == USP_PACKED_LOAD && !suits_hot_path(packed))
        packed.action = USP_PACKED_GENERAL;
    bool is_permanent = usp_image_is_permanent(&w->image);
    if (is_final && (is_permanent || w->stamp))
        usp_own_cache_keep(pc, usp_own_cache_key(pc, is_exact, is_permanent ? 0 : w->stamp),
                           packed);
    if (is_final && is_permanent && !is_exact)
        usp_short_steps_keep(pc, packed);
    return packed;
}

static bool has_hot_registers(const usp_frame_state *state) {
    return usp_registers_has(&state->registers, arch->hot[0]) &&
           (arch->hot[1] == USP_NO_REGISTER || usp_registers_has(&state->registers, arch->hot[1]));
}

static void set_hot_registers(walker *w, uintptr_t pc, uintptr_t sp, uintptr_t first,
                              uintptr_t second) {
    usp_registers *registers = &w->state.registers;
    registers->valid = 0;
    usp_registers_set(registers, arch->pc, pc);
    usp_registers_set(registers, arch->sp, sp);
    usp_registers_set(registers, arch->hot[0], first);
    if (arch->hot[1] != USP_NO_REGISTER)
        usp_registers_set(registers, arch->hot[1], second);
    w->state.is_exact = false;
    w->is_partial = true;
}

/* Collects the evidence of a walk. A hot register matters only once a rule uses it. */
typedef struct witness {
    usp_own_evidence *evidence;
    uintptr_t hot_slots[2]; /* where the hot registers' values have come from */
} witness;

static inline void add_evidence(usp_own_evidence *evidence, uintptr_t slot) {
    uintptr_t place = (slot - evidence->sp) / sizeof slot;
    if (!slot || evidence->count >= USP_MAX_EVIDENCE || place > UINT16_MAX ||
        slot % sizeof slot != 0) {
        evidence->count = USP_MAX_EVIDENCE + 1;
        return;
    }
    evidence->places[evidence->count] = (uint16_t)place;
    evidence->words[evidence->count++] = usp_own_load(slot);
}

static inline void witness_step(witness *seen, usp_packed_rule rule, uintptr_t cfa) {
    if (rule.base != 0)
        add_evidence(seen->evidence, seen->hot_slots[rule.base != 1]);
    add_evidence(seen->evidence, slot_at(cfa, return_slot_of(rule)));
    if (!rule.keeps_first_hot)
        seen->hot_slots[0] = slot_at(cfa, rule.first_hot_slot);
    if (!rule.keeps_second_hot)
        seen->hot_slots[1] = slot_at(cfa, rule.second_hot_slot);
}

/* The hot path: follows packed rules for as long as they serve. True if it reached the root.
 * `seen` may be NULL. */
static USP_ALWAYS_INLINE bool run_packed(walker *w, void **addresses, witness *seen) {
    usp_own_walk *walk = w->walk;
    const uint64_t *values = w->state.registers.values;
    uintptr_t pc = (uintptr_t)values[arch->pc];
    uintptr_t sp = (uintptr_t)values[arch->sp];
    uintptr_t first = (uintptr_t)values[arch->hot[0]];
    uintptr_t second = arch->hot[1] == USP_NO_REGISTER ? 0 : (uintptr_t)values[arch->hot[1]];
    uintptr_t pc_mask = usp_own_pc_mask();
    uint64_t key = usp_own_cache_key(pc, w->state.is_exact, 0);
    uintptr_t readable_to = sp >= w->stack.low ? w->stack.high : 0; /* from sp */
    size_t count = walk->count;
    size_t capacity = walk->capacity;
    usp_packed_rule rule = {.action = USP_PACKED_GENERAL};

    for (; count < capacity; key = pc) {
        if (USP_CALLS_PUSH && !seen && key == pc) {
            usp_hot_frame frame = {pc, sp, first, second};
            count = usp_short_steps_run(&frame, readable_to, list_of(walk, addresses), count);
            key = pc = frame.pc;
            sp = frame.sp;
            first = frame.first;
            second = frame.second;
            if (count == capacity)
                break;
        }
        if (!usp_own_cache_find(pc, key, &rule))
            rule = find_packed(w, pc, key != pc);
        if (__builtin_expect(rule.action != USP_PACKED_LOAD, false))
            break;
        uintptr_t cfa = slot_at(sp, rule.cfa_offset);
        if (__builtin_expect(rule.base != 0, false)) {
            cfa = slot_at(rule.base == 1 ? first : second, rule.cfa_offset);
            if (cfa - sp < reach_of(rule))
                break;
        }
        if (cfa <= sp)
            break;
        if (__builtin_expect(cfa > readable_to, false)) {
            if (!usp_own_stack_cover(&w->stack, cfa - reach_of(rule), reach_of(rule)))
                break;
            readable_to = w->stack.high;
        }
        uintptr_t caller = usp_own_load(slot_at(cfa, return_slot_of(rule))) & pc_mask;
        if (caller == 0)
            break;
        if (seen)
            witness_step(seen, rule, cfa);
        uintptr_t saved_first = usp_own_load(slot_at(cfa, rule.first_hot_slot));
        uintptr_t saved_second = usp_own_load(slot_at(cfa, rule.second_hot_slot));
        first = rule.keeps_first_hot ? first : saved_first;
        second = rule.keeps_second_hot ? second : saved_second;
        pc = caller;
        sp = cfa;
        store_frame(walk, addresses, count++, pc, sp,
                    rule.is_by_analysis ? USP_METHOD_ANALYSIS : USP_METHOD_TABLE, false,
                    rule.is_assumed);
    }
    if (count > walk->count && rule.action != USP_PACKED_ROOT)
        set_hot_registers(w, pc, sp, first, second);
    walk->count = count;
    return rule.action == USP_PACKED_ROOT;
}

static __attribute__((noinline)) usp_step_outcome step_generally(walker *w, bool is_wild) {
    usp_rule_query query =
        usp_own_query((uintptr_t)w->state.registers.values[arch->pc], w->state.is_exact);
    usp_rule_lookup lookup;
    if (is_wild)
        usp_own_look_up_wild_jump(&lookup);
    else
        usp_own_look_up_rule(enter_image(w, &query) ? &w->image : NULL, &query, &lookup);
    usp_memory stack = usp_own_stack_memory(&w->stack);
    usp_walk_target target = usp_own_target(&stack);
    usp_step step;
    usp_step_outcome outcome = usp_step_take(&target, &lookup, &w->state, w->is_partial, &step);
    usp_own_walk *walk = w->walk;
    if (outcome != USP_STEP_TAKEN) {
        walk->end = step.end;
        return outcome;
    }
    if (step.callee_is_signal_frame) {
        if (!w->addresses && walk->count)
            frame_at(walk, walk->count - 1)->flags |= USP_FRAME_EXACT;
        w->stack = usp_own_stack_around((uintptr_t)step.caller.registers.values[arch->sp]);
    }
    if (walk->count == walk->capacity)
        return USP_STEP_ENDED;
    w->state = step.caller;
    emit(w);
    return USP_STEP_TAKEN;
}

static USP_ALWAYS_INLINE void prepare(walker *w, void **addresses) {
    usp_own_walk *walk = w->walk;
    walk->count = 0;
    walk->end = USP_END_DEPTH_LIMIT;
    w->addresses = addresses;
    w->is_partial = w->uses_cache_only = false;
    w->stack = usp_own_stack_around((uintptr_t)w->state.registers.values[arch->sp]);
    w->image.start = w->image.end = 0;
    w->state.method = USP_METHOD_REGISTERS;
    w->state.is_exact = walk->start != USP_START_IN_LIBRARY;
    w->state.is_assumed = false;
    w->state.sp_is_uncertain = false;
    w->state.descent_count = 0;
    w->state.run_start = 0;
    w->state.callee_parameter_size = 0;
}

/* Walks from the registers in `w->state`. */
static USP_ALWAYS_INLINE usp_step_outcome run(walker *w, void **addresses, bool may_pack) {
    usp_own_walk *walk = w->walk;
    prepare(w, addresses);
    if (walk->capacity == 0)
        return USP_STEP_ENDED;
    if (w->state.is_exact)
        emit(w);

    usp_step_outcome outcome =
        walk->start == USP_START_WILD_JUMP ? step_generally(w, true) : USP_STEP_TAKEN;
    while (outcome == USP_STEP_TAKEN) {
        if (may_pack && !w->state.sp_is_uncertain && has_hot_registers(&w->state) &&
            run_packed(w, addresses, NULL)) {
            walk->end = USP_END_ROOT;
            return USP_STEP_ENDED;
        }
        /* Only a walk that reports its end need ask whether the last frame is the root. */
        if (addresses && walk->count == walk->capacity)
            return USP_STEP_ENDED;
        outcome = step_generally(w, false);
    }
    return outcome;
}

static __attribute__((noinline)) void run_fully(walker *w, void **addresses) {
    run(w, addresses, false);
}

void usp_own_walk_run(usp_own_walk *walk) {
    walker w;
    w.walk = walk;
    w.state.registers = *walk->registers;
    if (run(&w, NULL, true) != USP_STEP_NEEDS_ALL_REGISTERS)
        return;
    w.state.registers = *walk->registers;
    run_fully(&w, NULL);
}

bool usp_own_walk_hash(const usp_registers *registers, uint64_t *hash, usp_own_evidence *evidence) {
    void *addresses[HASHED_AT_ONCE];
    usp_own_walk walk = {.start = USP_START_IN_LIBRARY, .capacity = HASHED_AT_ONCE};
    walker w;
    w.walk = &walk;
    w.state.registers.values[arch->pc] = registers->values[arch->pc];
    w.state.registers.values[arch->sp] = registers->values[arch->sp];
    evidence->sp = (uintptr_t)registers->values[arch->sp];
    evidence->count = 0;
    witness seen = {.evidence = evidence};
    for (size_t i = 0; i < USP_COUNT_OF(arch->hot) && arch->hot[i] != USP_NO_REGISTER; i++) {
        w.state.registers.values[arch->hot[i]] = registers->values[arch->hot[i]];
        seen.hot_slots[i] = (uintptr_t)&registers->values[arch->hot[i]];
    }
    prepare(&w, addresses);
    w.uses_cache_only = true;
    uint64_t sum = 0;
    bool is_whole = false;
    do {
        walk.count = 0;
        is_whole = run_packed(&w, addresses, &seen);
        for (size_t i = 0; i < walk.count; i++)
            sum = usp_own_hash_add(sum, (uintptr_t)addresses[i]);
    } while (!is_whole && walk.count == walk.capacity);
    *hash = sum;
    return is_whole;
}

/* A second attempt reads the registers anew, since keeping a copy would cost a tenth of the
 * time. */
__attribute__((noinline)) int usp_backtrace(void **frames, int capacity) {
    if (!frames || capacity <= 0)
        return 0;
    usp_own_walk walk = {.start = USP_START_IN_LIBRARY, .capacity = (size_t)capacity};
    walker w;
    w.walk = &walk;
    usp_own_registers(&w.state.registers);
    if (run(&w, frames, true) == USP_STEP_NEEDS_ALL_REGISTERS) {
        usp_own_registers(&w.state.registers);
        run_fully(&w, frames);
    }
    return (int)walk.count;
}

__attribute__((noinline)) size_t usp_capture(const void *context, usp_frame *frames,
                                             size_t frame_stride, size_t capacity, usp_end *end) {
    usp_registers registers;
    usp_own_walk walk = {&registers, context ? USP_START_INTERRUPTED : USP_START_IN_LIBRARY,
                         frames,     frame_stride,
                         capacity,   .end = USP_END_LOST_REGISTER};
    if (!frames || !usp_frame_stride_is_valid(frame_stride))
        walk.capacity = 0;
    if (!context)
        usp_own_registers(&registers);
    if (!context || usp_own_context_read(context, &registers))
        usp_own_walk_run(&walk);
    if (end)
        *end = walk.end;
    return walk.count;
}
