/* Minidumps, with the copy of /proc/PID/maps that they may hold. */
#include "sources.h"

#include "format/minidump/minidump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes input = {data, size};
    if (usp_minidump_recognise(input))
        fuzz_print_stacks(input, NULL);
    return 0;
}
