/* V8, the JavaScript engine of node. */
#include "base/text.h"
#include "module/binary.h"
#include "module/exports.h"
#include "runtime/runtime.h"
#include "runtime/v8/step.h"

static bool read_export(usp_module *module, const char *name, uint32_t *value) {
    usp_definition found;
    if (!usp_module_find_export(module, name, &found))
        return false;
    /* The file has no bytes for a variable that starts as 0. */
    *value = found.bytes.size >= sizeof *value ? usp_load_le32(found.bytes.data) : 0;
    return true;
}

static bool find_constant(void *module, const char *name, uint32_t *value) {
    char symbol[128];
    return usp_format(symbol, sizeof symbol, "v8dbg_%s", name) &&
           read_export(module, symbol, value);
}

static bool recognise(usp_module *module) {
    usp_definition found;
    return usp_module_find_export(module, "v8dbg_SmiTag", &found);
}

static bool open_v8(usp_runtime *runtime, usp_module *module) {
    usp_v8_details *details = runtime->details;
    uint32_t major = 0;
    uint32_t minor = 0;
    if (!read_export(module, "_ZN2v88internal7Version6major_E", &major) ||
        !read_export(module, "_ZN2v88internal7Version6minor_E", &minor)) {
        usp_format(runtime->version, sizeof runtime->version, "V8 of an unknown version");
        return true;
    }
    const usp_arch *arch = usp_arch_of(usp_module_file(module, USP_ROLE_CODE)->cpu);
    if (arch != &usp_arch_x86_64) {
        usp_format(runtime->version, sizeof runtime->version, "V8 %u.%u for %s", major, minor,
                   arch ? arch->name : "this CPU");
        return true;
    }
    usp_format(runtime->version, sizeof runtime->version, "V8 %u.%u", major, minor);
    if (!usp_v8_layout_init(&details->layout, major, minor, find_constant, module))
        return true;
    if (!usp_v8_builtins_find(&details->builtins, module))
        return false;
    runtime->has_readable_stacks = details->builtins.code.size > 0;
    return true;
}

static void close_v8(usp_runtime *runtime, const usp_allocator *allocator) {
    usp_v8_details *details = runtime->details;
    usp_v8_builtins_deinit(&details->builtins, allocator);
}

const usp_runtime_kind usp_runtime_v8 = {
    .recognise = recognise,
    .details_size = sizeof(usp_v8_details),
    .open = open_v8,
    .close = close_v8,
    .language = &usp_language_javascript,
};
