/* Go's stacks lie in linear memory, each frame under its return address; pclntab has their sizes.
 * The runtime does some work on a system stack, from which the walk goes on in the goroutine that
 * asked for it. Source: Go's runtime/asm_wasm.s and runtime/runtime2.go. */
#include "runtime/go/guest_walk.h"

#include "machine/memory.h"

enum {
    WORD = USP_GO_WASM_WORD_SIZE,
    G_STACK_LOW = 0,
    G_STACK_HIGH = 8,
    G_MACHINE = 48,
    G_SAVED_SP = 56,
    G_SAVED_PC = 64,
    M_SYSTEM_G = 0,
    /* The offset of m.curg differs between Go's releases, but is always within this range. */
    M_SEARCH_START = 64,
    M_SEARCH_END = 256,
};

typedef struct walk {
    const usp_memory *memory;
    uint64_t g;
    uint64_t pc; /* within the call, for a caller */
    uint64_t sp;
    bool has_frame;
} walk;

/* 0 if the word cannot be read. */
static uint64_t word_at(const walk *w, uint64_t address) {
    uint64_t value = 0;
    usp_memory_read_uint(w->memory, address, WORD, &value);
    return value;
}

static bool is_paused_on(const walk *w, uint64_t g, uint64_t machine) {
    if (g == 0 || g > UINT32_MAX || word_at(w, g + G_MACHINE) != machine)
        return false;
    uint64_t sp = word_at(w, g + G_SAVED_SP);
    return sp && sp >= word_at(w, g + G_STACK_LOW) && sp <= word_at(w, g + G_STACK_HIGH);
}

/* Moves to the goroutine that the system stack is working for, if there is one. */
static bool leave_system_stack(walk *w) {
    uint64_t machine = word_at(w, w->g + G_MACHINE);
    for (uint64_t at = M_SEARCH_START; at < M_SEARCH_END; at += WORD) {
        uint64_t g = word_at(w, machine + at);
        if (g != w->g && is_paused_on(w, g, machine)) {
            w->g = g;
            w->sp = word_at(w, g + G_SAVED_SP);
            return true;
        }
    }
    return false;
}

static bool is_on_system_stack(const walk *w) {
    return word_at(w, word_at(w, w->g + G_MACHINE) + M_SYSTEM_G) == w->g;
}

/* After mcall the scheduler runs for no goroutine in particular. */
static bool is_root(const char *name) {
    static const char *const roots[] = {"runtime.goexit", "runtime.mcall", "runtime.mstart",
                                        "runtime.rt0_go"};
    for (size_t i = 0; i < USP_COUNT_OF(roots); i++)
        if (strcmp(name, roots[i]) == 0)
            return true;
    return false;
}

/* morestack and panics return to the step that called them, which may be the first. */
static uint64_t call_before(uint64_t return_pc) {
    return return_pc - ((uint16_t)return_pc != 0);
}

/* False, with the reason, if there is no caller to move to. */
static bool step(walk *w, const usp_go_table *table, const usp_go_function *function,
                 usp_end *end) {
    *end = USP_END_ROOT;
    if (is_root(function->name))
        return false;
    bool grows_stack = strcmp(function->name, "runtime.morestack") == 0;
    if ((grows_stack || strcmp(function->name, "runtime.systemstack") == 0) &&
        is_on_system_stack(w)) {
        if (!leave_system_stack(w))
            return false;
        if (grows_stack) { /* morestack saves its caller's pc and sp; systemstack, its own sp */
            w->pc = call_before(word_at(w, w->g + G_SAVED_PC));
            w->has_frame = true;
            return true;
        }
        w->has_frame = false;
    }

    int32_t size =
        w->has_frame ? usp_go_value_at(table, function, USP_GO_FRAME_SIZE, w->pc, NULL) : 0;
    *end = size < 0 ? USP_END_NO_RULE : USP_END_STACK_EXHAUSTED;
    uint64_t return_pc = 0;
    if (size < 0 || !usp_memory_read_uint(w->memory, w->sp + (uint32_t)size, WORD, &return_pc))
        return false;
    w->pc = call_before(return_pc);
    w->sp += (uint32_t)size + WORD;
    w->has_frame = true;
    return true;
}

/* Turns an offset into the file into Go's pc. That takes decoding the whole function, so the result
 * is kept in the stack's memo. */
static uint64_t first_pc(const usp_wasm *wasm, uint32_t offset, usp_language_stack *stack) {
    uint64_t address = offset - wasm->code_offset;
    if (address >= wasm->code.size)
        return 0;
    usp_map_value *pc = usp_map_insert(&stack->memo, address);
    stack->is_out_of_memory |= !pc;
    if (pc && pc->number == 0)
        pc->number = usp_go_wasm_pc_at(wasm, address);
    return pc ? pc->number : 0;
}

usp_end usp_go_walk_guest(const usp_wasm *wasm, const usp_go_wasm_table *table,
                          const usp_guest_state *state, usp_language_stack *stack) {
    walk w = {.memory = state->memory,
              .g = state->go_g,
              .pc = state->call_count ? first_pc(wasm, state->calls[0], stack) : 0,
              .sp = state->go_sp,
              .has_frame = !(state->flags & USP_GUEST_NO_FRAME)};
    usp_end end = USP_END_ROOT;
    usp_go_function function;
    do {
        if (!usp_go_wasm_function(table, w.pc, &function))
            return USP_END_BAD_RULE;
        usp_language_frame frame = {.address = w.pc, .place = USP_AT_RUNTIME_ADDRESS};
        if (!usp_language_stack_push(stack, frame))
            return USP_END_DEPTH_LIMIT;
    } while (step(&w, &table->pclntab, &function, &end));
    return end;
}
