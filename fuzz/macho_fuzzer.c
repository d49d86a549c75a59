/* Mach-O files, thin or fat; dSYM files; debug maps, with their objects and archives. */
#include "binary_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary_of_format(&usp_format_macho, data, size);
    return 0;
}
