/* The text of a WebAssembly trap, or a coredump, with the module that it came from. */
#include "harness.h"
#include "output/stacks.h"

static void print(usp_context *context, const usp_snapshot *snapshot) {
    usp_tracer tracer;
    usp_stacks stacks;
    FUZZ_REQUIRE(usp_tracer_init(&tracer, context, NULL) == USP_OK);
    FUZZ_REQUIRE(usp_stacks_init(&stacks, &tracer, snapshot, NULL) == USP_OK);
    usp_write_stacks_text(fuzz_sink(), &stacks, false);
    usp_write_stacks_json(fuzz_sink(), &stacks);
    usp_stacks_deinit(&stacks);
    usp_tracer_deinit(&tracer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_context *context = fuzz_context_create();
    FUZZ_REQUIRE(usp_context_add_symbols(context, fuzz_companion("wasm/guest.wasm"), NULL) ==
                 USP_OK);
    usp_snapshot *snapshot = NULL;
    if (usp_snapshot_open(context, fuzz_file(data, size), &snapshot, NULL) == USP_OK)
        print(context, snapshot);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return 0;
}
