/* Breakpad microdumps within a log. */
#include "sources.h"

#include "format/minidump/microdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes input = {data, size};
    usp_microdump dump;
    if (usp_microdump_find(input, &dump))
        fuzz_print_stacks(input, NULL);
    return 0;
}
