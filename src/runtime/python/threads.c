#include "runtime/python/threads.h"

#include "runtime/python/frames.h"

enum {
    INTERPRETER_PLACES = 4,
    RUNTIME_SIZE_LIMIT = 128 << 10,

    SMALLEST_GUARD_SIZE = 4 << 10,
    MAX_UNWALKED_SIZE = 64 << 20,
    LONGEST_LEAP = 4 << 20,
    MAX_BLANK_SIZE = 512 << 10,
    MAX_SEARCHED_SIZE = 256 << 10,
    SEARCHED_PIECE_SIZE = 256,
};

/* The main interpreter lies within _PyRuntime, which tells the pointer to it from the neighbouring
 * words. */
static uint64_t search_for_interpreter(usp_python_target *t) {
    uint64_t first_place = t->layout->offsets[USP_PY_RUNTIME_INTERPRETER];
    for (uint64_t i = 0; i < INTERPRETER_PLACES; i++) {
        uint64_t pointer =
            usp_read_word(&t->reader, t->runtime, first_place + i * t->layout->word_size);
        if (pointer - t->runtime < RUNTIME_SIZE_LIMIT)
            return pointer;
    }
    return 0;
}

static uint64_t find_newest_interpreter(usp_python_target *t) {
    return t->layout->interpreter_pointer_varies
               ? search_for_interpreter(t)
               : usp_python_word(t, t->runtime, USP_PY_RUNTIME_INTERPRETER);
}

uint64_t usp_python_find_newest_state(usp_python_target *target) {
    return usp_python_word(target, find_newest_interpreter(target), USP_PY_INTERPRETER_THREAD);
}

bool usp_python_is_in_runtime(const usp_python_native_stack *native, size_t index) {
    const usp_mapping *mapping = usp_address_space_mapping_at(
        native->instance->space, usp_frame_lookup_address(&native->walk->frames[index]));
    return mapping && mapping->module == native->instance->module;
}

/* A frame that switches stacks seems to span all that lies between them, so the holder must be the
 * interpreter's, and a leap must be short. */
size_t usp_python_find_holder(const usp_python_native_stack *native, uint64_t anchor,
                              size_t first) {
    const usp_walk *walk = native->walk;
    for (size_t i = first ? first - 1 : 0; i + 1 < walk->frame_count; i++) {
        if (anchor < walk->frames[i].sp || anchor >= walk->frames[i + 1].sp)
            continue;
        if (i >= first && usp_python_is_in_runtime(native, i))
            return i;
        if (usp_python_is_leap(&walk->frames[i + 1]) &&
            walk->frames[i + 1].sp - walk->frames[i].sp <= LONGEST_LEAP)
            return i + 1;
    }
    return walk->frame_count;
}

static uint64_t last_sp(const usp_walk *walk) {
    return walk->frames[walk->frame_count - 1].sp;
}

/* Whether an address is in the part of the thread's stack that an incomplete walk has not reached.
 * The way to another thread's frames leads over a guard page, which cannot be read. Some cores hold
 * zeros for that page, but then the unused part of the other stack is a long run of zeros too. */
static bool is_beyond_walk(const usp_python_native_stack *native, uint64_t address) {
    static const uint8_t zeros[SMALLEST_GUARD_SIZE];
    uint64_t start = last_sp(native->walk);
    if (native->walk->end == USP_END_ROOT || address < start || address - start > MAX_UNWALKED_SIZE)
        return false;
    uint8_t page[SMALLEST_GUARD_SIZE];
    size_t blank_size = 0;
    for (uint64_t number = start / sizeof page + 1; number < address / sizeof page; number++) {
        if (!usp_memory_read(native->instance->memory, number * sizeof page, page, sizeof page))
            return false;
        blank_size = memcmp(page, zeros, sizeof page) == 0 ? blank_size + sizeof page : 0;
        if (blank_size > MAX_BLANK_SIZE)
            return false;
    }
    return true;
}

static bool is_in_walk(const usp_python_native_stack *native, uint64_t anchor) {
    return usp_python_find_holder(native, anchor, 0) < native->walk->frame_count;
}

/* Goes through the states of one interpreter, newest first. */
typedef struct state_cursor {
    uint64_t next;
    usp_python_list list;
} state_cursor;

static state_cursor states_of(usp_python_target *t, uint64_t interpreter) {
    return (state_cursor){.next = usp_python_word(t, interpreter, USP_PY_INTERPRETER_THREAD)};
}

static bool take_state(usp_python_target *t, state_cursor *cursor, uint64_t *state) {
    *state = cursor->next;
    cursor->next = usp_python_word(t, *state, USP_PY_THREAD_NEXT);
    return usp_python_list_has(t, &cursor->list, *state);
}

static void add_by_anchor(usp_python_states *found, usp_python_state state) {
    if (found->count == USP_PYTHON_MAX_STATES)
        return;
    size_t index = found->count++;
    for (; index > 0 && found->items[index - 1].mark > state.mark; index--)
        found->items[index] = found->items[index - 1];
    found->items[index] = state;
}

static void match_by_anchors(usp_python_target *t, const usp_python_native_stack *native,
                             state_cursor cursor, usp_python_states *found) {
    usp_python_state nearest_beyond = {.mark = UINT64_MAX};
    for (usp_python_state state = {0}; take_state(t, &cursor, &state.address);) {
        state.mark = usp_python_find_anchor(t, state.address);
        if (is_in_walk(native, state.mark))
            add_by_anchor(found, state);
        else if (state.mark >= last_sp(native->walk) && state.mark < nearest_beyond.mark)
            nearest_beyond = state;
    }
    if (nearest_beyond.address && is_beyond_walk(native, nearest_beyond.mark))
        add_by_anchor(found, nearest_beyond);
}

static uint64_t innermost_loop_sp(const usp_python_native_stack *native) {
    size_t index = native->loop_count ? native->loops[0] : native->first_leap - 1;
    return native->walk->frames[index].sp;
}

/* Copies the stack, from the innermost run outwards, into the language stack's scratch space. */
static usp_bytes copy_stack(usp_python_target *t, const usp_python_native_stack *native) {
    uint64_t start = innermost_loop_sp(native);
    uint64_t wanted =
        native->walk->end == USP_END_ROOT ? last_sp(native->walk) - start : UINT64_MAX;
    usp_language_stack *stack = t->stack;
    size_t size = 0;
    for (; size < usp_min(wanted, MAX_SEARCHED_SIZE); size += SEARCHED_PIECE_SIZE) {
        if (!usp_vector_reserve(stack->allocator, &stack->scratch, size + SEARCHED_PIECE_SIZE)) {
            stack->is_out_of_memory = true;
            break;
        }
        if (!usp_memory_read(native->thread->stack, start + size, stack->scratch.items + size,
                             SEARCHED_PIECE_SIZE))
            break;
    }
    return (usp_bytes){stack->scratch.items, size};
}

static bool has_word(usp_bytes copy, uint64_t word) {
    for (size_t at = 0; at + sizeof word <= copy.size; at += sizeof word)
        if (usp_load_le64(copy.data + at) == word)
            return true;
    return false;
}

/* The interpreter keeps the address of its state on the stack, but those of other threads' states
 * may have been left there too. The thread's own pthread_t is the nearest one above its frames. A
 * process's first thread has none above, and its state is the oldest. */
static usp_python_state find_by_pthread(usp_python_target *t, state_cursor cursor, uint64_t sp,
                                        usp_bytes stack_copy) {
    usp_python_state best = {0};
    for (usp_python_state state = {0}; take_state(t, &cursor, &state.address);) {
        state.mark = usp_python_word(t, state.address, USP_PY_THREAD_PTHREAD);
        bool is_better = best.mark < sp || (state.mark > sp && state.mark < best.mark);
        if (is_better && usp_python_word(t, state.address, USP_PY_THREAD_FRAME) &&
            has_word(stack_copy, state.address))
            best = state;
    }
    return best;
}

static void match_by_pthread(usp_python_target *t, const usp_python_native_stack *native,
                             state_cursor cursor, usp_bytes stack_copy, usp_python_states *found) {
    uint64_t sp = innermost_loop_sp(native);
    usp_python_state best = find_by_pthread(t, cursor, sp, stack_copy);
    bool is_proved = native->loop_count > 0 || native->first_leap < native->walk->frame_count ||
                     best.mark < sp || is_beyond_walk(native, best.mark);
    if (best.address && is_proved && found->count < USP_PYTHON_MAX_STATES)
        found->items[found->count++] = best;
}

/* The kernel has matched the copied states with the thread, but their frames may still be on
 * another of the thread's stacks. In a copy that was cut, the way to the anchor may be missing. */
static usp_python_states
take_copied_states(usp_python_target *t, const usp_python_native_stack *native, bool has_anchors) {
    usp_python_states found = {0};
    for (size_t i = 0; i < t->copy->thread_count; i++) {
        usp_python_state state = {.address = t->copy->threads[i]};
        state.mark = has_anchors ? usp_python_find_anchor(t, state.address) : 0;
        if (!has_anchors || (!state.mark && t->copy->is_cut) || is_in_walk(native, state.mark) ||
            is_beyond_walk(native, state.mark))
            add_by_anchor(&found, state);
    }
    return found;
}

usp_python_states usp_python_find_states(usp_python_target *target,
                                         const usp_python_native_stack *native) {
    bool has_anchors = target->layout->run_form != USP_PY_FRAME_FOR_EACH_RUN;
    if (target->copy)
        return take_copied_states(target, native, has_anchors);
    usp_bytes stack_copy = has_anchors ? (usp_bytes){0} : copy_stack(target, native);
    usp_python_states found = {0};
    usp_python_list interpreters = {0};
    for (uint64_t interpreter = find_newest_interpreter(target);
         usp_python_list_has(target, &interpreters, interpreter);
         interpreter = usp_python_word(target, interpreter, USP_PY_INTERPRETER_NEXT)) {
        state_cursor cursor = states_of(target, interpreter);
        if (has_anchors)
            match_by_anchors(target, native, cursor, &found);
        else
            match_by_pthread(target, native, cursor, stack_copy, &found);
    }
    return found;
}

static usp_bytes copied_stack_of(const usp_runtime_thread *thread) {
    return (usp_bytes){thread->stack->window, thread->stack->window_size};
}

usp_python_states usp_python_find_states_on_stack(usp_python_target *target,
                                                  const usp_runtime_thread *thread) {
    usp_python_states found = {0};
    usp_python_list interpreters = {0};
    for (uint64_t interpreter = find_newest_interpreter(target);
         usp_python_list_has(target, &interpreters, interpreter);
         interpreter = usp_python_word(target, interpreter, USP_PY_INTERPRETER_NEXT)) {
        state_cursor cursor = states_of(target, interpreter);
        usp_python_state best =
            find_by_pthread(target, cursor, thread->stack->window_address, copied_stack_of(thread));
        if (best.address && found.count < USP_PYTHON_MAX_STATES)
            found.items[found.count++] = best;
    }
    return found;
}

bool usp_python_is_state_on_stack(usp_python_target *target, const usp_runtime_thread *thread,
                                  const usp_python_state *state) {
    return usp_python_word(target, state->address, USP_PY_THREAD_PTHREAD) == state->mark &&
           has_word(copied_stack_of(thread), state->address);
}

bool usp_python_confirm_state(usp_python_target *target, const usp_python_native_stack *native,
                              const usp_python_state *state) {
    if (target->layout->run_form == USP_PY_FRAME_FOR_EACH_RUN)
        return usp_python_word(target, state->address, USP_PY_THREAD_PTHREAD) == state->mark;
    uint64_t anchor = usp_python_find_anchor(target, state->address);
    return is_in_walk(native, anchor) || is_beyond_walk(native, anchor);
}
