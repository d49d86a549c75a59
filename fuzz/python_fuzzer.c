/* The memory of a CPython process, which starts at address 0. Its first bytes give the version and
 * the native walk that the frames are placed in: for each frame a byte of pc, and two of sp. */
#include "base/cursor.h"
#include "harness.h"
#include "runtime/python/placing.h"
#include "runtime/runtime.h"

enum {
    MAX_FRAMES = 16,
    RUNTIME_ADDRESS = 64,
    MODULE_SIZE = 128,
    LOOP_SIZE = 64, /* at the module's start */
};

static void check_meanings(const usp_language_stack *stack, const usp_frame_meaning *meanings,
                           size_t count) {
    for (const usp_frame_meaning *meaning = meanings; meaning < meanings + count; meaning++) {
        for (size_t i = meaning->first; i < meaning->first + meaning->count; i++) {
            FUZZ_REQUIRE(i < stack->numbers.count);
            const usp_language_frame *frame = usp_language_frame_at(stack, stack->numbers.items[i]);
            fuzz_use_text(usp_interner_get(&stack->text, frame->function));
            fuzz_use_text(usp_interner_get(&stack->text, frame->file));
        }
    }
}

/* The second walk meets the caches that the first has filled. */
static void place_twice(usp_runtime_instance *instance, const usp_walk *walk) {
    usp_runtime_thread thread = {.id = 1, .stack = instance->memory, .is_at_rest = true};
    usp_language_stack stack;
    usp_language_stack_init(&stack, NULL);
    instance->stack = &stack;
    instance->state = usp_alloc(NULL, 1, sizeof(usp_python_placer));
    for (int round = 0; round < 2; round++) {
        usp_frame_meaning meanings[MAX_FRAMES + 1] = {0};
        usp_language_stack_clear(&stack);
        usp_python_place_frames(instance, &thread, walk, meanings);
        check_meanings(&stack, meanings, walk->frame_count + 1);
    }
    usp_python_forget(instance);
    usp_free(NULL, instance->state);
    usp_language_stack_deinit(&stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static usp_module *module;
    static usp_address_space *space;
    if (!module) {
        usp_context *context = fuzz_context_create();
        FUZZ_REQUIRE(usp_module_declare(context, &(usp_module_spec){.path = "/python"}, &module,
                                        NULL) == USP_OK);
        FUZZ_REQUIRE(usp_address_space_create(context, USP_OS_LINUX, &space, NULL) == USP_OK);
        FUZZ_REQUIRE(usp_address_space_add_image(space, module, 0, MODULE_SIZE, NULL) == USP_OK);
    }
    usp_memory memory = {.window = data, .window_size = size};
    usp_cursor c = usp_cursor_over("memory", (usp_bytes){data, size});
    usp_python_build build = {.runtime_offset = RUNTIME_ADDRESS, .code.loop = {0, LOOP_SIZE}};
    uint32_t version = 3U << 24 | (uint32_t)usp_cursor_u8(&c) << 16;
    if (!usp_python_layout_init(&build.layout, version, sizeof(uint64_t), &memory, RUNTIME_ADDRESS))
        return -1;

    usp_frame frames[MAX_FRAMES] = {0};
    usp_walk walk = {.frames = frames, .end = usp_cursor_u8(&c) ? USP_END_NO_RULE : USP_END_ROOT};
    walk.frame_count = usp_cursor_u8(&c) % (MAX_FRAMES + 1);
    for (size_t i = 0; i < walk.frame_count; i++) {
        frames[i].pc = usp_cursor_u8(&c);
        frames[i].method = frames[i].pc % 2 ? USP_METHOD_FRAME_POINTER : USP_METHOD_TABLE;
        frames[i].sp = usp_cursor_u16(&c);
    }
    usp_runtime runtime = {.details = &build};
    place_twice(
        &(usp_runtime_instance){
            .runtime = &runtime, .module = module, .space = space, .memory = &memory},
        &walk);
    return 0;
}
