/* CPython in a process: as a program, as libpython, or linked into another program. */
#include "base/text.h"
#include "module/binary_elf.h"
#include "module/exports.h"
#include "runtime/python/alone.h"
#include "runtime/python/chain.h"
#include "runtime/python/copying.h"
#include "runtime/python/placing.h"
#include "runtime/runtime.h"

enum {
    WORD_SIZE = 8,
    COOKIE_SIZE = 8,
    RELEASE_CANDIDATE_LEVEL = 0xc,
    FINAL_LEVEL = 0xf,
};

/* Before 3.11 no symbol states the version. Each function listed here first appeared in the minor
 * version beside it. */
static const struct {
    const char *function;
    uint8_t minor;
} landmarks[] = {{"Py_NewRef", 10}, {"PyCMethod_New", 9}, {"Py_RunMain", 8}, {"PyContext_New", 7}};

/* A program that links CPython in need not export it, but from 3.10 on it has a .PyRuntime
 * section. */
static bool recognise(usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    usp_definition found;
    return binary && usp_binary_elf(binary) &&
           (usp_module_find_export(module, "PyEval_EvalFrameEx", &found) ||
            usp_binary_has_section(binary, ".PyRuntime"));
}

static bool find_runtime(usp_module *module, usp_definition *found) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    usp_section section;
    if (usp_module_find_definition(module, "_PyRuntime", found))
        return true;
    if (usp_binary_section(binary, ".PyRuntime", &section, NULL) != USP_OK)
        return false;
    *found =
        (usp_definition){section.address - binary->link_base, section.bytes.size, section.bytes};
    return true;
}

/* As PY_VERSION_HEX, or 0. From 3.13 on, _PyRuntime starts with a cookie and the version. */
static uint32_t find_stated_version(usp_module *module, usp_bytes runtime) {
    usp_definition found = {0};
    if (usp_bytes_start_with(runtime, "xdebugpy", COOKIE_SIZE))
        found.bytes = usp_bytes_clip(runtime, COOKIE_SIZE, sizeof(uint32_t));
    else if (!usp_module_find_definition(module, "Py_Version", &found))
        return 0;
    return found.bytes.size >= sizeof(uint32_t) ? usp_load_le32(found.bytes.data) : 0;
}

static uint32_t infer_version(usp_module *module) {
    usp_definition found;
    for (size_t i = 0; i < USP_COUNT_OF(landmarks); i++)
        if (usp_module_find_definition(module, landmarks[i].function, &found))
            return 3U << 24 | (uint32_t)landmarks[i].minor << 16 | FINAL_LEVEL << 4;
    return 0;
}

/* Structures still change between the alpha and beta releases of a version. */
static bool is_settled(uint32_t version) {
    return (version >> 4 & 0xf) >= RELEASE_CANDIDATE_LEVEL;
}

static void describe(usp_runtime *runtime, uint32_t version, bool is_stated, uint8_t word_size) {
    char *text = runtime->version;
    size_t size = sizeof runtime->version;
    const char *width = word_size == WORD_SIZE ? "" : "32-bit ";
    unsigned major = version >> 24;
    unsigned minor = version >> 16 & UINT8_MAX;
    if (is_stated)
        usp_format(text, size, "%sPython %u.%u.%u%s", width, major, minor, version >> 8 & UINT8_MAX,
                   is_settled(version) ? "" : " (a pre-release)");
    else if (version)
        usp_format(text, size, "%sPython %u.%u", width, major, minor);
    else
        usp_format(text, size, "%sPython of no stated version", width);
}

static bool open_build(usp_runtime *runtime, usp_module *module) {
    usp_python_build *build = runtime->details;
    uint8_t word_size = usp_module_file(module, USP_ROLE_CODE)->word_size;
    usp_definition state = {0};
    bool has_state = find_runtime(module, &state);
    uint32_t stated = find_stated_version(module, state.bytes);
    uint32_t version = stated ? stated : infer_version(module);
    describe(runtime, version, stated != 0, word_size);

    usp_memory initial = {.window_address = state.offset,
                          .window = state.bytes.data,
                          .window_size = state.bytes.size};
    build->runtime_offset = state.offset;
    runtime->has_readable_stacks =
        has_state && word_size == WORD_SIZE && is_settled(version) &&
        usp_python_layout_init(&build->layout, version, word_size, &initial, state.offset);
    return !runtime->has_readable_stacks || usp_python_native_code_init(&build->code, module);
}

static void close_build(usp_runtime *runtime, const usp_allocator *allocator) {
    usp_python_build *build = runtime->details;
    usp_python_native_code_deinit(&build->code, allocator);
}

static const usp_language python = {
    .name = "Python",
    .owner_name = "[Python]",
    .names_show_file = true,
    .library_prefix = "libpython",
    .state_size = sizeof(usp_python_placer),
    .forget = usp_python_forget,
    .place_frames = usp_python_place_frames,
    .describe_chain = usp_python_describe_chain,
    .needs_thread_at_rest = true,
    .plan_copy = usp_python_plan_copy,
    .read_alone = usp_python_read_alone,
};

const usp_runtime_kind usp_runtime_python = {
    .recognise = recognise,
    .details_size = sizeof(usp_python_build),
    .open = open_build,
    .close = close_build,
    .language = &python,
};
