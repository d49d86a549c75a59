/* Specification: WebAssembly tool conventions, "Debugging" and "BuildId". */
#include "module/binary_wasm.h"

#include "base/text.h"
#include "format/wasm/go_table.h"

typedef struct details {
    usp_wasm wasm;
    char debug_name[USP_PATH_SIZE];
} details;

const usp_wasm *usp_binary_wasm(const usp_binary *binary) {
    if (!binary || binary->format != &usp_format_wasm)
        return NULL;
    return &((const details *)binary->details)->wasm;
}

/* The contents of a custom section that holds one string; empty if there is none. */
static usp_bytes string_in(const usp_wasm *wasm, const char *name) {
    const usp_wasm_section *section = usp_wasm_find_custom(wasm, name);
    usp_cursor c = usp_wasm_cursor(wasm, section ? section->contents : (usp_bytes){0});
    return usp_wasm_take_name(&c);
}

static usp_status open_wasm(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    (void)choice;
    details *self = binary->details = usp_alloc(binary->allocator, 1, sizeof *self);
    if (!self)
        return usp_fail_memory(err);
    const usp_wasm *wasm = &self->wasm;
    USP_TRY(usp_wasm_init(&self->wasm, binary->allocator, binary->bytes, err));

    bool has_dwarf = usp_wasm_find_custom(wasm, ".debug_info") != NULL;
    bool has_code = wasm->code.size || !has_dwarf;
    binary->roles = (has_code ? 1U << USP_ROLE_CODE : 0) | (has_dwarf ? 1U << USP_ROLE_DWARF : 0);
    binary->cpu = USP_CPU_WASM32;
    binary->word_size = sizeof(uint32_t);
    binary->damage = wasm->damage;
    usp_identity_set_build_id(&binary->identity, string_in(wasm, "build_id"));
    usp_bytes link = string_in(wasm, "external_debug_info");
    if (link.size && usp_format(self->debug_name, sizeof self->debug_name, "%.*s", (int)link.size,
                                (const char *)link.data))
        binary->debug_name = self->debug_name;

    usp_segment code = {.size = wasm->code.size,
                        .file_offset = wasm->code_offset,
                        .bytes = wasm->code,
                        .is_executable = true};
    if (code.size && !usp_vector_push(binary->allocator, &binary->segments, code))
        return usp_fail_memory(err);
    return USP_OK;
}

static void close_wasm(usp_binary *binary) {
    details *self = binary->details;
    if (self)
        usp_wasm_deinit(&self->wasm);
}

static usp_status find_section(const usp_binary *binary, const char *name,
                               usp_stored_section *stored, usp_error *err) {
    const usp_wasm_section *section = usp_wasm_find_custom(usp_binary_wasm(binary), name);
    if (!section || section->contents.size == 0)
        return usp_fail(err, USP_E_MISSING, "no such section");
    stored->section.bytes = section->contents;
    return USP_OK;
}

/* Go's own table outlasts stripping, and has the punctuation that its name section lacks. */
static const char *name_function(const usp_wasm *wasm, const usp_go_wasm_table *go_table,
                                 uint32_t index, usp_arena *names) {
    usp_bytes name = wasm->functions.items[index].name;
    usp_go_function go;
    char numbered[sizeof "wasm-function[4294967295]"];
    if (usp_go_wasm_function(go_table, usp_go_wasm_entry(wasm, index), &go)) {
        name = usp_bytes_of_string(go.name);
    } else if (name.size == 0) {
        usp_format(numbered, sizeof numbered, "wasm-function[%u]", index);
        name = usp_bytes_of_string(numbered);
    }
    return usp_arena_copy(names, name.data, name.size);
}

static bool add_symbols(const usp_binary *binary, usp_symbol_table *table) {
    const usp_wasm *wasm = usp_binary_wasm(binary);
    usp_go_wasm_table go_table;
    bool has_memory = usp_go_wasm_table_init(&go_table, wasm);
    for (uint32_t i = wasm->imported_functions; has_memory && i < wasm->functions.count; i++) {
        const usp_wasm_function *function = &wasm->functions.items[i];
        usp_function_symbol symbol = {
            .start = function->address,
            .name = name_function(wasm, &go_table, i, &table->names),
            .size = (uint32_t)function->body.size,
            .rank = function->name.size ? USP_RANK_GLOBAL : USP_RANK_LOCAL,
        };
        has_memory = symbol.name && usp_symbol_table_add(table, symbol);
    }
    usp_go_wasm_table_deinit(&go_table, binary->allocator);
    return has_memory;
}

const usp_binary_format usp_format_wasm = {.name = "WebAssembly",
                                           .recognise = usp_wasm_recognise,
                                           .open = open_wasm,
                                           .close = close_wasm,
                                           .find_section = find_section,
                                           .add_symbols = add_symbols};
