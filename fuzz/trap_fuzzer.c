/* The text of a WebAssembly trap, or a coredump, with the module that it came from. */
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_print_stacks((usp_bytes){data, size}, "wasm/guest.wasm");
    return 0;
}
