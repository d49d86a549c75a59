/* A WebAssembly module: inspected, symbolized, walked as it starts, and instrumented. */
#include "format/wasm/image.h"
#include "guest_walk.h"
#include "instrument/instrument.h"
#include "output/inspection.h"

enum { MAX_PLACES = 24 };

static void walk_at_start(usp_module *module, const usp_wasm *wasm) {
    usp_wasm_image image;
    FUZZ_REQUIRE(usp_wasm_image_init(&image, wasm));
    usp_memory memory = {.window = image.data, .window_size = image.size};
    uint32_t calls[MAX_PLACES];
    for (size_t i = 0; i < MAX_PLACES; i++)
        calls[i] = (uint32_t)(wasm->code_offset + wasm->code.size * i / MAX_PLACES);
    usp_guest_state state = {
        .size = sizeof state, .memory = &memory, .calls = calls, .call_count = MAX_PLACES};
    fuzz_walk_guest(module, &state);
    usp_wasm_image_deinit(&image, wasm->allocator);
}

static void instrument(usp_module *module) {
    usp_wasm_plan plan;
    if (usp_wasm_plan_init(&plan, module, NULL) == USP_OK)
        usp_wasm_instrument(&plan, false, "/dev/null", NULL);
    usp_wasm_plan_deinit(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_context *context = fuzz_context_create();
    usp_module *module = NULL;
    if (usp_wasm_recognise((usp_bytes){data, size}) &&
        usp_module_open_memory(context, "input", data, size, &module, NULL) == USP_OK) {
        usp_write_module_report(fuzz_sink(), module);
        walk_at_start(module, usp_module_wasm(module));
        instrument(module);
    }
    usp_module_release(module);
    usp_context_destroy(context);
    return 0;
}
