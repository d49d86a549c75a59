/* Mangled names of every scheme. An input is one name. */
#include "harness.h"
#include "symbol/demangle.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *name = strndup(size ? (const char *)data : "", size);
    FUZZ_REQUIRE(name);
    usp_arena arena = {0};
    fuzz_use_text(usp_demangle(name, true, &arena));
    fuzz_use_text(usp_demangle(name, false, &arena));
    usp_arena_deinit(&arena);
    free(name);
    return 0;
}
