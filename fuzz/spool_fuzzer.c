/* Compressed files, on their way to a temporary one. */
#include "harness.h"

#include "base/expander.h"
#include "os/spool.h"

enum { LIMIT = 1 << 20 };

static uint64_t small_limit(usp_bytes start) {
    (void)start;
    return LIMIT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_input input;
    usp_spool spool;
    FUZZ_REQUIRE(usp_input_open(fuzz_file(data, size), &input, NULL) == USP_OK);
    if (usp_spool_input(NULL, &input, small_limit, &spool, NULL) == USP_OK) {
        usp_file_stamp stamp;
        usp_file_describe(spool.file, &stamp);
        FUZZ_REQUIRE(stamp.size <= LIMIT);
        if (usp_compression_of_file(usp_input_head(&input)) == USP_COMPRESSION_NONE)
            FUZZ_REQUIRE(stamp.size == size);
        usp_file_close(spool.file);
    }
    usp_input_close(&input);
    return 0;
}
