/* A library for ctypes that prints the calling interpreter's frames, as unspool reads them. */
#include "runtime/python/frames.h"

#include <stdio.h>

static bool read_own_memory(void *context, uint64_t address, void *buffer, size_t size) {
    (void)context;
    memcpy(buffer, (const void *)(uintptr_t)address, size);
    return true;
}

/* Returns whether the whole stack was read. */
bool print_frames(uint32_t version, const void *runtime) {
    usp_memory memory = {.read = read_own_memory};
    usp_python_layout layout;
    uint64_t thread = 0;
    if (!usp_python_layout_init(&layout, version, sizeof(void *), &memory, (uintptr_t)runtime) ||
        !usp_python_find_newest_thread(&layout, &memory, (uintptr_t)runtime, &thread))
        return false;

    usp_language_stack stack;
    usp_language_stack_init(&stack, NULL);
    usp_end end = usp_python_walk_thread(&layout, &memory, thread, &stack);
    for (size_t i = 0; i < stack.numbers.count; i++) {
        const usp_language_frame *frame = usp_language_frame_at(&stack, stack.numbers.items[i]);
        printf("%s %s:%u\n", (const char *)usp_interner_get(&stack.text, frame->function),
               (const char *)usp_interner_get(&stack.text, frame->file), frame->line);
    }
    usp_language_stack_deinit(&stack);
    return end == USP_END_ROOT;
}
