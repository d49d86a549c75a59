/* Crash reports in text, of every kind: each reader's seeds are in inputs/reports.py. */
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_print_stacks((usp_bytes){data, size}, "reports/bin");
    return 0;
}
