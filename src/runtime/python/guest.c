/* CPython, compiled to WebAssembly. A guest has one thread, which runs the newest thread state. */
#include "base/text.h"
#include "format/wasm/image.h"
#include "module/binary_wasm.h"
#include "runtime/python/frames.h"
#include "runtime/python/threads.h"
#include "runtime/runtime.h"

enum { WORD_SIZE = 4, COOKIE_SIZE = 8 };

typedef struct details {
    uint64_t runtime_address; /* of _PyRuntime, counted from __memory_base */
    usp_python_layout layout;
} details;

/* 0 if the name is not exported. */
static uint32_t exported_address(const usp_wasm *wasm, const char *name) {
    uint32_t index = usp_wasm_find_global(wasm, name);
    return index != USP_WASM_NONE && wasm->globals.items[index].is_constant
               ? wasm->globals.items[index].value
               : 0;
}

static bool recognise(usp_module *module) {
    const usp_wasm *wasm = usp_module_wasm(module);
    if (!wasm)
        return false;
    for (size_t i = wasm->imported_functions; i < wasm->functions.count; i++)
        if (usp_wasm_name_is(wasm->functions.items[i].name, "_PyEval_EvalFrameDefault"))
            return true;
    return exported_address(wasm, "_PyRuntime") != 0;
}

/* Finds _PyRuntime and returns the version, as PY_VERSION_HEX; 0 if neither can be found. From
 * 3.13 on, _PyRuntime starts with a cookie and the version, so it need not be exported. */
static uint32_t find_runtime(const usp_wasm *wasm, const usp_wasm_image *image, uint64_t *address) {
    uint32_t version_address = exported_address(wasm, "Py_Version");
    *address = exported_address(wasm, "_PyRuntime");
    if (version_address && *address)
        return (uint32_t)usp_wasm_image_uint(image, version_address, sizeof(uint32_t));
    for (*address = 0; *address < image->size; *address += COOKIE_SIZE) {
        if (!usp_bytes_start_with(usp_wasm_image_at(image, *address), "xdebugpy", COOKIE_SIZE))
            continue;
        uint64_t version = usp_wasm_image_uint(image, *address + COOKIE_SIZE, sizeof(uint64_t));
        if (version >> 24 == 3)
            return (uint32_t)version;
    }
    return 0;
}

static bool open_guest(usp_runtime *runtime, usp_module *module) {
    details *python = runtime->details;
    const usp_wasm *wasm = usp_module_wasm(module);
    usp_wasm_image image;
    if (!usp_wasm_image_init(&image, wasm))
        return false;
    uint32_t version = find_runtime(wasm, &image, &python->runtime_address);
    usp_memory memory = {.window = image.data, .window_size = image.size};
    runtime->has_readable_stacks = usp_python_layout_init(&python->layout, version, WORD_SIZE,
                                                          &memory, python->runtime_address);
    usp_wasm_image_deinit(&image, wasm->allocator);

    if (version)
        usp_format(runtime->version, sizeof runtime->version, "Python %u.%u.%u", version >> 24,
                   version >> 16 & UINT8_MAX, version >> 8 & UINT8_MAX);
    else
        usp_format(runtime->version, sizeof runtime->version, "Python of no stated version");
    return true;
}

static usp_end walk_guest(const usp_runtime *runtime, const usp_guest_state *state,
                          usp_language_stack *stack) {
    const details *python = runtime->details;
    usp_python_target target = {.reader = {state->memory, WORD_SIZE, false},
                                .layout = &python->layout,
                                .runtime = state->memory_base + python->runtime_address,
                                .stack = stack};
    usp_python_chain chain = usp_python_start_chain(&target, usp_python_find_newest_state(&target));
    usp_python_run run = {.end = target.reader.has_failed ? USP_END_BAD_RULE : USP_END_ROOT};
    while (run.end == USP_END_ROOT && usp_python_push_run(&target, &chain, &run))
        continue;
    return run.end;
}

const usp_runtime_kind usp_runtime_python_guest = {
    .recognise = recognise,
    .details_size = sizeof(details),
    .open = open_guest,
    .walk_guest = walk_guest,
};
