#include "runtime/go/guest.h"

#include "base/text.h"
#include "module/binary_wasm.h"
#include "runtime/go/calls.h"
#include "runtime/go/guest_walk.h"

/* The minor versions whose stacks the walk is known to read. */
enum { OLDEST_GO = 21, NEWEST_GO = 26 };

static const char release_prefix[] = "go1.";

typedef struct details {
    const usp_wasm *wasm;
    usp_go_wasm_table table;
} details;

static bool recognise(usp_module *module) {
    const usp_wasm *wasm = usp_module_wasm(module);
    return wasm && usp_wasm_is_from_go(wasm);
}

static bool is_release(usp_bytes version) {
    return usp_bytes_start_with(version, release_prefix, strlen(release_prefix));
}

/* 21 for "go1.21.13"; 0 for a version of another form. */
static unsigned minor_version_of(usp_bytes version) {
    usp_bytes digits = usp_bytes_clip(version, strlen(release_prefix), is_release(version) ? 3 : 0);
    unsigned minor = 0;
    for (size_t i = 0; i < digits.size && digits.data[i] >= '0' && digits.data[i] <= '9'; i++)
        minor = minor * 10 + digits.data[i] - '0';
    return minor;
}

static void describe_version(usp_runtime *runtime, usp_bytes version) {
    version =
        usp_bytes_clip(version, is_release(version) ? strlen("go") : 0, sizeof runtime->version);
    if (version.size == 0)
        version = usp_bytes_of_string("of no stated version");
    usp_format(runtime->version, sizeof runtime->version, "Go %.*s", (int)version.size,
               (const char *)version.data);
}

static bool has_usual_globals(const usp_wasm *wasm) {
    return wasm->globals.count > USP_GO_WASM_G_GLOBAL &&
           wasm->globals.items[USP_GO_WASM_SP_GLOBAL].type == USP_WASM_I32 &&
           wasm->globals.items[USP_GO_WASM_G_GLOBAL].type == USP_WASM_I64;
}

static bool open_guest(usp_runtime *runtime, usp_module *module) {
    details *go = runtime->details;
    go->wasm = usp_module_wasm(module);
    if (!usp_go_wasm_table_init(&go->table, go->wasm))
        return false;
    usp_bytes version = usp_go_wasm_version(go->wasm);
    unsigned minor = minor_version_of(version);
    describe_version(runtime, version);
    runtime->has_readable_stacks = minor >= OLDEST_GO && minor <= NEWEST_GO &&
                                   go->table.pclntab.function_count && has_usual_globals(go->wasm);
    return true;
}

static void close_guest(usp_runtime *runtime, const usp_allocator *allocator) {
    details *go = runtime->details;
    usp_go_wasm_table_deinit(&go->table, allocator);
}

static usp_end walk_guest(const usp_runtime *runtime, const usp_guest_state *state,
                          usp_language_stack *stack) {
    const details *go = runtime->details;
    return usp_go_walk_guest(go->wasm, &go->table, state, stack);
}

static bool name_address(const usp_runtime *runtime, uint64_t pc, usp_symbol_query *query) {
    const details *go = runtime->details;
    usp_go_function function;
    return !usp_go_wasm_function(&go->table, pc, &function) ||
           usp_go_add_calls(query, &go->table.pclntab, &function,
                            usp_go_wasm_inline_tree(&go->table, &function), pc, NULL);
}

/* Go's WebAssembly modules have no DWARF. */
static bool name_offset(const usp_runtime *runtime, usp_symbol_query *query) {
    const details *go = runtime->details;
    const usp_wasm *wasm = go->wasm;
    if (go->table.pclntab.function_count == 0)
        return true;
    if (!name_address(runtime, usp_go_wasm_pc_at(wasm, query->offset), query))
        return false;
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    uint32_t function = usp_wasm_function_at(wasm, query->offset);
    if (outermost && function != USP_WASM_NONE)
        outermost->function_offset = wasm->functions.items[function].address;
    if (outermost)
        usp_symbol_query_limit(query, query->offset + 1);
    return true;
}

const usp_runtime_kind usp_runtime_go_guest = {
    .recognise = recognise,
    .details_size = sizeof(details),
    .open = open_guest,
    .close = close_guest,
    .name_offset = name_offset,
    .walk_guest = walk_guest,
    .name_address = name_address,
};

const usp_go_wasm_table *usp_go_guest_table(const usp_runtime *runtime) {
    if (!runtime || runtime->kind != &usp_runtime_go_guest)
        return NULL;
    return &((const details *)runtime->details)->table;
}
