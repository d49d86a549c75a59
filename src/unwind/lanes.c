/* The fast path. A lane carries one walk, and only its pc, sp and hot registers. A step is a cache
 * look-up and three loads from the stack window, with no call, lock or allocation.
 *
 * Each step has two halves, and each half ends by prefetching what the other needs. The lanes take
 * turns, so those loads have arrived by the time they are used.
 *
 * Anything unusual takes a general step from the lane's registers. If that needs a register that
 * lanes do not carry, the whole walk is redone with all of them. */
#include "unwind/lanes.h"

#include "unwind/space_rules.h"

enum { WORD_LOAD_SIZE = 8 };

typedef struct lane {
    uint64_t key;                          /* holds the pc, and whether it is exact */
    uint64_t bases[1 + USP_HOT_REGISTERS]; /* sp, then the hot registers; 0 stands for lost */
    uint64_t tag_bits;
    uint64_t parameter_size; /* the callee's */
    usp_cache_entry *entry;  /* where the pc's rule would be */

    /* From the first half of a step. */
    usp_packed_rule rule;
    uint64_t cfa;
    const uint8_t *slots[1 + USP_HOT_REGISTERS]; /* slots[0], of the return address, is NULL for an
                                                    unusual step */

    const uint8_t *window;
    uint64_t window_address;
    uint64_t window_limit; /* offsets below this can be loaded from */
    uint64_t word_mask, thumb_bit;
    uint8_t *next_frame, *frames_end;
    size_t frame_stride;

    uint64_t link; /* 0 unless the pc is exact */
    usp_walk *walk;
    usp_walk_target target;
} lane;

static inline uint64_t pc_of(const lane *l) {
    return l->key >> USP_KEY_ADDRESS_SHIFT;
}

static inline bool is_exact(const lane *l) {
    return l->key & USP_KEY_EXACT;
}

static inline uint64_t key_of(const lane *l, uint64_t pc, bool pc_is_exact) {
    return pc << USP_KEY_ADDRESS_SHIFT | l->tag_bits | pc_is_exact;
}

static inline usp_cache_entry *entry_for(usp_walker *walker, uint64_t key) {
    return &walker->cache[key * 0x9e3779b97f4a7c15 >> (64 - USP_CACHE_INDEX_BITS)];
}

static inline void aim(usp_walker *walker, lane *l, uint64_t pc, bool pc_is_exact) {
    uint64_t key = key_of(l, pc, pc_is_exact);
    usp_cache_entry *entry = entry_for(walker, key);
    __builtin_prefetch(entry);
    l->key = key;
    l->entry = entry;
}

/* 0 when the tags have run out. */
static uint32_t tag_for(usp_walker *walker, const usp_walk *walk) {
    uint64_t owner = walk->space->table->generation << 8 | walk->registers->cpu;
    size_t slot = walk->space->table->generation % USP_TAG_SLOTS;
    if (walker->tags[slot].owner != owner) {
        if (walker->last_tag == USP_LAST_TAG)
            return 0;
        walker->tags[slot].owner = owner;
        walker->tags[slot].tag = ++walker->last_tag;
    }
    return walker->tags[slot].tag;
}

static void forget_all(usp_walker *walker) {
    memset(walker->cache, 0, sizeof walker->cache);
    memset(walker->tags, 0, sizeof walker->tags);
    walker->last_tag = 0;
}

/* Returns false, as every function here does once its lane's walk is over. */
static bool finish(const lane *l, usp_end end) {
    size_t written = (size_t)(l->next_frame - (uint8_t *)l->walk->frames);
    l->walk->frame_count = (uint32_t)(written / l->frame_stride);
    l->walk->end = end;
    return false;
}

static inline bool emit(lane *l, uint64_t pc, uint64_t sp, usp_method method, bool pc_is_exact,
                        bool is_assumed) {
    if (l->next_frame == l->frames_end)
        return finish(l, USP_END_DEPTH_LIMIT);
    usp_frame_store(l->next_frame, l->frame_stride,
                    usp_frame_of(pc, l->thumb_bit, sp, method, pc_is_exact, is_assumed));
    l->next_frame += l->frame_stride;
    return true;
}

static usp_frame *last_frame(const lane *l) {
    return (usp_frame *)(void *)(l->next_frame - l->frame_stride);
}

static uint64_t value_or_lost(const lane *l, const usp_registers *registers, unsigned number) {
    return usp_registers_has(registers, number) ? registers->values[number] & l->word_mask : 0;
}

static void load_lane(usp_walker *walker, lane *l, const usp_registers *registers,
                      bool pc_is_exact) {
    const usp_arch *arch = l->target.arch;
    aim(walker, l, registers->values[arch->pc] & l->target.pc_mask, pc_is_exact);
    l->bases[0] = value_or_lost(l, registers, arch->sp);
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        l->bases[1 + i] = value_or_lost(l, registers, arch->hot[i]);
    l->link = value_or_lost(l, registers, arch->link);
}

static void store_lane(const lane *l, usp_frame_state *state) {
    const usp_arch *arch = l->target.arch;
    state->method = last_frame(l)->method;
    state->is_exact = is_exact(l);
    state->is_assumed = last_frame(l)->flags & USP_FRAME_ASSUMED;
    state->sp_is_uncertain = false;
    state->descent_count = 0;
    state->run_start = 0;
    state->callee_parameter_size = (uint32_t)l->parameter_size;
    state->registers = (usp_registers){.cpu = arch->cpu};
    usp_registers_set(&state->registers, arch->pc, pc_of(l));
    usp_registers_set(&state->registers, arch->sp, l->bases[0]);
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        if (l->bases[1 + i])
            usp_registers_set(&state->registers, arch->hot[i], l->bases[1 + i]);
    if (state->is_exact && l->link)
        usp_registers_set(&state->registers, arch->link, l->link);
}

static bool fits_lane(const usp_frame_state *state, const usp_arch *arch) {
    return !state->sp_is_uncertain &&
           state->registers.values[arch->pc] >> USP_KEY_ADDRESS_BITS == 0;
}

/* Takes general steps until the frame is one that a lane can carry again. */
static __attribute__((noinline)) bool step_generally(usp_walker *walker, lane *l) {
    const usp_arch *arch = l->target.arch;
    bool is_partial = last_frame(l) != l->walk->frames;
    usp_frame_state state;
    if (is_partial)
        store_lane(l, &state);
    else
        usp_walk_first_state(&l->target, l->walk, &state);
    do {
        usp_rule_lookup lookup;
        usp_step step;
        usp_look_up_rule(&l->target, &state, &lookup);
        usp_step_outcome outcome = usp_step_take(&l->target, &lookup, &state, is_partial, &step);
        if (outcome == USP_STEP_NEEDS_ALL_REGISTERS) {
            usp_walker_run_fully(walker, l->walk);
            return false;
        }
        if (step.callee_is_signal_frame)
            last_frame(l)->flags |= USP_FRAME_EXACT;
        if (outcome == USP_STEP_ENDED)
            return finish(l, step.end);
        state = step.caller;
        if (!emit(l, state.registers.values[arch->pc], state.registers.values[arch->sp],
                  state.method, state.is_exact, state.is_assumed))
            return false;
    } while (!fits_lane(&state, arch));
    load_lane(walker, l, &state.registers, state.is_exact);
    l->parameter_size = state.callee_parameter_size;
    return true;
}

static __attribute__((noinline)) void fill_entry(lane *l) {
    if (usp_space_find_common_rule(&l->target, pc_of(l), is_exact(l), &l->rule)) {
        *l->entry = (usp_cache_entry){l->key, l->rule};
        return;
    }
    usp_rule_lookup lookup;
    l->target.environment->look_up_rule(&l->target, pc_of(l), is_exact(l), &lookup);
    l->rule = usp_rule_pack(&lookup.found, l->target.arch);
    if (lookup.found.source && usp_step_doubts_rule(&l->target, &lookup.found.rule))
        l->rule.action = USP_PACKED_GENERAL;
    if (lookup.is_lasting)
        *l->entry = (usp_cache_entry){l->key, l->rule};
}

/* The first half of a step. */
static inline void find_frame(lane *l) {
    if (l->entry->key == l->key)
        l->rule = l->entry->rule;
    else
        fill_entry(l);
    const usp_packed_rule *rule = &l->rule; /* GCC would take a copy apart and rebuild it */
    uint64_t base = l->bases[rule->base];
    uint64_t cfa = base + (uint64_t)rule->cfa_offset * USP_PACKED_UNIT;
    if (__builtin_expect(rule->is_after_parameters, false))
        cfa += l->parameter_size;
    l->cfa = cfa;

    uint64_t in_window = cfa - l->window_address;
    uint64_t return_at = in_window + (uint64_t)rule->return_slot * USP_PACKED_UNIT;
    uint64_t first_at = in_window + (uint64_t)rule->first_hot_slot * USP_PACKED_UNIT;
    uint64_t second_at = in_window + (uint64_t)rule->second_hot_slot * USP_PACKED_UNIT;
    uint64_t limit = l->window_limit;
    if (rule->action != USP_PACKED_LOAD || return_at >= limit || first_at >= limit ||
        second_at >= limit || base == 0 || cfa <= l->bases[0] || cfa > l->word_mask) {
        l->slots[0] = NULL;
        return;
    }
    const uint8_t *window = l->window;
    __builtin_prefetch(l->slots[0] = window + return_at);
    __builtin_prefetch(l->slots[1] = window + first_at);
    __builtin_prefetch(l->slots[2] = window + second_at);
}

/* Zero ends a stack, and a wide address has no key. */
static inline bool is_usual_pc(uint64_t pc) {
    return pc - 1 < usp_bit(USP_KEY_ADDRESS_BITS) - 1;
}

static inline bool enter_caller(usp_walker *walker, lane *l, uint64_t pc) {
    usp_method method = l->rule.is_by_analysis ? USP_METHOD_ANALYSIS : USP_METHOD_TABLE;
    l->bases[0] = l->cfa;
    l->parameter_size = (uint64_t)l->rule.parameter_size * USP_PACKED_UNIT;
    aim(walker, l, pc, false);
    return emit(l, pc, l->cfa, method, false, l->rule.is_assumed);
}

/* Only mapped addresses are cached, so a hit saves searching the address space. */
static bool returns_to_code(usp_walker *walker, const lane *l, uint64_t pc) {
    uint64_t key = key_of(l, pc, false);
    return entry_for(walker, key)->key == key ||
           usp_address_space_mapping_at(l->target.space, pc - 1);
}

/* A general step would not have left the first frame of a new thread for an address outside all
 * code. Only mapped addresses are cached. */
static bool may_have_passed_root(const lane *l) {
    if (l->entry->key == l->key || last_frame(l) == l->walk->frames)
        return false;
    const usp_frame *callee = (usp_frame *)(void *)(l->next_frame - 2 * l->frame_stride);
    uint64_t pc = callee->pc | ((callee->flags & USP_FRAME_THUMB) != 0);
    return l->target.environment->find_thread_start(
               &l->target, pc, callee->flags & USP_FRAME_EXACT) != USP_NO_THREAD_START;
}

/* At a return address with no rule, and whose code is not in the memory that we have, a general
 * step comes straight to the frame pointer. On CPUs where a frame record gives sp, the frame
 * pointer is the first hot register. */
static __attribute__((noinline)) bool step_without_rule(usp_walker *walker, lane *l) {
    const usp_memory *memory = l->target.memory;
    uint64_t word_size = l->target.arch->word_size;
    uint64_t fp = l->bases[1];
    uint64_t record = fp - l->window_address;
    uint64_t sp = (fp + 2 * word_size) & l->word_mask;
    if (may_have_passed_root(l)) {
        usp_walker_run_fully(walker, l->walk);
        return false;
    }
    if (is_exact(l) || memory->read || pc_of(l) - l->window_address < memory->window_size ||
        fp == 0 || fp < l->bases[0] || sp < fp || (fp & (word_size - 1)) ||
        record >= l->window_limit || record + word_size >= l->window_limit ||
        !usp_frame_pointer_gives_sp(&l->target))
        return step_generally(walker, l);
    uint64_t pc = usp_load_le64(l->window + record + word_size) & l->target.pc_mask;
    if (!is_usual_pc(pc) || !returns_to_code(walker, l, pc))
        return step_generally(walker, l);

    l->bases[0] = sp;
    l->bases[1] = usp_load_le64(l->window + record) & l->word_mask;
    l->bases[2] = 0;
    l->parameter_size = 0;
    aim(walker, l, pc, false);
    return emit(l, pc, sp, USP_METHOD_FRAME_POINTER, false, false);
}

static bool step_without_loading(usp_walker *walker, lane *l) {
    if (l->rule.action == USP_PACKED_ROOT)
        return finish(l, USP_END_ROOT);
    if (l->rule.is_absent)
        return step_without_rule(walker, l);
    uint64_t pc = l->link & l->target.pc_mask;
    if (l->rule.action == USP_PACKED_LINK && is_exact(l) && is_usual_pc(pc) &&
        l->bases[l->rule.base] && l->cfa >= l->bases[0] && l->cfa <= l->word_mask)
        return enter_caller(walker, l, pc);
    return step_generally(walker, l);
}

/* The second half of a step. */
static inline bool load_caller(usp_walker *walker, lane *l) {
    if (!l->slots[0])
        return step_without_loading(walker, l);
    uint64_t pc = usp_load_le64(l->slots[0]) & l->target.pc_mask;
    if (!is_usual_pc(pc))
        return step_generally(walker, l);

    /* Masks, since whether a register is kept is not predictable. */
    const usp_packed_rule *rule = &l->rule;
    uint64_t first_mask = (rule->keeps_first_hot - (uint64_t)1) & l->word_mask;
    uint64_t second_mask = (rule->keeps_second_hot - (uint64_t)1) & l->word_mask;
    l->bases[1] ^= (l->bases[1] ^ usp_load_le64(l->slots[1])) & first_mask;
    l->bases[2] ^= (l->bases[2] ^ usp_load_le64(l->slots[2])) & second_mask;
    return enter_caller(walker, l, pc);
}

static bool start(usp_walker *walker, lane *l, usp_walk *walk, uint32_t tag) {
    const usp_memory *memory = walk->memory;
    l->walk = walk;
    l->target = usp_walk_target_of(walker, walk);
    l->window = memory->window;
    l->window_address = memory->window_address;
    bool has_word = memory->window && memory->window_size >= WORD_LOAD_SIZE;
    l->window_limit = has_word ? memory->window_size - WORD_LOAD_SIZE + 1 : 0;
    l->word_mask = usp_arch_word_mask(l->target.arch);
    l->thumb_bit = l->target.arch->thumb_bit;
    l->frame_stride = walk->frame_stride;
    l->next_frame = (uint8_t *)walk->frames;
    l->frames_end = (uint8_t *)usp_walk_frame_at(walk, walk->frame_capacity);
    l->tag_bits = (uint64_t)tag << 1;
    l->parameter_size = 0;
    load_lane(walker, l, walk->registers, true);
    uint64_t pc = walk->registers->values[l->target.arch->pc] & l->target.pc_mask;
    emit(l, pc, l->bases[0], USP_METHOD_REGISTERS, true, false);
    return pc == pc_of(l) || step_generally(walker, l);
}

void usp_walker_run_lanes(usp_walker *walker, usp_walk *walks, size_t count, size_t stride) {
    lane storage[USP_LANES];
    lane *lanes[USP_LANES]; /* the busy ones first */
    for (size_t i = 0; i < USP_LANES; i++)
        lanes[i] = &storage[i];

    for (size_t started = 0, busy = 0; started < count || busy > 0;) {
        while (busy < USP_LANES && started < count) {
            usp_walk *walk = (usp_walk *)(void *)((uint8_t *)walks + started * stride);
            uint32_t tag = tag_for(walker, walk);
            if (tag == 0 && busy > 0)
                break; /* tags can be reused only when no lane holds one */
            if (tag == 0) {
                forget_all(walker);
                continue;
            }
            started++;
            busy += start(walker, lanes[busy], walk, tag);
        }
        for (size_t i = 0; i < busy; i++)
            find_frame(lanes[i]);
        for (size_t i = 0; i < busy;) {
            lane *l = lanes[i];
            if (load_caller(walker, l)) {
                i++;
            } else {
                lanes[i] = lanes[--busy];
                lanes[busy] = l;
            }
        }
    }
}
