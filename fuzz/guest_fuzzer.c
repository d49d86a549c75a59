/* The memory of a Go or Python guest. Its first words stand for what the engine would say. */
#include "base/cursor.h"
#include "guest_walk.h"

static const char *const names[] = {"wasm/go.wasm", "wasm/python.wasm"};
static usp_module *modules[USP_COUNT_OF(names)];

static void open_modules(void) {
    usp_context *context = fuzz_context_create();
    for (size_t i = 0; i < USP_COUNT_OF(names); i++)
        FUZZ_REQUIRE(usp_module_open(context, fuzz_companion(names[i]), USP_CPU_UNKNOWN,
                                     &modules[i], NULL) == USP_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!modules[0])
        open_modules();
    usp_cursor c = usp_cursor_over("memory", (usp_bytes){data, size});
    usp_module *module = modules[usp_cursor_u32(&c) % USP_COUNT_OF(modules)];
    uint32_t call = usp_cursor_u32(&c);
    usp_memory memory = {.window = data, .window_size = size};
    usp_guest_state state = {
        .size = sizeof state, .memory = &memory, .calls = &call, .call_count = 1};
    state.flags = usp_cursor_u32(&c) & (USP_GUEST_NO_FRAME | USP_GUEST_FEW_CALLS);
    state.go_sp = usp_cursor_u32(&c);
    state.go_g = usp_cursor_u32(&c);
    state.memory_base = usp_cursor_u32(&c);
    fuzz_walk_guest(module, &state);
    return 0;
}
