/* Finds the code object that an address of generated code belongs to. Its instructions follow a
 * header that points at the object, which points back at them. Not thread-safe.
 * Start a finder with the allocators of its maps set. */
#ifndef USP_RUNTIME_V8_CODE_H
#define USP_RUNTIME_V8_CODE_H

#include "base/map.h"
#include "runtime/v8/heap.h"

typedef enum usp_v8_tier {
    USP_V8_NO_CODE,
    USP_V8_OTHER_CODE, /* such as a wrapper around WebAssembly */
    USP_V8_REGEXP,
    USP_V8_INTERPRETER_COPY, /* a function's own, with --interpreted-frames-native-stack */
    /* The rest are compiled from JavaScript. */
    USP_V8_BASELINE,
    USP_V8_MAGLEV,
    USP_V8_TURBOFAN,
} usp_v8_tier;

typedef struct usp_v8_code {
    usp_v8_tier tier;
    usp_v8_object object;
    uint64_t start, size; /* of the instructions */
} usp_v8_code;

typedef struct usp_v8_code_finder {
    usp_map start_by_page; /* of the code that reached into that page, when it was last sought */
    usp_map barren_pages;  /* how many more searches are spared there, since no code was near */
} usp_v8_code_finder;

void usp_v8_code_finder_deinit(usp_v8_code_finder *finder);

/* Code of several hundred KiB is found only if it `may_be_large`, since that takes long to rule
 * out. */
usp_v8_code usp_v8_find_code(usp_v8_code_finder *finder, const usp_v8_heap *heap, uint64_t address,
                             bool may_be_large);

/* Whether `pc` comes before the first call in baseline code. That call builds the code's frame. */
bool usp_v8_is_before_first_call(const usp_v8_heap *heap, const usp_v8_code *code, uint64_t pc);

#endif
