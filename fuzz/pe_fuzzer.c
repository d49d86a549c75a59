/* PE images: COFF symbols, exports, DWARF, and the PDB that they lead to. */
#include "binary_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary_of_format(&usp_format_pe, data, size);
    return 0;
}
