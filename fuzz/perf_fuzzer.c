/* Sampled perf recordings: files and pipes, plain and compressed. */
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_report((usp_bytes){data, size});
    return 0;
}
