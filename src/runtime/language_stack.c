#include "runtime/language_stack.h"

void usp_language_stack_init(usp_language_stack *stack, const usp_allocator *allocator) {
    *stack = (usp_language_stack){.allocator = allocator, .memo.allocator = allocator};
    usp_interner_init(&stack->frames, allocator);
    usp_interner_init(&stack->text, allocator);
}

void usp_language_stack_deinit(usp_language_stack *stack) {
    usp_interner_deinit(&stack->frames);
    usp_interner_deinit(&stack->text);
    usp_vector_deinit(stack->allocator, &stack->numbers);
    usp_map_deinit(&stack->memo);
    usp_vector_deinit(stack->allocator, &stack->scratch);
}

void usp_language_stack_clear(usp_language_stack *stack) {
    stack->numbers.count = 0;
    stack->is_out_of_memory = false;
}

bool usp_language_stack_push(usp_language_stack *stack, usp_language_frame frame) {
    if (stack->numbers.count == USP_MAX_LANGUAGE_DEPTH || stack->is_out_of_memory)
        return false;
    uint32_t number = 0;
    frame.instance = stack->instance;
    stack->is_out_of_memory |= !usp_interner_add(&stack->frames, &frame, sizeof frame, &number) ||
                               !usp_vector_push(stack->allocator, &stack->numbers, number);
    return !stack->is_out_of_memory;
}

uint32_t usp_language_stack_add_text(usp_language_stack *stack, usp_bytes text) {
    uint32_t number = 0;
    stack->is_out_of_memory |= !usp_interner_add(&stack->text, text.data, text.size, &number);
    return number;
}
