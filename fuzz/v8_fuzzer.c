/* The memory of a node process, which starts at BASE. Its first bytes give the release, whether the
 * thread is at rest, and its pc, sp and fp as offsets. The builtins follow, and the rest is stack,
 * heap and generated code. */
#include "base/cursor.h"
#include "base/text.h"
#include "harness.h"
#include "runtime/runtime.h"
#include "runtime/v8/step.h"

enum {
    BASE = 0x40000,
    MODULE_SIZE = 256,
    MEMORY_SIZE = 0x10000,
    MAX_FRAMES = 16,
};

static const uint8_t releases[][2] = {{11, 3}, {12, 4}, {13, 6}, {14, 1}, {14, 6}};

static usp_v8_builtin named_builtins[] = {
    {64, "worker", USP_V8_WORKER},
    {128, "interpreter", USP_V8_INTERPRETER},
    {192, "deoptimiser", USP_V8_DEOPTIMISER},
};

/* The first row whose text starts a constant's name gives its value. */
static bool find_constant(void *context, const char *name, uint32_t *value) {
    static const struct {
        const char *start;
        uint32_t value;
    } rows[] = {
        {"TaggedSize", 8},
        {"FirstNonstringType", 128},
        {"type_BytecodeArray", 130},
        {"type_Code", 131},
        {"type_DebugInfo", 132},
        {"type_FeedbackVector", 133},
        {"type_InterpreterData", 134},
        {"type_ScopeInfo", 135},
        {"type_Script", 136},
        {"type_SharedFunctionInfoWrapper", 137},
        {"type_SharedFunctionInfo", 138},
        {"type_JSFunction", 160},
        {"type_", 139},
        {"class_Map", 12},
        {"class_JSFunction__shared", 32},
        {"class_JSFunction__context", 40},
        {"class_SharedFunctionInfo__name", 24},
        {"class_SharedFunctionInfo__script", 40},
        {"class_Script__source", 8},
        {"class_Script__name", 16},
        {"class_BytecodeArray", 64},
        {"class_InstructionStream", 32},
        {"scopeinfo_idx_ncontextlocals", 2},
        {"scopeinfo_idx_first_vars", 5},
        {"CodeKindBaseline", 10},
        {"CodeKindFieldMask", 15},
        {"DeoptimizationDataLiteralArray", 3},
        {"DeoptimizationDataInlining", 8},
        {"frametype_Entry", 1},
        {"frametype_ConstructEntry", 2},
        {"frametype_Wasm", 4},
        {"frametype_Irregexp", 31},
    };
    (void)context;
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        *value = rows[i].value;
        if (usp_starts_with(name, rows[i].start))
            return true;
    }
    return false;
}

static void walk(usp_runtime_instance *instance, const usp_runtime_thread *thread) {
    usp_language_stack *stack = instance->stack;
    usp_registers registers = *thread->registers;
    usp_language_stack_clear(stack);
    for (size_t index = 0; index < MAX_FRAMES; index++) {
        usp_language_step step = {.thread = thread,
                                  .index = index,
                                  .registers = &registers,
                                  .is_exact = index == 0,
                                  .caller.cpu = registers.cpu};
        if (usp_language_javascript.step(instance, &step) != USP_LANGUAGE_STEPS)
            break;
        FUZZ_REQUIRE(usp_registers_has(&step.caller, USP_X86_64_RIP) &&
                     usp_registers_has(&step.caller, USP_X86_64_RSP));
        registers = step.caller;
    }
    for (size_t i = 0; i < stack->numbers.count; i++) {
        const usp_language_frame *frame = usp_language_frame_at(stack, stack->numbers.items[i]);
        fuzz_use_text(usp_interner_get(&stack->text, frame->function));
        fuzz_use_text(usp_interner_get(&stack->text, frame->file));
    }
}

/* The second walk meets the caches that the first has filled. */
static void walk_twice(usp_runtime_instance *instance, const usp_runtime_thread *thread) {
    usp_language_stack stack;
    usp_language_stack_init(&stack, NULL);
    instance->stack = &stack;
    instance->state = usp_alloc(NULL, 1, usp_language_javascript.state_size);
    walk(instance, thread);
    walk(instance, thread);
    usp_language_javascript.forget(instance);
    usp_free(NULL, instance->state);
    usp_language_stack_deinit(&stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const uint8_t bytecode_sizes[] = {1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 5};
    static usp_module *module;
    static usp_address_space *space;
    if (!module) {
        usp_context *context = fuzz_context_create();
        FUZZ_REQUIRE(usp_module_declare(context, &(usp_module_spec){.path = "/node"}, &module,
                                        NULL) == USP_OK);
        FUZZ_REQUIRE(usp_address_space_create(context, USP_OS_LINUX, &space, NULL) == USP_OK);
        FUZZ_REQUIRE(usp_address_space_add_image(space, NULL, BASE, MEMORY_SIZE, NULL) == USP_OK);
        FUZZ_REQUIRE(usp_address_space_add_image(space, module, BASE, MODULE_SIZE, NULL) == USP_OK);
    }
    usp_bytes bytes = {data, size};
    usp_cursor c = usp_cursor_over("memory", bytes);
    const uint8_t *release = releases[usp_cursor_u8(&c) % USP_COUNT_OF(releases)];
    uint8_t flags = usp_cursor_u8(&c);
    usp_v8_details details = {
        .builtins = {.code = usp_bytes_clip(bytes, 0, MODULE_SIZE),
                     .list = {named_builtins, flags & 2 ? USP_COUNT_OF(named_builtins) : 0, 0},
                     .bytecode_sizes = {bytecode_sizes, sizeof bytecode_sizes}}};
    FUZZ_REQUIRE(usp_v8_layout_init(&details.layout, release[0], release[1], find_constant, NULL));

    usp_registers registers = {.cpu = USP_CPU_X86_64};
    usp_registers_set(&registers, USP_X86_64_RIP, BASE + usp_cursor_u16(&c));
    usp_registers_set(&registers, USP_X86_64_RSP, BASE + usp_cursor_u16(&c));
    usp_registers_set(&registers, USP_X86_64_RBP, BASE + usp_cursor_u16(&c));
    usp_memory memory = {.window = data, .window_address = BASE, .window_size = size};
    usp_runtime runtime = {.details = &details};
    walk_twice(
        &(usp_runtime_instance){
            .runtime = &runtime, .module = module, .space = space, .memory = &memory},
        &(usp_runtime_thread){.registers = &registers, .stack = &memory, .is_at_rest = flags & 1});
    return 0;
}
