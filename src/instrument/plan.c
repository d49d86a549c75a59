#include "instrument/plan.h"

#include "base/crc32.h"
#include "instrument/allocators.h"
#include "runtime/table.h"

enum {
    TRIVIAL_INSTRUCTIONS = 12,
    MAX_LOCALS = 50000, /* in any engine that follows the JavaScript API's limits */
    MAX_PAGES = 1 << 16,

    /* LLVM's linker leaves the first 1,024 bytes unused. Emscripten guards the first few of
     * them. */
    LOW_MEMORY_START = 16,
    LOW_MEMORY_END = 1024,
    GO_LOW_MEMORY_END = 4096,

    /* The mailbox takes a 16th of the stack at most. Where the stack follows the data its size is
     * not recorded, and is taken to be the default. */
    STACK_SHARE = 16,
    STACK_ALIGNMENT = 16,
    DEFAULT_STACK_SIZE = 64 << 10,
    LARGEST_MAILBOX = 64 << 10,
    SMALLEST_MAILBOX = LOW_MEMORY_END - LOW_MEMORY_START,
};

/* What the code as a whole does. */
typedef struct survey {
    bool asks_memory_size;
    bool has_frames_on_first_global;
    bool has_gc;
} survey;

static usp_status refuse_feature(const char *feature, usp_error *err) {
    usp_status status =
        usp_fail(err, USP_E_UNSUPPORTED, "modules with that feature cannot be instrumented");
    usp_error_add_subject(err, "uses %s", feature);
    return status;
}

/* `history` has the latest opcodes, the newest in its lowest byte. */
static void note_instruction(survey *s, const usp_wasm_instruction *i, uint32_t *history) {
    const uint32_t prologue =
        USP_WASM_GLOBAL_GET << 16 | USP_WASM_I32_CONST << 8 | USP_WASM_I32_SUB;
    bool is_other_global = i->opcode == USP_WASM_GLOBAL_GET && i->operand != 0;
    /* Locals are passed over, since unoptimised code has them within its prologues. */
    if (i->opcode < USP_WASM_LOCAL_GET || i->opcode > USP_WASM_LOCAL_TEE)
        *history = is_other_global ? 0 : (*history << 8 | i->opcode) & 0xffffff;
    s->has_frames_on_first_global |= *history == prologue;
    s->asks_memory_size |= i->opcode == USP_WASM_MEMORY_SIZE || i->opcode == USP_WASM_MEMORY_GROW;
    s->has_gc |= i->opcode == USP_WASM_GC_PREFIX;
}

/* An index that is out of range would come to mean something that the rewriter adds. */
static bool is_in_range(const usp_wasm *wasm, const usp_wasm_instruction *i, uint64_t locals) {
    uint64_t index = (uint64_t)i->operand;
    if (i->opcode == USP_WASM_CALL || i->opcode == USP_WASM_RETURN_CALL)
        return index < wasm->functions.count;
    if (i->opcode == USP_WASM_GLOBAL_GET || i->opcode == USP_WASM_GLOBAL_SET)
        return index < wasm->globals.count;
    return i->opcode < USP_WASM_LOCAL_GET || i->opcode > USP_WASM_LOCAL_TEE || index < locals;
}

static usp_status survey_function(usp_wasm_plan *plan, uint32_t index, survey *s, usp_error *err) {
    const usp_wasm *wasm = plan->wasm;
    const usp_wasm_type *type = usp_wasm_type_of(wasm, index);
    usp_function_plan *function = &plan->functions[index];
    usp_cursor c = usp_wasm_cursor(wasm, wasm->functions.items[index].body);
    if (!type)
        usp_cursor_fail(&c, "a function has no type");
    uint64_t locals = usp_wasm_take_locals(&c) + (type ? type->parameter_count : 0);
    if (locals >= MAX_LOCALS)
        return usp_fail(err, USP_E_LIMIT, "a function has as many locals as engines allow");

    size_t count = 0;
    uint32_t history = 0;
    bool may_repeat = false;
    usp_wasm_instruction i;
    for (size_t depth = 1; depth > 0 && usp_wasm_decode(&c, &i); count++) {
        depth += usp_wasm_opens_block(i.opcode);
        depth -= usp_wasm_closes_block(i.opcode);
        function->has_calls |= usp_wasm_is_call(i.opcode);
        may_repeat |= i.opcode == USP_WASM_LOOP ||
                      (i.opcode >= USP_WASM_CALL && i.opcode <= USP_WASM_RETURN_CALL_REF);
        note_instruction(s, &i, &history);
        if (!is_in_range(wasm, &i, locals))
            usp_cursor_fail(&c, "an index is out of range");
    }
    if (usp_cursor_remaining(&c))
        usp_cursor_fail(&c, "a function goes on after its end");
    function->is_trivial = !may_repeat && count <= TRIVIAL_INSTRUCTIONS;
    return usp_cursor_check(&c, err);
}

static uint32_t find_stack_pointer(const usp_wasm *wasm, const survey *s) {
    uint32_t index = usp_wasm_find_global(wasm, "__stack_pointer");
    if (index == USP_WASM_NONE && s->has_frames_on_first_global && wasm->globals.count &&
        wasm->globals.items[0].name.size == 0)
        index = 0;
    if (index == USP_WASM_NONE)
        return index;
    const usp_wasm_global *global = &wasm->globals.items[index];
    return global->is_mutable && global->type == USP_WASM_I32 ? index : USP_WASM_NONE;
}

static void settle(usp_wasm_plan *plan, usp_mailbox_home home, uint64_t start, uint64_t end) {
    plan->home = home;
    plan->mailbox.address = (uint32_t)start;
    if (plan->language == USP_WASM_PLAIN)
        plan->mailbox.call_capacity =
            (uint32_t)((end - start - sizeof(usp_mailbox)) / USP_MAILBOX_CALL_SIZE - 1);
}

/* For the layouts of LLVM's linker: data then stack, or stack then data. */
static bool settle_beside_stack(usp_wasm_plan *plan) {
    const usp_wasm *wasm = plan->wasm;
    const usp_wasm_global *pointer = &wasm->globals.items[plan->stack_pointer];
    uint64_t top = pointer->is_constant ? pointer->value & ~(STACK_ALIGNMENT - 1U) : 0;
    uint64_t data_start = UINT64_MAX;
    uint64_t below_stack = 0;
    for (size_t i = 0; i < wasm->data.count; i++) {
        const usp_wasm_data *data = &wasm->data.items[i];
        data_start = usp_min(data_start, data->address);
        if (data->address < top)
            below_stack = usp_max(below_stack, (uint64_t)data->address + data->bytes.size);
    }
    bool is_first = below_stack == 0 && wasm->data.count;
    bool has_low_memory =
        plan->memory_base != USP_WASM_NONE || (below_stack != 0 && data_start >= LOW_MEMORY_END);
    uint64_t stack_size = top - usp_min(top, below_stack);
    uint64_t share =
        (is_first ? stack_size : usp_min(stack_size, DEFAULT_STACK_SIZE)) / STACK_SHARE;
    uint64_t size = usp_min(share, LARGEST_MAILBOX) & ~(STACK_ALIGNMENT - 1U);
    bool fits = size >= SMALLEST_MAILBOX && top <= wasm->memory.pages * USP_WASM_PAGE_SIZE;

    if (has_low_memory && (!fits || plan->language != USP_WASM_PLAIN))
        settle(plan, USP_HOME_LOW_MEMORY, LOW_MEMORY_START, LOW_MEMORY_END);
    else if (fits)
        settle(plan, USP_HOME_STACK_TOP, top - size, top);
    return has_low_memory || fits;
}

static usp_status place_mailbox(usp_wasm_plan *plan, const survey *s, usp_error *err) {
    const usp_wasm *wasm = plan->wasm;
    const usp_wasm_memory *memory = &wasm->memory;
    bool has_memory =
        memory->pages > 0 || (wasm->memory_count && plan->memory_base != USP_WASM_NONE);
    if (has_memory && plan->go_table) {
        settle(plan, USP_HOME_LOW_MEMORY, LOW_MEMORY_END, GO_LOW_MEMORY_END);
        return USP_OK;
    }
    plan->stack_pointer = find_stack_pointer(wasm, s);
    if (has_memory && plan->stack_pointer != USP_WASM_NONE && settle_beside_stack(plan))
        return USP_OK;
    if (memory->is_imported || s->asks_memory_size || memory->pages >= MAX_PAGES)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "no part of its memory is known to be free for the profiler; modules "
                        "from LLVM's and Go's linkers have one");
    uint64_t end = memory->pages * USP_WASM_PAGE_SIZE;
    /* At the far end of the page, so that an access just out of bounds harms nothing. */
    settle(plan, USP_HOME_NEW_PAGE, end + USP_WASM_PAGE_SIZE / 2, end + USP_WASM_PAGE_SIZE);
    return USP_OK;
}

static void mark_endings(usp_wasm_plan *plan) {
    const usp_wasm *wasm = plan->wasm;
    for (uint32_t i = 0; i < wasm->imported_functions; i++)
        plan->functions[i].ends_program =
            usp_wasm_name_is(wasm->functions.items[i].name, "proc_exit") ||
            usp_wasm_name_is(wasm->functions.items[i].name, "exit");
    uint32_t entry = usp_wasm_find_export(wasm, USP_WASM_FUNCTION, "_start");
    if (entry < wasm->functions.count && entry >= wasm->imported_functions)
        plan->functions[entry].ends_program = true;
}

static usp_status check_module(const usp_wasm *wasm, usp_error *err) {
    if (!wasm)
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a WebAssembly module");
    if (wasm->rare_feature)
        return refuse_feature(wasm->rare_feature, err);
    if (wasm->damage.status != USP_OK)
        return usp_fail_at(err, wasm->damage.status, wasm->damage.where, wasm->damage.offset,
                           wasm->damage.why);
    if (usp_wasm_find_custom(wasm, USP_INSTRUMENTED_SECTION))
        return usp_fail(err, USP_E_ARG, "is instrumented already; give the original module");
    if (usp_wasm_find_custom(wasm, "linking"))
        return usp_fail(err, USP_E_UNSUPPORTED, "is an object file; link it first");
    if (wasm->functions.count == wasm->imported_functions)
        return usp_fail(err, USP_E_UNSUPPORTED, "has no code");
    return USP_OK;
}

static usp_status make_plan(usp_wasm_plan *plan, usp_module *module, usp_error *err) {
    const usp_wasm *wasm = plan->wasm = usp_module_wasm(module);
    USP_TRY(check_module(wasm, err));
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    plan->functions = usp_alloc(wasm->allocator, wasm->functions.count, sizeof *plan->functions);
    if (!runtimes || !plan->functions)
        return usp_fail_memory(err);
    plan->runtime = usp_runtimes_find_guest(runtimes);
    plan->go_table = usp_go_guest_table(plan->runtime);
    if (plan->runtime && plan->runtime->has_readable_stacks)
        plan->language = plan->go_table ? USP_WASM_GO : USP_WASM_INTERPRETED;
    plan->mailbox.module_id = (uint64_t)wasm->code.size << 32 | usp_crc32(wasm->code);
    uint32_t base = usp_wasm_find_global(wasm, "__memory_base");
    if (base != USP_WASM_NONE && wasm->globals.items[base].type == USP_WASM_I32 &&
        wasm->globals.items[base].initialiser.size == 0)
        plan->memory_base = base;

    survey s = {0};
    for (uint32_t i = wasm->imported_functions; i < wasm->functions.count; i++)
        USP_TRY(survey_function(plan, i, &s, err));
    if (s.has_gc)
        return refuse_feature("GC", err);
    usp_wasm_plan_allocators(plan);
    if (plan->sees_frees)
        mark_endings(plan);
    return place_mailbox(plan, &s, err);
}

usp_status usp_wasm_plan_init(usp_wasm_plan *plan, usp_module *module, usp_error *err) {
    *plan = (usp_wasm_plan){.stack_pointer = USP_WASM_NONE, .memory_base = USP_WASM_NONE};
    usp_status status = make_plan(plan, module, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", usp_module_path(module));
    return status;
}

void usp_wasm_plan_deinit(usp_wasm_plan *plan) {
    if (plan->functions)
        usp_free(plan->wasm->allocator, plan->functions);
}
