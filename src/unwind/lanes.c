/* The fast path, which equals the full walk of walker.c. A lane carries one walk, and only its pc,
 * sp and hot registers. A step is a cache look-up and a load from the stack window, with no call,
 * lock or allocation.
 *
 * Each step has two halves, and each half ends by prefetching what the other needs. The lanes take
 * turns, so those loads have arrived by the time they are used. A walk that runs alone
 * prefetches by guessing instead.
 *
 * Anything unusual takes a general step from the lane's registers. If that needs a register that
 * lanes do not carry, the whole walk is redone with all of them. */
#include "unwind/lanes.h"

enum {
    WORD_LOAD_SIZE = 8,

    PAGES_AT_START = 8, /* of a stack, prefetched so that the CPU looks them up together */
    WALKS_PREPARED = 2 * USP_LANES,
    TURNS_FOR_AN_ENTRY = 4, /* of other lanes, while a lane's cache entry is fetched */

    /* What a walk that runs alone prefetches. */
    LINES_AT_START = 16,
    LINES_AFTER_A_FRAME = 8,
};

typedef struct placed_rule {
    usp_packed_rule rule;
    uint64_t cfa; /* 0 if its base is lost */
} placed_rule;

typedef struct lane {
    uint64_t key;           /* holds the pc, and whether it is exact */
    usp_cache_entry *entry; /* where the pc's rule would be */
    uint64_t sp;
    uint64_t tag_bits;
    uint64_t parameter_size; /* the callee's */

    /* From the first half of a step. */
    placed_rule frame;
    uint64_t return_at; /* in the window */

    /* Most values of hot registers are never needed, so a step only notes the frame that saved
     * them, at index 0. Frames that keep the value go to index 1, which takes no branch. Where the
     * rule is not one that loads, `cfa` is the value itself. */
    placed_rule savers[USP_HOT_REGISTERS][2];

    const uint8_t *window;
    uint64_t window_address;
    uint64_t window_limit; /* offsets below this can be loaded from */
    uint64_t word_mask, thumb_bit;
    uint8_t *next_frame, *frames_end;
    size_t frame_stride;
    usp_walk_target target;

    uint64_t link; /* 0 unless the pc is exact */
    usp_walk *walk;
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

static inline uint64_t offset_in_window(const lane *l, uint64_t cfa, int slot) {
    return cfa - l->window_address + (uint64_t)slot * USP_PACKED_UNIT;
}

/* The value of a hot register, or 0 if it is lost. */
static inline uint64_t hot_value(const lane *l, size_t index) {
    const placed_rule *saver = &l->savers[index][0];
    if (saver->rule.action != USP_PACKED_LOAD)
        return saver->cfa;
    uint64_t offset = offset_in_window(
        l, saver->cfa, index == 0 ? saver->rule.first_hot_slot : saver->rule.second_hot_slot);
    return offset < l->window_limit ? usp_load_le64(l->window + offset) & l->word_mask : 0;
}

static inline void set_hot_value(lane *l, size_t index, uint64_t value) {
    l->savers[index][0] = (placed_rule){{.action = USP_PACKED_GENERAL}, value};
}

static inline void set_pc(usp_walker *walker, lane *l, uint64_t pc, bool pc_is_exact) {
    l->key = key_of(l, pc, pc_is_exact);
    l->entry = usp_walker_cache_first_slot(&walker->cache, l->key);
    __builtin_prefetch(l->entry);
}

/* Ends the lane's walk. Returns false, which is how the functions below say that a walk is over. */
static bool finish(const lane *l, usp_end end) {
    size_t written = (size_t)(l->next_frame - (uint8_t *)l->walk->frames);
    l->walk->frame_count = (uint32_t)(written / l->frame_stride);
    l->walk->end = end;
    return false;
}

static inline bool emit_frame(lane *l, usp_frame frame) {
    if (l->next_frame == l->frames_end)
        return finish(l, USP_END_DEPTH_LIMIT);
    usp_frame_store(l->next_frame, l->frame_stride, frame);
    l->next_frame += l->frame_stride;
    return true;
}

static inline bool emit(lane *l, uint64_t pc, uint64_t sp, usp_method method, bool pc_is_exact,
                        bool is_assumed) {
    return emit_frame(l, usp_frame_of(pc, l->thumb_bit, sp, method, pc_is_exact, is_assumed));
}

static usp_frame *last_frame(const lane *l) {
    return (usp_frame *)(void *)(l->next_frame - l->frame_stride);
}

static uint64_t value_or_lost(const lane *l, const usp_registers *registers, unsigned number) {
    return usp_registers_has(registers, number) ? registers->values[number] & l->word_mask : 0;
}

static inline void load_lane(usp_walker *walker, lane *l, const usp_registers *registers,
                             bool pc_is_exact) {
    const usp_arch *arch = l->target.arch;
    set_pc(walker, l, registers->values[arch->pc] & l->target.pc_mask, pc_is_exact);
    l->sp = value_or_lost(l, registers, arch->sp);
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        set_hot_value(l, i, value_or_lost(l, registers, arch->hot[i]));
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
    usp_registers_set(&state->registers, arch->sp, l->sp);
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        if (hot_value(l, i))
            usp_registers_set(&state->registers, arch->hot[i], hot_value(l, i));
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
        walker->counters.general_steps++;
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

static __attribute__((noinline)) void find_missing_rule(usp_walker *walker, lane *l) {
    if (usp_walker_cache_promote(&walker->cache, l->key, &walker->counters)) {
        l->frame.rule = l->entry->rule;
        return;
    }
    usp_packed_rule common;
    if (usp_space_find_common_rule(&l->target, pc_of(l), is_exact(l), &common)) {
        l->frame.rule = common;
        walker->counters.common_rules++;
        usp_walker_cache_keep(&walker->cache, l->key, l->frame.rule);
        return;
    }
    usp_rule_lookup lookup;
    l->target.environment->look_up_rule(&l->target, pc_of(l), is_exact(l), &lookup);
    l->frame.rule = usp_rule_pack(&lookup.found, l->target.arch);
    if (lookup.found.source && usp_step_doubts_rule(&l->target, &lookup.found.rule))
        l->frame.rule.action = USP_PACKED_GENERAL;
    if (lookup.is_lasting)
        usp_walker_cache_keep(&walker->cache, l->key, l->frame.rule);
}

/* The first half of a step. */
static USP_ALWAYS_INLINE void find_frame(usp_walker *walker, lane *l) {
    if (__builtin_expect(l->entry->key == l->key, true))
        l->frame.rule = l->entry->rule;
    else
        find_missing_rule(walker, l);
    const usp_packed_rule *rule = &l->frame.rule; /* GCC would take a copy apart and rebuild it */
    uint64_t size = (uint64_t)rule->cfa_offset * USP_PACKED_UNIT;
    l->frame.cfa = l->sp + size;
    if (__builtin_expect(rule->base || rule->is_after_parameters, false)) {
        uint64_t base = rule->base ? hot_value(l, rule->base - 1u) : l->sp;
        l->frame.cfa = base ? base + size + (rule->is_after_parameters ? l->parameter_size : 0) : 0;
    }
    l->return_at = offset_in_window(l, l->frame.cfa, rule->return_slot);
    usp_prefetch(l->window, l->return_at);
}

/* False for a pc of 0, which ends a stack, and for one that is too wide for a cache key. */
static inline bool is_usual_pc(uint64_t pc) {
    return pc - 1 < usp_bit(USP_KEY_ADDRESS_BITS) - 1;
}

static USP_ALWAYS_INLINE bool enter_caller(usp_walker *walker, lane *l, uint64_t pc) {
    const usp_packed_rule *rule = &l->frame.rule;
    l->sp = l->frame.cfa;
    l->parameter_size = 0;
    set_pc(walker, l, pc, false);
    if (__builtin_expect(!rule->parameter_size && !rule->is_by_analysis && !rule->is_assumed &&
                             !l->thumb_bit,
                         true))
        return emit_frame(l, (usp_frame){pc, l->frame.cfa, USP_METHOD_TABLE, 0});
    l->parameter_size = (uint64_t)rule->parameter_size * USP_PACKED_UNIT;
    return emit(l, pc, l->frame.cfa, rule->is_by_analysis ? USP_METHOD_ANALYSIS : USP_METHOD_TABLE,
                false, rule->is_assumed);
}

/* Only mapped addresses are cached, so a hit saves searching the address space. */
static bool returns_to_code(usp_walker *walker, const lane *l, uint64_t pc) {
    uint64_t key = key_of(l, pc, false);
    return usp_walker_cache_first_slot(&walker->cache, key)->key == key ||
           usp_address_space_mapping_at(l->target.space, pc - 1);
}

/* Whether the last step may have gone past a new thread's first frame, to an address outside all
 * code. A general step would have stopped there. A cached pc is mapped, so it needs no test. */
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
    uint64_t fp = hot_value(l, 0);
    uint64_t record = fp - l->window_address;
    uint64_t sp = (fp + 2 * word_size) & l->word_mask;
    if (may_have_passed_root(l)) {
        usp_walker_run_fully(walker, l->walk);
        return false;
    }
    if (is_exact(l) || memory->read || pc_of(l) - l->window_address < memory->window_size ||
        fp == 0 || fp < l->sp || sp < fp || (fp & (word_size - 1)) || record >= l->window_limit ||
        record + word_size >= l->window_limit || !usp_frame_pointer_gives_sp(&l->target))
        return step_generally(walker, l);
    uint64_t pc = usp_load_le64(l->window + record + word_size) & l->target.pc_mask;
    if (!is_usual_pc(pc) || !returns_to_code(walker, l, pc))
        return step_generally(walker, l);

    l->sp = sp;
    set_hot_value(l, 0, usp_load_le64(l->window + record) & l->word_mask);
    set_hot_value(l, 1, 0);
    l->parameter_size = 0;
    set_pc(walker, l, pc, false);
    return emit(l, pc, sp, USP_METHOD_FRAME_POINTER, false, false);
}

/* A general step tries nothing else when a caller's return address lies beyond all memory. */
static bool runs_out_of_stack(const lane *l) {
    const usp_memory *memory = l->target.memory;
    return l->frame.rule.action == USP_PACKED_LOAD && !is_exact(l) && !memory->read &&
           !l->target.may_scan && l->frame.cfa > l->sp && l->frame.cfa <= l->word_mask &&
           l->return_at >= memory->window_size && l->window_address + l->return_at <= l->word_mask;
}

static __attribute__((noinline)) bool step_without_loading(usp_walker *walker, lane *l) {
    if (l->frame.rule.action == USP_PACKED_ROOT)
        return finish(l, USP_END_ROOT);
    if (l->frame.rule.is_absent)
        return step_without_rule(walker, l);
    uint64_t pc = l->link & l->target.pc_mask;
    if (l->frame.rule.action == USP_PACKED_LINK && is_exact(l) && is_usual_pc(pc) && l->frame.cfa &&
        l->frame.cfa >= l->sp && l->frame.cfa <= l->word_mask)
        return enter_caller(walker, l, pc);
    if (runs_out_of_stack(l))
        return finish(l, USP_END_STACK_EXHAUSTED);
    return step_generally(walker, l);
}

/* The second half of a step. */
static USP_ALWAYS_INLINE bool load_caller(usp_walker *walker, lane *l) {
    const usp_packed_rule *rule = &l->frame.rule;
    if (__builtin_expect(rule->action != USP_PACKED_LOAD || l->return_at >= l->window_limit ||
                             l->frame.cfa <= l->sp || l->frame.cfa > l->word_mask,
                         false))
        return step_without_loading(walker, l);
    uint64_t pc = usp_load_le64(l->window + l->return_at) & l->target.pc_mask;
    if (__builtin_expect(!is_usual_pc(pc), false))
        return step_generally(walker, l);
    l->savers[0][rule->keeps_first_hot] = l->frame;
    l->savers[1][rule->keeps_second_hot] = l->frame;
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
    emit(l, pc, l->sp, USP_METHOD_REGISTERS, true, false);
    return pc == pc_of(l) || step_generally(walker, l);
}

static USP_ALWAYS_INLINE void prefetch_lines(const lane *l, uint64_t address, size_t count) {
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        usp_prefetch(l->window, address - l->window_address + i * USP_CACHE_LINE);
}

/* Outer frames are seldom new: they lie where the previous walk's did, if that was of the same
 * thread. One line of each page has the CPU look all the pages up at once. */
static USP_ALWAYS_INLINE void prefetch_likely_frames(const usp_walker *walker, const lane *l) {
    uint64_t sp_offset = l->sp - l->window_address;
    if (sp_offset >= l->window_limit)
        return;
    prefetch_lines(l, l->sp, LINES_AT_START);
    for (size_t i = 0; i < walker->trail_length; i++) {
        uint64_t offset = walker->trail[i] - WORD_LOAD_SIZE - l->window_address;
        usp_prefetch(l->window, offset < l->window_limit ? offset : sp_offset);
    }
    uint64_t pages = usp_min((l->window_limit - sp_offset) / USP_SMALLEST_PAGE, PAGES_AT_START);
    for (uint64_t page = 1; page <= pages; page++)
        usp_prefetch(l->window, sp_offset + page * USP_SMALLEST_PAGE);
}

static uint32_t tag_for(usp_walker *walker, const usp_walk *walk) {
    return usp_walker_cache_tag(&walker->cache, walk->space->table->generation,
                                walk->registers->cpu);
}

void usp_walker_run_alone(usp_walker *walker, usp_walk *walk) {
    if (tag_for(walker, walk) == 0)
        usp_walker_cache_clear(&walker->cache);
    lane l;
    if (!start(walker, &l, walk, tag_for(walker, walk)))
        return;
    prefetch_likely_frames(walker, &l);
    size_t steps = 0;
    do {
        find_frame(walker, &l);
        walker->trail[steps++ % USP_LONGEST_TRAIL] = l.frame.cfa;
        prefetch_lines(&l, l.frame.cfa + USP_CACHE_LINE, LINES_AFTER_A_FRAME);
    } while (load_caller(walker, &l));
    walker->trail_length = (size_t)usp_min(steps, USP_LONGEST_TRAIL);
    walker->counters.hits += steps;
}

/* A prefetch holds the CPU up while it looks up a new page, unless others do so beside it. */
static USP_ALWAYS_INLINE void prepare_pages(usp_walk *walks, size_t count, size_t stride) {
    for (size_t i = 0; i < count; i++) {
        const usp_memory *memory = usp_walk_at(walks, i, stride)->memory;
        uint64_t size = usp_min(memory->window_size, (uint64_t)PAGES_AT_START * USP_SMALLEST_PAGE);
        for (uint64_t offset = 0; offset < size; offset += USP_SMALLEST_PAGE)
            usp_prefetch(memory->window, offset);
        usp_prefetch(memory->window, size - 1);
    }
}

/* Each lane ends one step and begins the next. The halves are mixed, so that prefetches are spread
 * over the round and overlap its work. Returns how many lanes stay busy, and puts those first. */
static size_t take_turns(usp_walker *walker, lane **lanes, size_t busy) {
    size_t kept = 0;
    size_t begun = 0;
    for (size_t i = 0; i < busy; i++) {
        lane *l = lanes[i];
        if (!load_caller(walker, l))
            continue;
        lanes[i] = lanes[kept];
        lanes[kept++] = l;
        if (kept > TURNS_FOR_AN_ENTRY)
            find_frame(walker, lanes[begun++]);
    }
    while (begun < kept)
        find_frame(walker, lanes[begun++]);
    return kept;
}

void usp_walker_run_lanes(usp_walker *walker, usp_walk *walks, size_t count, size_t stride) {
    lane storage[USP_LANES];
    lane *lanes[USP_LANES]; /* the busy ones first */
    for (size_t i = 0; i < USP_LANES; i++)
        lanes[i] = &storage[i];

    for (size_t started = 0, busy = 0; started < count || busy > 0;) {
        while (busy < USP_LANES && started < count) {
            usp_walk *walk = usp_walk_at(walks, started, stride);
            if (started % WALKS_PREPARED == 0)
                prepare_pages(walk, (size_t)usp_min(count - started, WALKS_PREPARED), stride);
            uint32_t tag = tag_for(walker, walk);
            if (tag == 0 && busy > 0)
                break; /* tags can be reused only when no lane holds one */
            if (tag == 0) {
                usp_walker_cache_clear(&walker->cache);
                continue;
            }
            started++;
            if (start(walker, lanes[busy], walk, tag))
                find_frame(walker, lanes[busy++]);
        }
        walker->counters.hits += busy;
        busy = take_turns(walker, lanes, busy);
    }
}
