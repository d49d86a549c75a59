/* pprof files, with and without gzip. */
#include "saved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_read_saved((usp_bytes){data, size});
    return 0;
}
