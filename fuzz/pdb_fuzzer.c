/* PDB files. */
#include "binary_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary_of_format(&usp_format_pdb, data, size);
    return 0;
}
