/* Functions' names as reports and symbols give them. An input is one name. */
#include "harness.h"
#include "snapshot/signature/parts.h"
#include "snapshot/signature/plain_name.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *name = strndup(size ? (const char *)data : "", size);
    FUZZ_REQUIRE(name);
    char plain[USP_PLAIN_NAME_SIZE];
    FUZZ_REQUIRE(strlen(usp_plain_name(name, plain)) <= size);
    usp_part_of_function(plain, false);
    usp_is_named_like_handler(plain);
    usp_is_system_library(name);
    free(name);
    return 0;
}
