/* A guest's stack comes from its runtime if it has one that can be read, and otherwise from the
 * engine's calls. A site is the number of a frame in the language stack. */
#include "stack/guest_unwinder.h"

#include "base/options.h"
#include "format/wasm/code.h"
#include "module/binary_wasm.h"
#include "runtime/table.h"

enum {
    LOOP_HEADER_SIZE = 2,
    LINE_SEARCH_REACH = 64, /* bytes */
};

struct usp_guest_unwinder {
    usp_module *module;
    const usp_wasm *wasm;
    const usp_runtime *runtime; /* NULL if the module has none */
    usp_language_stack stack;

    /* The latest look-up left its answer in one of these two. */
    usp_symbolizer *symbolizer;
    usp_symbol_query query;
    bool is_answer_in_symbolizer;
};

static usp_status init(usp_guest_unwinder *unwinder, const usp_symbolizer_options *options,
                       usp_error *err) {
    usp_symbolizer_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    unwinder->query = usp_symbol_query_with_flags(chosen.flags, unwinder->stack.allocator);
    unwinder->wasm = usp_module_wasm(unwinder->module);
    if (!unwinder->wasm)
        return usp_fail(err, USP_E_ARG, "is not a WebAssembly module");
    const usp_runtimes *runtimes = usp_module_runtimes(unwinder->module);
    if (!runtimes)
        return usp_fail_memory(err);
    unwinder->runtime = usp_runtimes_find_guest(runtimes);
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
    created->module = usp_module_retain(module);
    usp_language_stack_init(&created->stack, allocator);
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
    const usp_allocator *allocator = unwinder->stack.allocator;
    usp_symbolizer_destroy(unwinder->symbolizer);
    usp_symbol_query_deinit(&unwinder->query);
    usp_language_stack_deinit(&unwinder->stack);
    usp_module_release(unwinder->module);
    usp_free(allocator, unwinder);
}

const char *usp_guest_unwinder_unknown_runtime(const usp_guest_unwinder *unwinder) {
    const usp_runtime *runtime = unwinder->runtime;
    return runtime && !runtime->has_readable_stacks ? runtime->version : NULL;
}

static usp_end take_calls(usp_guest_unwinder *unwinder, const usp_guest_state *state) {
    for (size_t i = 0; i < state->call_count; i++) {
        uint64_t address = state->calls[i] - unwinder->wasm->code_offset;
        if (address >= unwinder->wasm->code.size)
            return USP_END_NO_MODULE;
        usp_language_frame frame = {.address = address, .place = USP_AT_MODULE_OFFSET};
        if (!usp_language_stack_push(&unwinder->stack, frame))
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
    const usp_runtime *runtime = unwinder->runtime;
    bool asks_runtime = runtime && runtime->has_readable_stacks;
    if ((asks_runtime && !given.memory) || (given.call_count && !given.calls))
        return usp_fail(err, USP_E_ARG, "the guest's memory or calls are missing");

    usp_language_stack *stack = &unwinder->stack;
    usp_language_stack_clear(stack);
    *end = asks_runtime ? runtime->kind->walk_guest(runtime, &given, stack) : USP_END_ROOT;
    if (stack->numbers.count == 0) {
        /* If the runtime's walk failed, the engine's calls are not the whole stack. */
        usp_end calls_end = take_calls(unwinder, &given);
        *end = *end == USP_END_ROOT ? calls_end : *end;
    }
    if (stack->is_out_of_memory)
        return usp_fail_memory(err);
    *sites = stack->numbers.items;
    *count = stack->numbers.count;
    return USP_OK;
}

usp_module *usp_guest_unwinder_module(const usp_guest_unwinder *unwinder) {
    return unwinder->module;
}

bool usp_guest_site_offset(const usp_guest_unwinder *unwinder, uint32_t site, uint64_t *offset) {
    const usp_language_frame *frame = usp_language_frame_at(&unwinder->stack, site);
    *offset = frame->address;
    return frame->place != USP_AT_SOURCE_LINE;
}

static bool starts_loop(const usp_wasm *wasm, uint64_t address) {
    static const uint8_t header[LOOP_HEADER_SIZE] = {USP_WASM_LOOP, USP_WASM_NO_RESULT};
    return usp_bytes_start_with(usp_bytes_clip(wasm->code, address - sizeof header, sizeof header),
                                header, sizeof header);
}

/* A loop's first instructions often have no line, and a sample there stands for the whole loop. */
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

/* False when memory runs out. */
static bool name_language_frame(usp_guest_unwinder *unwinder, const usp_language_frame *frame) {
    const usp_runtime *runtime = unwinder->runtime;
    if (frame->place == USP_AT_RUNTIME_ADDRESS)
        return runtime->kind->name_address(runtime, frame->address, &unwinder->query);
    usp_symbol symbol = {.function = usp_interner_get(&unwinder->stack.text, frame->function),
                         .file = usp_interner_get(&unwinder->stack.text, frame->file),
                         .function_offset = USP_NO_OFFSET,
                         .line = frame->line};
    return usp_symbol_query_add(&unwinder->query, symbol);
}

usp_status usp_guest_unwinder_lookup(usp_guest_unwinder *unwinder, uint32_t site, size_t *count,
                                     usp_error *err) {
    *count = unwinder->query.symbols.count = 0;
    unwinder->is_answer_in_symbolizer = false;
    if (site >= unwinder->stack.frames.entries.count)
        return usp_fail(err, USP_E_ARG, "no walk has given that site");
    const usp_language_frame *frame = usp_language_frame_at(&unwinder->stack, site);
    if (frame->place == USP_AT_MODULE_OFFSET) {
        unwinder->is_answer_in_symbolizer = true;
        return look_up_address(unwinder, frame->address, count, err);
    }
    if (!name_language_frame(unwinder, frame)) {
        unwinder->query.symbols.count = 0;
        return usp_fail_memory(err);
    }
    *count = unwinder->query.symbols.count;
    return USP_OK;
}

const usp_symbol *usp_guest_unwinder_result(const usp_guest_unwinder *unwinder, size_t index) {
    if (unwinder->is_answer_in_symbolizer)
        return usp_symbolizer_result(unwinder->symbolizer, index);
    return index < unwinder->query.symbols.count ? &unwinder->query.symbols.items[index] : NULL;
}
