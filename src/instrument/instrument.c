#include "instrument/instrument.h"

#include "instrument/body.h"
#include "instrument/helpers.h"
#include "os/output_file.h"

enum {
    BRIEF_PATIENCE = 1 << 26,
    MAX_BODY_SIZE = 7654321, /* in any engine that follows the JavaScript API's limits */
};

typedef struct module_writer {
    usp_emitter e;
    const usp_wasm_plan *plan;
    const usp_wasm *wasm;
    uint32_t start_patience;
    bool has_outgrown_limit;
} module_writer;

/* Writes the new length of the section's vector, and returns the old items. */
static usp_bytes extend(module_writer *w, usp_bytes contents, uint32_t added) {
    usp_cursor c = usp_wasm_cursor(w->wasm, contents);
    usp_emit_unsigned(&w->e, (uint64_t)usp_wasm_take_u32(&c) + added);
    return usp_cursor_bytes(&c, usp_cursor_remaining(&c));
}

static void copy(module_writer *w, usp_bytes bytes) {
    usp_emit_bytes(&w->e, bytes.data, bytes.size);
}

static void write_types(module_writer *w, usp_bytes contents) {
    copy(w, extend(w, contents, USP_HELPER_COUNT));
    for (unsigned helper = 0; helper < USP_HELPER_COUNT; helper++) {
        usp_emit(&w->e, USP_WASM_FUNCTION_TYPE, helper);
        for (unsigned i = 0; i < helper; i++)
            usp_emit_byte(&w->e, USP_WASM_I32);
        usp_emit_unsigned(&w->e, 0);
    }
}

static void write_functions(module_writer *w, usp_bytes contents) {
    copy(w, extend(w, contents, USP_HELPER_COUNT + w->plan->allocator_count));
    for (unsigned helper = 0; helper < USP_HELPER_COUNT; helper++)
        usp_emit_unsigned(&w->e, w->wasm->types.count + helper);
    for (size_t i = 0; i < w->wasm->functions.count; i++)
        if (w->plan->functions[i].allocator)
            usp_emit_unsigned(&w->e, w->wasm->functions.items[i].type);
}

/* The first memory, which may be new, gets one more page. */
static void write_memories(module_writer *w, usp_bytes contents) {
    const usp_wasm_memory *memory = &w->wasm->memory;
    usp_cursor c = usp_wasm_cursor(w->wasm, extend(w, contents, w->wasm->memory_count == 0));
    usp_cursor_u8(&c);
    usp_cursor_uleb128(&c);
    usp_emit(&w->e, memory->has_maximum, memory->pages + 1);
    if (memory->has_maximum)
        usp_emit_unsigned(&w->e, usp_max(usp_cursor_uleb128(&c), memory->pages + 1));
    copy(w, usp_cursor_bytes(&c, usp_cursor_remaining(&c)));
}

static void write_initialiser(module_writer *w, uint32_t value) {
    usp_emit_i32(&w->e, value);
    usp_emit_byte(&w->e, USP_WASM_END);
}

static void write_globals(module_writer *w, usp_bytes contents) {
    usp_bytes rest = extend(w, contents, USP_ADDED_GLOBAL_COUNT);
    if (w->plan->home == USP_HOME_STACK_TOP) {
        usp_bytes old = w->wasm->globals.items[w->plan->stack_pointer].initialiser;
        size_t before = (size_t)(old.data - rest.data);
        copy(w, usp_bytes_clip(rest, 0, before));
        write_initialiser(w, w->plan->mailbox.address);
        rest = usp_bytes_clip(rest, before + old.size, UINT64_MAX);
    }
    copy(w, rest);
    for (unsigned i = 0; i < USP_ADDED_GLOBAL_COUNT; i++) {
        usp_emit(&w->e, USP_WASM_I32, true); /* mutable */
        write_initialiser(w, 0);
    }
}

static void write_start(module_writer *w, usp_bytes contents) {
    (void)contents;
    usp_emit_unsigned(&w->e, w->wasm->functions.count + USP_HELPER_START);
}

static void write_body(module_writer *w, uint32_t function) {
    size_t start = usp_emit_open_sized(&w->e);
    usp_emit_instrumented_body(&w->e, function);
    w->has_outgrown_limit |= usp_emit_close_sized(&w->e, start) > MAX_BODY_SIZE &&
                             w->wasm->functions.items[function].body.size <= MAX_BODY_SIZE;
}

static void write_code(module_writer *w, usp_bytes contents) {
    const usp_wasm *wasm = w->wasm;
    extend(w, contents, USP_HELPER_COUNT + w->plan->allocator_count);
    uint32_t original = (uint32_t)wasm->functions.count + USP_HELPER_COUNT;
    for (uint32_t i = wasm->imported_functions; i < wasm->functions.count; i++) {
        if (w->plan->functions[i].allocator) {
            size_t start = usp_emit_open_sized(&w->e);
            usp_emit_allocator_wrapper(&w->e, i, original++);
            usp_emit_close_sized(&w->e, start);
        } else {
            write_body(w, i);
        }
    }
    usp_emit_helpers(&w->e, w->start_patience);
    for (uint32_t i = wasm->imported_functions; i < wasm->functions.count; i++)
        if (w->plan->functions[i].allocator)
            write_body(w, i);
}

typedef void section_writer(module_writer *w, usp_bytes contents);

/* `old` is NULL if the original has no such section. */
static void write_section(module_writer *w, usp_wasm_section_id id, const usp_wasm_section *old) {
    static section_writer *const writers[USP_WASM_SECTION_ID_COUNT] = {
        [USP_WASM_TYPES] = write_types,       [USP_WASM_FUNCTIONS] = write_functions,
        [USP_WASM_MEMORIES] = write_memories, [USP_WASM_GLOBALS] = write_globals,
        [USP_WASM_START] = write_start,       [USP_WASM_CODE] = write_code,
    };
    if (writers[id] && (id != USP_WASM_MEMORIES || w->plan->home == USP_HOME_NEW_PAGE)) {
        usp_emit_byte(&w->e, (uint8_t)id);
        size_t start = usp_emit_open_sized(&w->e);
        writers[id](w, old ? old->contents : (usp_bytes){0});
        usp_emit_close_sized(&w->e, start);
    } else if (old) {
        copy(w, old->whole);
    }
}

/* Whether a custom section describes the original's code by offsets, which rewriting changes. */
static bool is_outdated(usp_bytes name) {
    static const char *const starts[] = {".debug_",  "metadata.code.",
                                         "reloc.",   "sourceMappingURL",
                                         "build_id", "external_debug_info"};
    for (size_t i = 0; i < USP_COUNT_OF(starts); i++)
        if (usp_bytes_start_with(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

/* Copies the custom sections from `from` on, up to the next of another kind if it `stops_early`. */
static size_t write_customs(module_writer *w, size_t from, bool stops_early) {
    for (; from < w->wasm->sections.count; from++) {
        const usp_wasm_section *section = &w->wasm->sections.items[from];
        if (section->id != USP_WASM_CUSTOM && stops_early)
            break;
        if (section->id == USP_WASM_CUSTOM && !is_outdated(section->name))
            copy(w, section->whole);
    }
    return from;
}

static void write_module(module_writer *w) {
    static const usp_wasm_section_id order[] = {
        USP_WASM_TYPES,    USP_WASM_IMPORTS,  USP_WASM_FUNCTIONS,  USP_WASM_TABLES,
        USP_WASM_MEMORIES, USP_WASM_TAGS,     USP_WASM_GLOBALS,    USP_WASM_EXPORTS,
        USP_WASM_START,    USP_WASM_ELEMENTS, USP_WASM_DATA_COUNT, USP_WASM_CODE,
        USP_WASM_DATA,
    };
    copy(w, usp_bytes_clip(w->wasm->bytes, 0, USP_WASM_HEADER_SIZE));
    size_t next_custom = write_customs(w, 0, true); /* dylink.0 must stay first */
    for (size_t i = 0; i < USP_COUNT_OF(order); i++)
        write_section(w, order[i], usp_wasm_find_section(w->wasm, order[i]));
    write_customs(w, next_custom, false);

    usp_bytes mark = usp_bytes_of_string(USP_INSTRUMENTED_SECTION);
    usp_emit(&w->e, USP_WASM_CUSTOM, 1 + mark.size);
    usp_emit_unsigned(&w->e, mark.size);
    copy(w, mark);
}

static usp_status save(const module_writer *w, const char *path, usp_error *err) {
    if (w->e.has_failed)
        return usp_fail_memory(err);
    if (w->has_outgrown_limit)
        return usp_fail(err, USP_E_LIMIT, "a function would become larger than engines allow");
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    fwrite(w->e.bytes.items, 1, w->e.bytes.count, file.stream);
    return usp_output_file_commit(&file, err);
}

usp_status usp_wasm_instrument(const usp_wasm_plan *plan, bool expects_profiler, const char *path,
                               usp_error *err) {
    module_writer w = {.e.plan = plan,
                       .plan = plan,
                       .wasm = plan->wasm,
                       .start_patience = expects_profiler ? UINT32_MAX : BRIEF_PATIENCE};
    write_module(&w);
    usp_status status = save(&w, path, err);
    usp_vector_deinit(plan->wasm->allocator, &w.e.bytes);
    return status;
}
