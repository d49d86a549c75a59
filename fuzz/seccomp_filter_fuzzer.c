/* The preloaded handler runs a program's seccomp filter before the kernel has checked it. The input
 * is a call's number and arguments, of eight bytes each, and then the filter's steps. */
#include "harness.h"

#include "base/cursor.h"
#include "crash/preload/filter.h"

enum { STEP_SIZE = 8, CLASS_MASK = 0x07, RETURN = 0x06 };

static usp_system_call read_call(usp_cursor *c) {
    usp_system_call call = {.number = (long)usp_cursor_u64(c)};
    for (size_t i = 0; i < USP_CALL_ARGUMENT_COUNT; i++)
        call.arguments[i] = (long)usp_cursor_u64(c);
    return call;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_cursor c = usp_cursor_at("the input", (usp_bytes){data, size}, 0);
    usp_system_call call = read_call(&c);
    uint16_t count = (uint16_t)usp_min((size - c.pos) / STEP_SIZE, UINT16_MAX);
    usp_filter_step *steps = count ? malloc(count * sizeof *steps) : NULL;
    if (!steps)
        return 0;
    memcpy(steps, data + c.pos, count * sizeof *steps);
    usp_filter filter = {count, steps};
    usp_filter_permits(&filter, &call);

    /* However a filter runs, only a step that returns can permit a call. */
    for (size_t i = 0; i < count; i++)
        if ((steps[i].code & CLASS_MASK) == RETURN)
            steps[i] = (usp_filter_step){.code = RETURN};
    FUZZ_REQUIRE(!usp_filter_permits(&filter, &call));
    free(steps);
    return 0;
}
