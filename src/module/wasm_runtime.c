#include "module/wasm_runtime.h"

#include "base/text.h"

enum {
    /* Linkers leave runs of zeros out of the file, so memory may be larger than it. */
    IMAGE_GROWTH = 16,
    IMAGE_ALLOWANCE = 1 << 20,
    GO_TABLE_ALIGNMENT = 4,
    MAX_CANDIDATES = 16,
    OLDEST_GO = 21,
    NEWEST_GO = 26,
    PYTHON_COOKIE_SIZE = 8,
};

static bool build_image(usp_wasm_runtime *runtime, const usp_wasm *wasm) {
    uint64_t limit = (uint64_t)wasm->bytes.size * IMAGE_GROWTH + IMAGE_ALLOWANCE;
    for (size_t i = 0; i < wasm->data.count; i++) {
        uint64_t end = (uint64_t)wasm->data.items[i].address + wasm->data.items[i].bytes.size;
        if (end <= limit)
            runtime->image_size = (size_t)usp_max(runtime->image_size, end);
    }
    runtime->image = usp_alloc(wasm->allocator, runtime->image_size, 1);
    for (size_t i = 0; runtime->image && i < wasm->data.count; i++) {
        const usp_wasm_data *data = &wasm->data.items[i];
        if ((uint64_t)data->address + data->bytes.size <= runtime->image_size)
            memcpy(runtime->image + data->address, data->bytes.data, data->bytes.size);
    }
    return runtime->image != NULL;
}

static uint64_t image_uint(const usp_wasm_runtime *runtime, uint64_t address, size_t size) {
    usp_cursor c = usp_cursor_over("data", usp_wasm_image_at(runtime, address));
    return usp_cursor_uint(&c, size);
}

/* Only the real table has module data that points to it. */
static bool try_go_table(usp_wasm_runtime *runtime, uint64_t address) {
    const size_t word = USP_GO_WASM_WORD_SIZE;
    usp_go_table table;
    if (usp_go_table_init(&table, usp_wasm_image_at(runtime, address), NULL) != USP_OK ||
        table.version < USP_GO_1_18 || table.word_size != word)
        return false;
    usp_bytes image = usp_wasm_image_at(runtime, 0);
    for (size_t at = 0; (at = usp_go_find_module_data(&table, image, at)) != SIZE_MAX; at += word) {
        if (image_uint(runtime, at + USP_GO_MODULE_TABLE * word, word) != address)
            continue;
        runtime->go_function_data =
            image_uint(runtime, at + usp_go_module_function_data_word(&table) * word, word);
        table.text_start = 0;
        /* Later releases list function numbers in place of pcs, under the same magic number. */
        bool has_pcs = usp_go_entry_at(&table, 0) >> USP_GO_WASM_STEP_BITS;
        runtime->go_entry_shift = has_pcs ? 0 : USP_GO_WASM_STEP_BITS;
        runtime->go_table = table;
        return true;
    }
    return false;
}

static void find_go_table(usp_wasm_runtime *runtime) {
    int candidates = 0;
    for (size_t at = 0; at + 2 < runtime->image_size && candidates < MAX_CANDIDATES;
         at += GO_TABLE_ALIGNMENT) {
        if (runtime->image[at + 1] != UINT8_MAX ||
            !usp_go_table_recognise(usp_wasm_image_at(runtime, at)))
            continue;
        if (try_go_table(runtime, at))
            return;
        candidates++;
    }
}

/* `version` is as in "go1.21.13". */
static void describe_go(usp_wasm_runtime *runtime, const usp_wasm *wasm, usp_bytes version) {
    static const char prefix[] = "go1.";
    bool is_release = usp_bytes_start_with(version, prefix, strlen(prefix));
    usp_bytes digits = usp_bytes_clip(version, strlen(prefix), 3);
    for (size_t i = 0; is_release && i < digits.size && (uint8_t)(digits.data[i] - '0') < 10; i++)
        runtime->minor_version = runtime->minor_version * 10 + digits.data[i] - '0';
    version = usp_bytes_clip(version, is_release ? strlen("go") : 0, USP_WASM_VERSION_SIZE);
    if (version.size == 0)
        version = usp_bytes_of_string("of no stated version");
    usp_format(runtime->version, sizeof runtime->version, "Go %.*s", (int)version.size,
               (const char *)version.data);
    find_go_table(runtime);
    runtime->is_known = runtime->minor_version >= OLDEST_GO &&
                        runtime->minor_version <= NEWEST_GO && runtime->go_table.function_count &&
                        wasm->globals.count > USP_GO_WASM_G_GLOBAL &&
                        wasm->globals.items[USP_GO_WASM_SP_GLOBAL].type == USP_WASM_I32 &&
                        wasm->globals.items[USP_GO_WASM_G_GLOBAL].type == USP_WASM_I64;
}

/* 0 if it is not exported. */
static uint32_t exported_address(const usp_wasm *wasm, const char *name) {
    uint32_t index = usp_wasm_find_global(wasm, name);
    return index != USP_WASM_NONE && wasm->globals.items[index].is_constant
               ? wasm->globals.items[index].value
               : 0;
}

/* From 3.13 on, _PyRuntime starts with a cookie and the version. */
static uint32_t find_python_cookie(usp_wasm_runtime *runtime) {
    for (uint32_t at = 0; at < runtime->image_size; at += PYTHON_COOKIE_SIZE) {
        if (!usp_bytes_start_with(usp_wasm_image_at(runtime, at), "xdebugpy", PYTHON_COOKIE_SIZE))
            continue;
        uint64_t version = image_uint(runtime, at + PYTHON_COOKIE_SIZE, sizeof(uint64_t));
        if (version >> 24 == 3) {
            runtime->python_runtime = at;
            return (uint32_t)version;
        }
    }
    return 0;
}

static void describe_python(usp_wasm_runtime *runtime, const usp_wasm *wasm) {
    uint32_t version_address = exported_address(wasm, "Py_Version");
    runtime->python_runtime = exported_address(wasm, "_PyRuntime");
    uint32_t version = version_address && runtime->python_runtime
                           ? (uint32_t)image_uint(runtime, version_address, sizeof(uint32_t))
                           : find_python_cookie(runtime);
    unsigned major = version >> 24;
    unsigned minor = runtime->minor_version = version >> 16 & UINT8_MAX;
    runtime->is_known = major == 3 && (minor == 11 || minor == 13 || minor == 14);
    if (version)
        usp_format(runtime->version, sizeof runtime->version, "Python %u.%u.%u", major, minor,
                   version >> 8 & UINT8_MAX);
    else
        usp_format(runtime->version, sizeof runtime->version, "Python of no stated version");
}

static bool has_python(const usp_wasm *wasm) {
    for (size_t i = wasm->imported_functions; i < wasm->functions.count; i++)
        if (usp_wasm_name_is(wasm->functions.items[i].name, "_PyEval_EvalFrameDefault"))
            return true;
    return exported_address(wasm, "_PyRuntime") != 0;
}

bool usp_wasm_runtime_init(usp_wasm_runtime *runtime, const usp_wasm *wasm) {
    *runtime = (usp_wasm_runtime){0};
    usp_bytes go_version = usp_wasm_producer_version(wasm, "Go cmd/compile");
    bool is_go = go_version.size || usp_wasm_find_custom(wasm, "go:buildid") ||
                 usp_wasm_find_custom(wasm, "go.buildid");
    if (!is_go && !has_python(wasm))
        return true;
    runtime->language = is_go ? USP_WASM_GO : USP_WASM_PYTHON;
    if (!build_image(runtime, wasm))
        return false;
    if (is_go)
        describe_go(runtime, wasm, go_version);
    else
        describe_python(runtime, wasm);
    return true;
}

void usp_wasm_runtime_deinit(usp_wasm_runtime *runtime, const usp_allocator *allocator) {
    usp_free(allocator, runtime->image);
}

static bool init_index(void *index, usp_module *module) {
    const usp_wasm *wasm = usp_module_wasm(module);
    return !wasm || usp_wasm_runtime_init(index, wasm);
}

static void deinit_index(void *index, const usp_allocator *allocator) {
    usp_wasm_runtime_deinit(index, allocator);
}

const usp_wasm_runtime *usp_module_wasm_runtime(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_wasm_runtime), init_index, deinit_index};
    return usp_module_index(module, &type);
}

bool usp_wasm_go_function(const usp_wasm_runtime *runtime, uint64_t pc, usp_go_function *function) {
    const usp_go_table *table = &runtime->go_table;
    if (table->function_count == 0)
        return false;
    size_t count = usp_go_count_entries_up_to(table, pc >> runtime->go_entry_shift);
    if (count == 0 || count > table->function_count ||
        !usp_go_function_at(table, count - 1, function))
        return false;
    function->start <<= runtime->go_entry_shift;
    function->end <<= runtime->go_entry_shift;
    return function->start >> USP_GO_WASM_STEP_BITS == pc >> USP_GO_WASM_STEP_BITS;
}

size_t usp_wasm_go_calls(const usp_wasm_runtime *runtime, uint64_t pc,
                         usp_symbol calls[USP_WASM_MAX_GO_INLINES]) {
    const usp_go_table *table = &runtime->go_table;
    usp_go_function function;
    if (!usp_wasm_go_function(runtime, pc, &function))
        return 0;
    usp_bytes tree =
        function.has_inline_tree
            ? usp_wasm_image_at(runtime, runtime->go_function_data + function.inline_tree)
            : (usp_bytes){0};
    for (size_t count = 0; count < USP_WASM_MAX_GO_INLINES; count++) {
        int32_t line = usp_go_value_at(table, &function, USP_GO_LINE, pc, NULL);
        int32_t file = usp_go_value_at(table, &function, USP_GO_FILE, pc, NULL);
        int32_t index = usp_go_value_at(table, &function, USP_GO_INLINED_CALL, pc, NULL);
        calls[count] = (usp_symbol){.function = function.name,
                                    .file = usp_go_file_name(table, &function, file),
                                    .function_offset = USP_NO_OFFSET,
                                    .line = line > 0 ? (uint32_t)line : 0};
        if (index < 0)
            return count + 1;
        usp_go_inlined_call call;
        if (!usp_go_inlined_call_at(table, &function, tree, index, &call))
            break;
        calls[count].function = call.name;
        calls[count].flags = USP_SYMBOL_INLINED;
        pc = call.caller_pc;
    }
    calls[0] = (usp_symbol){.function = function.name, .function_offset = USP_NO_OFFSET};
    return 1;
}
