/* ELF cores, with and without a list of files. */
#include "sources.h"

#include "format/elf/elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes input = {data, size};
    if (usp_elf_recognise(input))
        fuzz_print_stacks(input, "sources/bin/crashes-arm");
    return 0;
}
