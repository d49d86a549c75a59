/* What a guest's trap leaves behind: the text that an engine prints, or a coredump. Either gives
 * functions and offsets. Specification: WebAssembly tool conventions, "Coredump"; the Web API's
 * "Developer-Facing Display Conventions"; and the messages of wasmer. */
#ifndef USP_FORMAT_WASM_CRASH_H
#define USP_FORMAT_WASM_CRASH_H

#include "format/wasm/wasm.h"

typedef struct usp_wasm_frame {
    uint32_t function;
    uint32_t
        offset; /* in text, from the start of the file; in a coredump, of the function's body */
} usp_wasm_frame;

/* False if the line is no frame of WebAssembly. */
bool usp_wasm_parse_frame(usp_bytes line, usp_wasm_frame *frame);

/* A "corestack" section. */
typedef struct usp_wasm_core_stack {
    usp_bytes name;
    usp_cursor frames;
    uint32_t frames_left;
    bool has_instances; /* as in the later version of the format */
} usp_wasm_core_stack;

usp_wasm_core_stack usp_wasm_core_stack_open(const usp_wasm *core, const usp_wasm_section *section);
/* False after the last, or if `frames` has failed. */
bool usp_wasm_core_stack_next(usp_wasm_core_stack *stack, usp_wasm_frame *frame,
                              uint32_t *instance);

#endif
