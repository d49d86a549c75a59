/* Go's table of functions, in a binary of any format. */
#include "binary_driver.h"
#include "runtime/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary binary;
    fuzz_binary_open(&binary, data, size);
    if (binary.module && usp_module_runtimes(binary.module)->count)
        fuzz_use_module(binary.module);
    fuzz_binary_close(&binary);
    return 0;
}
