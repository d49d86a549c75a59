/* Go's table of functions, in a binary of any format. */
#include "binary_driver.h"
#include "module/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary binary;
    fuzz_binary_open(&binary, data, size);
    if (binary.module && usp_module_go_table(binary.module)->binary)
        fuzz_use_module(binary.module);
    fuzz_binary_close(&binary);
    return 0;
}
