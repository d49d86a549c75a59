/* The memory of a HotSpot process, which starts at address 0. Its first words are libjvm's exported
 * variables, the release, and the pc, sp and frame pointer of each thread that is walked. */
#include "harness.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/threads.h"

enum {
    FIRST_EXPORT = 8,
    RELEASE = FIRST_EXPORT + USP_JVM_EXPORT_COUNT * USP_JVM_WORD,
    STUB_LIST = RELEASE + USP_JVM_WORD,
    THREADS = STUB_LIST + USP_JVM_WORD,
    THREAD_COUNT = 4,
    MAX_FRAMES = 16,
};

static const unsigned given_registers[] = {USP_X86_64_RIP, USP_X86_64_RSP, USP_X86_64_RBP};

static void check_frames(const usp_language_stack *stack) {
    for (size_t i = 0; i < stack->numbers.count; i++) {
        const usp_language_frame *frame = usp_language_frame_at(stack, stack->numbers.items[i]);
        fuzz_use_text(usp_interner_get(&stack->text, frame->function));
        fuzz_use_text(usp_interner_get(&stack->text, frame->file));
    }
}

static void walk(usp_jvm_code *code, const usp_address_space *space, const usp_memory *stack,
                 uint64_t given) {
    usp_reader r = {stack, USP_JVM_WORD, false};
    usp_registers registers = {.cpu = USP_CPU_X86_64};
    for (size_t i = 0; i < USP_COUNT_OF(given_registers); i++)
        usp_registers_set(&registers, given_registers[i],
                          usp_read_word(&r, given, i * USP_JVM_WORD));
    usp_jvm_anchor anchor;
    usp_jvm_read_anchor(&code->jvm, registers.values[USP_X86_64_RSP], &anchor);

    usp_runtime_thread thread = {.registers = &registers, .stack = stack};
    usp_language_stack_clear(code->jvm.stack);
    usp_jvm_code_start_walk(code);
    for (size_t index = 0; index < MAX_FRAMES; index++) {
        usp_language_step step = {
            .thread = &thread, .index = index, .registers = &registers, .is_exact = index == 0};
        if (usp_jvm_step(code, space, &step) != USP_LANGUAGE_STEPS)
            break;
        FUZZ_REQUIRE(step.caller.values[USP_X86_64_RSP] >= registers.values[USP_X86_64_RSP]);
        registers = step.caller;
    }
    check_frames(code->jvm.stack);
}

/* The second round checks what the first has read, and the third finds the process gone. */
static void walk_thrice(usp_jvm_code *code, const usp_address_space *space) {
    const usp_memory *memory = code->jvm.memory;
    static const usp_memory nothing;
    for (int round = 0; round < 3; round++) {
        code->jvm.memory = round < 2 ? memory : &nothing;
        code->jvm.epoch++;
        for (size_t i = 0; i < THREAD_COUNT; i++)
            walk(code, space, memory, THREADS + i * USP_COUNT_OF(given_registers) * USP_JVM_WORD);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_context *context = fuzz_context_create();
    usp_address_space *space = NULL;
    FUZZ_REQUIRE(usp_address_space_create(context, USP_OS_LINUX, &space, NULL) == USP_OK);
    usp_memory memory = {.window = data, .window_size = size};
    usp_language_stack stack;
    usp_language_stack_init(&stack, NULL);
    usp_jvm_code code = {.jvm = {.memory = &memory, .stack = &stack}};
    usp_reader r = usp_jvm_reader(&code.jvm);
    usp_jvm_build build = {.release = usp_read_u8(&r, RELEASE, 0)};
    for (size_t i = 0; i < USP_JVM_EXPORT_COUNT; i++)
        build.exports[i] = FIRST_EXPORT + i * USP_JVM_WORD;
    if (usp_jvm_read_tables(&code.jvm, &build, 0) && usp_jvm_code_init(&code)) {
        code.routines.stub_list = STUB_LIST;
        walk_thrice(&code, space);
        usp_jvm_code_deinit(&code);
    }
    usp_language_stack_deinit(&stack);
    usp_address_space_destroy(space);
    usp_context_destroy(context);
    return 0;
}
