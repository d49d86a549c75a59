#include "source/pt/call_stack.h"

#include "module/module_symbols.h"
#include "unwind/table.h"

enum {
    MAX_DEPTH = 8192,
    SYSTEM_CALL_SIZE = 2, /* by which the kernel steps back to restart one */
};

void usp_place_block(usp_pt_block *block) {
    const usp_symbol_table *symbols = usp_module_symbol_table(block->module);
    usp_function_symbol symbol;
    bool has_symbol = symbols && usp_symbol_table_find(symbols, block->offset, &symbol);
    block->function = has_symbol ? symbol.start : USP_NO_OFFSET;
    if (!has_symbol) {
        usp_rule_query query = {.module = block->module,
                                .arch = block->is_64_bit ? &usp_arch_x86_64 : &usp_arch_x86,
                                .pc = block->offset,
                                .is_exact = true};
        usp_table_entry entry;
        const char *source = NULL;
        if (usp_find_table_entry(&query, &entry, &source, NULL) == USP_OK && entry.end)
            block->function = entry.start;
    }
    /* GCC moves a function's rare paths to NAME.cold, and jumps there with the frame in place. */
    bool is_cold_part = has_symbol && symbol.name && strstr(symbol.name, ".cold");
    block->is_entry = block->function == block->offset && !is_cold_part;
}

/* Numbers the byte at `offset` in the block's module. False when memory runs out. */
static bool number_place(usp_pt_stack *stack, const usp_pt_block *block, uint64_t offset,
                         uint32_t *number) {
    usp_call_place place = {.offset = offset, .in.bits = 0};
    place.in.module = block->module;
    return usp_interner_add(stack->places, &place, sizeof place, number);
}

/* The address of the step's function; 0 if it is not known. */
static uint64_t function_of(usp_pt_step step) {
    const usp_pt_block *block = step.block;
    return block->function == USP_NO_OFFSET ? 0 : step.address - (block->offset - block->function);
}

static uint64_t end_of(usp_pt_step step) {
    return step.address + step.block->size;
}

static uint64_t pair(uint32_t context, uint32_t number) {
    return (uint64_t)context << 32 | number;
}

static bool add_context(usp_pt_stack *stack, usp_call_context context, uint32_t *number) {
    stack->context_numbers.allocator = stack->visit_numbers.allocator = stack->allocator;
    *number = (uint32_t)stack->contexts.count;
    return *number < USP_NO_CONTEXT && usp_vector_push(stack->allocator, &stack->contexts, context);
}

static bool add_root(usp_pt_stack *stack) {
    return add_context(stack, (usp_call_context){USP_NO_CONTEXT, 0}, &stack->context);
}

static bool find_callee(usp_pt_stack *stack, uint32_t place, uint32_t *callee) {
    usp_map_value *known = usp_map_insert(&stack->context_numbers, pair(stack->context, place));
    if (known && known->number == 0 &&
        add_context(stack, (usp_call_context){stack->context, place}, callee))
        known->number = *callee + 1;
    if (!known || known->number == 0)
        return false;
    *callee = (uint32_t)known->number - 1;
    return true;
}

/* Finds or adds the step's visit in the current context, and makes it the last visit. */
static bool visit(usp_pt_stack *stack, usp_pt_step step) {
    usp_map_value *known =
        usp_map_insert(&stack->visit_numbers, pair(stack->context, step.block->number));
    if (!known)
        return false;
    if (known->number == 0) {
        usp_block_visit added = {
            .block = step.block, .context = stack->context, .callee = USP_NO_CONTEXT};
        if (stack->visits.count == UINT32_MAX ||
            !usp_vector_push(stack->allocator, &stack->visits, added))
            return false;
        known->number = stack->visits.count;
    }
    stack->last = step;
    stack->last_visit = (uint32_t)known->number - 1;
    return true;
}

/* As visit(), for a step that follows another. It first tries the visit that followed last time. */
static bool visit_next(usp_pt_stack *stack, usp_pt_step step) {
    uint32_t previous = stack->last_visit;
    bool is_at_end = step.address == end_of(stack->last);
    uint32_t guess = stack->visits.items[previous].successors[is_at_end];
    const usp_block_visit *guessed = &stack->visits.items[guess];
    if (guessed->block == step.block && guessed->context == stack->context) {
        stack->last = step;
        stack->last_visit = guess;
        return true;
    }
    if (!visit(stack, step))
        return false;
    stack->visits.items[previous].successors[is_at_end] = stack->last_visit;
    return true;
}

/* A call is placed at its last byte, and an interruption at the instruction that has to wait. */
static usp_following open_call(usp_pt_stack *stack, bool is_signal) {
    const usp_pt_block *block = stack->last.block;
    uint32_t *callee = &stack->visits.items[stack->last_visit].callee;
    if (stack->calls.count >= MAX_DEPTH)
        return USP_WENT_TOO_DEEP;
    if (*callee == USP_NO_CONTEXT) {
        uint64_t offset = block->offset + block->size - (block->exit != USP_PT_GOES_ON);
        uint32_t place = 0;
        if (!number_place(stack, block, offset, &place) || !find_callee(stack, place, callee))
            return USP_FOLLOWING_LACKS_MEMORY;
    }
    usp_open_call call = {end_of(stack->last), function_of(stack->last), stack->context, is_signal};
    stack->context = *callee;
    return usp_vector_push(stack->allocator, &stack->calls, call) ? USP_FOLLOWED
                                                                  : USP_FOLLOWING_LACKS_MEMORY;
}

static void go_back_to(usp_pt_stack *stack, size_t depth) {
    stack->context = stack->calls.items[depth].context;
    stack->calls.count = depth;
}

/* All that has run so far turns out to have been called from here. */
static usp_following add_outer_caller(usp_pt_stack *stack, const usp_pt_block *block) {
    uint32_t old_root = stack->context;
    uint32_t place = 0;
    usp_map_value *known = NULL;
    if (++stack->found_callers > MAX_DEPTH)
        return USP_WENT_TOO_DEEP;
    if (number_place(stack, block, block->offset - 1, &place) && add_root(stack))
        known = usp_map_insert(&stack->context_numbers, pair(stack->context, place));
    if (!known)
        return USP_FOLLOWING_LACKS_MEMORY;
    known->number = old_root + 1;
    stack->contexts.items[old_root] = (usp_call_context){stack->context, place};
    return USP_FOLLOWED;
}

/* Signs that a step lands in the frame of an open call, which is in the same function. */
typedef bool landing_test(usp_pt_stack *stack, const usp_open_call *call, usp_pt_step step);

static bool is_landing_pad(usp_pt_stack *stack, const usp_open_call *call, usp_pt_step step) {
    (void)stack;
    const usp_pt_block *block = step.block;
    uint64_t offset = block->offset + (call->return_address - 1 - step.address);
    return usp_dwarf_cfi_landing_pad(block->module, offset) == block->offset;
}

/* Whether the step lands just after a call that this frame has made before, as longjmp does after
 * setjmp. */
static bool is_after_own_call(usp_pt_stack *stack, const usp_open_call *call, usp_pt_step step) {
    uint32_t place = 0;
    return number_place(stack, step.block, step.block->offset - 1, &place) &&
           usp_map_find(&stack->context_numbers, pair(call->context, place));
}

/* Goes back to the frame in which longjmp or an exception lands, if it is known: the innermost of
 * its function that shows the surest sign, or else the innermost of all. */
static bool land_in_caller(usp_pt_stack *stack, usp_pt_step step) {
    static landing_test *const tests[] = {is_landing_pad, is_after_own_call, NULL};
    uint64_t function = function_of(step);
    for (size_t i = 0; function && i < USP_COUNT_OF(tests); i++) {
        for (size_t depth = stack->calls.count; depth-- > 0;) {
            const usp_open_call *call = &stack->calls.items[depth];
            if (call->function == function && (!tests[i] || tests[i](stack, call, step))) {
                go_back_to(stack, depth);
                return true;
            }
        }
    }
    return false;
}

static usp_following follow_return(usp_pt_stack *stack, usp_pt_step step, bool *is_call) {
    size_t count = stack->calls.count;
    if (count > 0 && stack->calls.items[count - 1].is_signal)
        return USP_FOLLOWED; /* to the code that ends the signal */
    for (size_t depth = count; depth-- > 0;) {
        if (stack->calls.items[depth].return_address == step.address) {
            go_back_to(stack, depth);
            return USP_FOLLOWED;
        }
    }
    if (step.block->is_entry) { /* a retpoline */
        *is_call = true;
        if (count > 0)
            go_back_to(stack, count - 1);
        return USP_FOLLOWED;
    }
    if (count == 0 && !stack->is_complete)
        return add_outer_caller(stack, step.block);
    return land_in_caller(stack, step) ? USP_FOLLOWED : USP_SWITCHED_STACKS;
}

/* Stubs, and switches with cold cases, also jump into the middle of other functions. */
static usp_following follow_indirect_jump(usp_pt_stack *stack, usp_pt_step step) {
    const usp_pt_block *from = stack->last.block;
    uint64_t function = function_of(step);
    if (!function || function == function_of(stack->last) || function == step.address ||
        land_in_caller(stack, step) || from->is_entry)
        return USP_FOLLOWED;
    return stack->is_complete && from->module == step.block->module ? USP_FOLLOWED
                                                                    : USP_SWITCHED_STACKS;
}

/* The kernel has sent the thread somewhere else than where it left off. */
static usp_following follow_diversion(usp_pt_stack *stack, usp_pt_step step, bool *is_call) {
    for (size_t depth = stack->calls.count; depth-- > 0;) {
        const usp_open_call *call = &stack->calls.items[depth];
        if (call->is_signal && call->return_address - step.address <= SYSTEM_CALL_SIZE) {
            go_back_to(stack, depth);
            return USP_FOLLOWED;
        }
    }
    uint64_t function = function_of(step);
    if (end_of(stack->last) - step.address == SYSTEM_CALL_SIZE)
        return USP_FOLLOWED;
    if (step.block->is_entry || !function) {
        *is_call = true;
        return open_call(stack, true);
    }
    return function == function_of(stack->last) || land_in_caller(stack, step)
               ? USP_FOLLOWED
               : USP_SWITCHED_STACKS;
}

static usp_following arrive(usp_pt_stack *stack, usp_pt_step step, bool *is_call) {
    switch (stack->last.block->exit) {
    case USP_PT_BRANCHES:
    case USP_PT_JUMPS: /* to its own start, it is a loop */
        *is_call = step.block->is_entry && function_of(stack->last) != step.address;
        return USP_FOLLOWED;
    case USP_PT_CALLS:
    case USP_PT_CALLS_INDIRECTLY:
        *is_call = true;
        return open_call(stack, false);
    case USP_PT_RETURNS:
        return follow_return(stack, step, is_call);
    case USP_PT_JUMPS_INDIRECTLY:
        *is_call = step.block->is_entry;
        return *is_call ? USP_FOLLOWED : follow_indirect_jump(stack, step);
    default:
        return step.address == end_of(stack->last) ? USP_FOLLOWED
                                                   : follow_diversion(stack, step, is_call);
    }
}

/* Most steps only branch within a function, in a way that has been seen. Returns the position of
 * the first that does more. */
static size_t follow_known_branches(usp_pt_stack *stack, const usp_pt_batch *batch,
                                    size_t position) {
    usp_block_visit *visits = stack->visits.items;
    usp_pt_step last = stack->last;
    uint32_t number = stack->last_visit;
    for (size_t count = batch->count; position < count; position++) {
        usp_pt_step step = batch->steps[position];
        uint32_t guess = visits[number].successors[step.address == end_of(last)];
        if ((last.block->exit != USP_PT_BRANCHES && last.block->exit != USP_PT_JUMPS) ||
            step.block->is_entry || visits[guess].block != step.block ||
            visits[guess].context != stack->context)
            break;
        visits[guess].runs++;
        number = guess;
        last = step;
    }
    stack->last = last;
    stack->last_visit = number;
    return position;
}

usp_following usp_pt_stack_follow(usp_pt_stack *stack, const usp_pt_batch *batch,
                                  size_t *position) {
    if (!stack->last.block) {
        if (!add_root(stack) || !visit(stack, batch->steps[(*position)++]))
            return USP_FOLLOWING_LACKS_MEMORY;
        stack->visits.items[stack->last_visit].runs++;
    }
    while ((*position = follow_known_branches(stack, batch, *position)) < batch->count) {
        usp_pt_step step = batch->steps[*position];
        bool is_call = false;
        usp_following result = arrive(stack, step, &is_call);
        if (result != USP_FOLLOWED)
            return result;
        if (!visit_next(stack, step))
            return USP_FOLLOWING_LACKS_MEMORY;
        stack->visits.items[stack->last_visit].runs++;
        stack->visits.items[stack->last_visit].calls += is_call;
        ++*position;
    }
    return USP_FOLLOWED;
}

bool usp_pt_stack_inherit(usp_pt_stack *stack, const usp_pt_stack *parent) {
    if (!parent->last.block)
        return true;
    stack->is_complete = parent->is_complete;
    if (!add_root(stack))
        return false;
    for (size_t depth = 0; depth < parent->calls.count; depth++) {
        usp_open_call call = parent->calls.items[depth];
        uint32_t callee = depth + 1 < parent->calls.count ? parent->calls.items[depth + 1].context
                                                          : parent->context;
        call.context = stack->context;
        if (!usp_vector_push(stack->allocator, &stack->calls, call) ||
            !find_callee(stack, parent->contexts.items[callee].place, &callee))
            return false;
        stack->context = callee;
    }
    return visit(stack, parent->last);
}

bool usp_pt_stack_clear_visits(usp_pt_stack *stack) {
    stack->visits.count = 0;
    usp_map_deinit(&stack->visit_numbers);
    return visit(stack, stack->last);
}

void usp_pt_stack_clear(usp_pt_stack *stack) {
    usp_vector_deinit(stack->allocator, &stack->contexts);
    usp_vector_deinit(stack->allocator, &stack->visits);
    usp_vector_deinit(stack->allocator, &stack->calls);
    usp_map_deinit(&stack->context_numbers);
    usp_map_deinit(&stack->visit_numbers);
    *stack = (usp_pt_stack){.allocator = stack->allocator, .places = stack->places};
}
