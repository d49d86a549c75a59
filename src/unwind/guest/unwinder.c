#include "unwind/guest/unwinder.h"

#include "base/options.h"
#include "unwind/guest/site.h"

enum {
    LOOP_HEADER_SIZE = 2,
    LINE_SEARCH_REACH = 64, /* bytes */
};

static usp_status init(usp_guest_unwinder *unwinder, const usp_symbolizer_options *options,
                       usp_error *err) {
    usp_symbolizer_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    unwinder->wants_inlines = !(chosen.flags & USP_SYMBOLIZER_NO_INLINES);
    unwinder->wasm = usp_module_wasm(unwinder->module);
    if (!unwinder->wasm)
        return usp_fail(err, USP_E_ARG, "is not a WebAssembly module");
    unwinder->runtime = usp_module_wasm_runtime(unwinder->module);
    if (!unwinder->runtime)
        return usp_fail_memory(err);
    if (usp_wasm_walked_language(unwinder->runtime) == USP_WASM_PYTHON)
        unwinder->python = usp_python_layout_of(unwinder->runtime);
    return usp_symbolizer_create(usp_module_context(unwinder->module), options,
                                 &unwinder->symbolizer, err);
}

usp_status usp_guest_unwinder_create(usp_module *module, const usp_symbolizer_options *options,
                                     usp_guest_unwinder **unwinder, usp_error *err) {
    const usp_allocator *allocator = usp_module_allocator(module);
    usp_guest_unwinder *created = usp_alloc(allocator, 1, sizeof *created);
    *unwinder = NULL;
    if (!created)
        return usp_fail_memory(err);
    created->allocator = created->go_pcs.allocator = allocator;
    created->module = usp_module_retain(module);
    usp_interner_init(&created->sites, allocator);
    usp_interner_init(&created->text, allocator);
    usp_status status = init(created, options, err);
    if (status == USP_OK) {
        *unwinder = created;
        return USP_OK;
    }
    usp_error_add_subject(err, "%s", usp_module_path(module));
    usp_guest_unwinder_destroy(created);
    return status;
}

void usp_guest_unwinder_destroy(usp_guest_unwinder *unwinder) {
    if (!unwinder)
        return;
    usp_symbolizer_destroy(unwinder->symbolizer);
    usp_interner_deinit(&unwinder->sites);
    usp_interner_deinit(&unwinder->text);
    usp_map_deinit(&unwinder->go_pcs);
    usp_vector_deinit(unwinder->allocator, &unwinder->stack);
    usp_vector_deinit(unwinder->allocator, &unwinder->line_table);
    usp_module_release(unwinder->module);
    usp_free(unwinder->allocator, unwinder);
}

const char *usp_guest_unwinder_unknown_runtime(const usp_guest_unwinder *unwinder) {
    const usp_wasm_runtime *runtime = unwinder->runtime;
    return runtime->language == USP_WASM_PLAIN || runtime->is_known ? NULL : runtime->version;
}

bool usp_guest_push(usp_guest_unwinder *unwinder, usp_guest_site site) {
    if (unwinder->stack.count == USP_GUEST_MAX_DEPTH)
        return false;
    uint32_t number = 0;
    unwinder->is_out_of_memory |=
        !usp_interner_add(&unwinder->sites, &site, sizeof site, &number) ||
        !usp_vector_push(unwinder->allocator, &unwinder->stack, number);
    return !unwinder->is_out_of_memory;
}

static usp_end take_calls(usp_guest_unwinder *unwinder, const usp_guest_state *state) {
    for (size_t i = 0; i < state->call_count; i++) {
        uint64_t address = state->calls[i] - unwinder->wasm->code_offset;
        if (address >= unwinder->wasm->code.size)
            return USP_END_NO_MODULE;
        if (!usp_guest_push(unwinder, (usp_guest_site){.address = address}))
            return USP_END_DEPTH_LIMIT;
    }
    return state->call_count && !(state->flags & USP_GUEST_FEW_CALLS) ? USP_END_ROOT
                                                                      : USP_END_NO_RULE;
}

usp_status usp_guest_unwinder_walk(usp_guest_unwinder *unwinder, const usp_guest_state *state,
                                   const uint32_t **sites, size_t *count, usp_end *end,
                                   usp_error *err) {
    *sites = NULL;
    *count = 0;
    usp_guest_state given;
    USP_TRY(usp_options_load(&given, sizeof given, state, err));
    USP_TRY(usp_options_check_flags(given.flags, USP_GUEST_NO_FRAME | USP_GUEST_FEW_CALLS, err));
    usp_wasm_language language = usp_wasm_walked_language(unwinder->runtime);
    if ((language != USP_WASM_PLAIN && !given.memory) || (given.call_count && !given.calls))
        return usp_fail(err, USP_E_ARG, "the guest's memory or calls are missing");

    unwinder->stack.count = 0;
    unwinder->is_out_of_memory = false;
    if (language != USP_WASM_PLAIN)
        *end =
            (language == USP_WASM_GO ? usp_guest_walk_go : usp_guest_walk_python)(unwinder, &given);
    if (unwinder->stack.count == 0) {
        usp_end calls_end = take_calls(unwinder, &given);
        *end = language == USP_WASM_PLAIN || *end == USP_END_ROOT ? calls_end : *end;
    }
    if (unwinder->is_out_of_memory)
        return usp_fail_memory(err);
    *sites = unwinder->stack.items;
    *count = unwinder->stack.count;
    return USP_OK;
}

bool usp_guest_site_offset(const usp_guest_unwinder *unwinder, uint32_t site, uint64_t *offset) {
    const usp_guest_site *place = usp_guest_site_at(unwinder, site);
    *offset = place->address;
    return place->language != USP_WASM_PYTHON;
}

static bool starts_loop(const usp_wasm *wasm, uint64_t address) {
    static const uint8_t header[LOOP_HEADER_SIZE] = {USP_WASM_LOOP, USP_WASM_NO_RESULT};
    return usp_bytes_start_with(usp_bytes_clip(wasm->code, address - sizeof header, sizeof header),
                                header, sizeof header);
}

/* A loop's first instructions often have no line, and a sample there stands for all of it. */
static usp_status look_up_address(usp_guest_unwinder *unwinder, uint64_t address, size_t *count,
                                  usp_error *err) {
    const usp_wasm *wasm = unwinder->wasm;
    usp_cursor c = usp_cursor_over("code", usp_bytes_clip(wasm->code, address, LINE_SEARCH_REACH));
    usp_wasm_instruction i;
    while (starts_loop(wasm, address) && usp_wasm_decode(&c, &i) && i.opcode != USP_WASM_END) {
        USP_TRY(usp_symbolizer_lookup(unwinder->symbolizer, unwinder->module, address + i.position,
                                      count, err));
        if (*count && usp_symbolizer_result(unwinder->symbolizer, 0)->line)
            return USP_OK;
    }
    return usp_symbolizer_lookup(unwinder->symbolizer, unwinder->module, address, count, err);
}

usp_status usp_guest_unwinder_lookup(usp_guest_unwinder *unwinder, uint32_t site, size_t *count,
                                     usp_error *err) {
    *count = unwinder->first_result = unwinder->result_count = 0;
    unwinder->has_own_results = true;
    if (site >= unwinder->sites.entries.count)
        return usp_fail(err, USP_E_ARG, "no walk has given that site");
    const usp_guest_site *place = usp_guest_site_at(unwinder, site);
    if (place->language == USP_WASM_PLAIN) {
        unwinder->has_own_results = false;
        return look_up_address(unwinder, place->address, count, err);
    }
    if (place->language == USP_WASM_GO) {
        *count = usp_wasm_go_calls(unwinder->runtime, place->address, unwinder->results);
        if (*count && !unwinder->wants_inlines)
            unwinder->first_result = *count - 1;
        *count -= unwinder->first_result;
    } else {
        unwinder->results[0] =
            (usp_symbol){.function = usp_interner_get(&unwinder->text, place->function),
                         .file = usp_interner_get(&unwinder->text, place->file),
                         .function_offset = USP_NO_OFFSET,
                         .line = place->line};
        *count = 1;
    }
    unwinder->result_count = *count;
    return USP_OK;
}

const usp_symbol *usp_guest_unwinder_result(const usp_guest_unwinder *unwinder, size_t index) {
    if (!unwinder->has_own_results)
        return usp_symbolizer_result(unwinder->symbolizer, index);
    return index < unwinder->result_count ? &unwinder->results[unwinder->first_result + index]
                                          : NULL;
}
