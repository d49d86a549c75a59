/* ELF files: symbols, PLT stubs, relocations, compression, and DWARF wherever it is kept. */
#include "binary_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary_of_format(&usp_format_elf, data, size);
    return 0;
}
