/* The schema's threads and their frames. */
#include "output/stacks_json_parts.h"

#include <stdlib.h>

static const struct {
    const char *flags_register; /* NULL if the schema has none */
    uint8_t call_size;          /* what the schema takes off a return address */
} cpus[] = {
    [USP_CPU_X86_64] = {NULL, 1}, [USP_CPU_X86] = {"eflags", 1}, [USP_CPU_AARCH64] = {NULL, 4},
    [USP_CPU_ARM] = {NULL, 2},    [USP_CPU_WASM32] = {NULL, 0},  [USP_CPU_UNKNOWN] = {NULL, 1},
};

static const char *const trust_of_method[] = {
    [USP_METHOD_REGISTERS] = "context", [USP_METHOD_TABLE] = "cfi",
    [USP_METHOD_ANALYSIS] = "cfi",      [USP_METHOD_FRAME_POINTER] = "frame_pointer",
    [USP_METHOD_SCAN] = "scan",         [USP_METHOD_LISTED] = "prewalked",
};

static void put_symbol(const usp_stacks_json *w, const usp_symbol *symbol) {
    usp_json_string(w->json, "function", symbol->function);
    usp_json_string(w->json, "file", symbol->file);
    usp_json_number_if(w->json, symbol->line != 0, "line", symbol->line);
}

static void put_inlines(const usp_stacks_json *w, const usp_named_place *place) {
    if (place->symbol_count < 2) {
        usp_json_null(w->json, "inlines");
        return;
    }
    usp_json_open_array(w->json, "inlines");
    for (size_t i = 0; i + 1 < place->symbol_count; i++) {
        usp_json_open_object(w->json, NULL);
        put_symbol(w, &place->symbols[i]);
        usp_json_close_object(w->json);
    }
    usp_json_close_array(w->json);
}

static void put_interpreted_calls(const usp_stacks_json *w, const char *key,
                                  const usp_interpreted_calls *calls) {
    if (calls && calls->count) {
        usp_json_string(w->json, "language", calls->language);
        usp_json_open_array(w->json, key);
        for (size_t i = 0; i < calls->count; i++) {
            usp_json_open_object(w->json, NULL);
            put_symbol(w, &calls->symbols[i]);
            usp_json_close_object(w->json);
        }
        usp_json_close_array(w->json);
    }
    if (calls && calls->has_gap)
        usp_json_flag(w->json, "missing_language_frames", true);
}

/* By name, and then by the offset of an address within them. */
static int compare_former_modules(const void *first, const void *second) {
    const usp_loaded_module *a = first;
    const usp_loaded_module *b = second;
    int order = strcmp(usp_module_name(a->module), usp_module_name(b->module));
    return order ? order : (a->address < b->address) - (a->address > b->address);
}

/* Writes the distinct offsets within the modules that share the first one's name, and returns how
 * many modules those are. */
static size_t put_former_module(const usp_stacks_json *w, const usp_loaded_module *sorted,
                                size_t count, uint64_t address) {
    const char *name = usp_module_name(sorted[0].module);
    usp_json_open_object(w->json, NULL);
    usp_json_string(w->json, "module", name);
    usp_json_open_array(w->json, "offsets");
    size_t i = 0;
    for (; i < count && strcmp(usp_module_name(sorted[i].module), name) == 0; i++)
        if (i == 0 || sorted[i].address != sorted[i - 1].address)
            usp_stacks_json_address(w, NULL, address - sorted[i].address);
    usp_json_close_array(w->json);
    usp_json_close_object(w->json);
    return i;
}

/* The unloaded modules that were once at an address that is now in no module. */
static void put_former_modules(const usp_stacks_json *w, const usp_named_place *place,
                               uint64_t address) {
    usp_loaded_module found[USP_MAX_SEARCHED_UNLOADED];
    size_t count = 0;
    size_t position = 0;
    const usp_loaded_module *former = NULL;
    while (!place->loaded && (former = usp_snapshot_next_unloaded(w->snapshot, address, &position)))
        found[count++] = *former;
    if (count == 0) {
        usp_json_null(w->json, "unloaded_modules");
        return;
    }
    qsort(found, count, sizeof *found, compare_former_modules);
    usp_json_open_array(w->json, "unloaded_modules");
    for (size_t i = 0; i < count;)
        i += put_former_module(w, found + i, count - i, address);
    usp_json_close_array(w->json);
}

static uint64_t schema_address(const usp_named_stack *stack, size_t index) {
    const usp_frame *frame = &stack->frames[index].frame;
    if (frame->flags & USP_FRAME_EXACT)
        return frame->pc + (index == 0 && stack->thread->is_pc_odd);
    uint64_t return_address = frame->pc + ((frame->flags & USP_FRAME_THUMB) != 0);
    return return_address - usp_min(return_address, cpus[stack->thread->registers.cpu].call_size);
}

static void put_registers(const usp_stacks_json *w, const usp_named_stack *stack) {
    const usp_saved_thread *thread = stack->thread;
    const usp_arch *arch = usp_arch_of(thread->registers.cpu);
    usp_json_open_object(w->json, "registers");
    for (unsigned i = 0; i < arch->register_count; i++) {
        bool is_arm_fp = arch->cpu == USP_CPU_ARM && i == USP_ARM_R0 + 11;
        if (usp_registers_has(&thread->registers, i))
            usp_stacks_json_address(w, is_arm_fp ? "fp" : arch->register_names[i],
                                    i == arch->pc ? schema_address(stack, 0)
                                                  : thread->registers.values[i]);
    }
    if (thread->has_flags && cpus[arch->cpu].flags_register)
        usp_stacks_json_address(w, cpus[arch->cpu].flags_register, thread->flags);
    usp_json_close_object(w->json);
}

static void put_explanation(const usp_stacks_json *w, const usp_explanation *explanation) {
    usp_json_open_array(w->json, "explanation");
    for (size_t i = 0; i < explanation->count; i++) {
        const usp_step_attempt *attempt = &explanation->attempts[i];
        usp_json_open_object(w->json, NULL);
        usp_json_string(w->json, "method", usp_method_name(attempt->method));
        usp_json_string(w->json, "source", attempt->source);
        usp_json_string(w->json, "refusal", attempt->refusal);
        usp_json_close_object(w->json);
    }
    usp_json_close_array(w->json);
}

static void put_frame(const usp_stacks_json *w, const usp_named_stack *stack, size_t index,
                      bool wants_registers) {
    static const usp_symbol unknown = {.function_offset = USP_NO_OFFSET};
    const usp_frame *frame = &stack->frames[index].frame;
    const usp_named_place *place = stack->frames[index].place;
    const usp_symbol *symbol =
        place->symbol_count ? &place->symbols[place->symbol_count - 1] : &unknown;
    uint64_t address = schema_address(stack, index);
    uint64_t offset = address - place->load_address;
    usp_placing placing = place->loaded ? place->loaded->placing : USP_PLACED_AT_ADDRESS;

    usp_json_open_object(w->json, NULL);
    usp_json_number(w->json, "frame", index);
    usp_json_string(w->json, "trust", trust_of_method[frame->method]);
    usp_json_string(w->json, "method", usp_method_name(frame->method));
    if (index > 0 && (frame->flags & USP_FRAME_EXACT))
        usp_json_flag(w->json, "exact", true);
    if (stack->frames[index].doubt != USP_DOUBT_NONE)
        usp_json_flag(w->json, "doubtful", true);
    if (frame->flags & USP_FRAME_ASSUMED)
        usp_json_flag(w->json, "assumed", true);
    usp_stacks_json_address_if(w, placing != USP_PLACED_BY_OFFSETS, "offset", address);
    usp_json_string(w->json, "module",
                    place->loaded ? usp_module_name(place->loaded->module) : NULL);
    usp_stacks_json_address_if(w, place->loaded && placing != USP_PLACED_NOWHERE, "module_offset",
                               offset);
    put_symbol(w, symbol);
    usp_stacks_json_address_if(w, symbol->function_offset <= offset, "function_offset",
                               offset - symbol->function_offset);
    put_inlines(w, place);
    if (place->language)
        usp_json_string(w->json, "language", place->language);
    put_interpreted_calls(w, "language_frames", stack->frames[index].interpreted);
    usp_json_flag(w->json, "missing_symbols", !symbol->function);
    put_former_modules(w, place, address);
    if (stack->explanations)
        put_explanation(w, &stack->explanations[index]);
    if (wants_registers && !stack->thread->absence)
        put_registers(w, stack);
    usp_json_close_object(w->json);
}

static void put_thread_members(const usp_stacks_json *w, const usp_named_stack *stack,
                               bool wants_registers) {
    usp_json_number(w->json, "thread_id", stack->thread->view.id);
    usp_json_string(w->json, "thread_name", stack->thread->view.name);
    usp_json_string(w->json, "last_error_value", stack->thread->last_error);
    usp_json_string(w->json, "end", usp_named_stack_end_text(stack));
    usp_frame_gap gap = usp_named_stack_gap(stack, w->stacks->max_frames);
    usp_json_number(w->json, "frame_count", stack->frame_count - gap.count);
    if (gap.count)
        usp_json_number(w->json, "omitted_frames", gap.count);
    usp_json_open_array(w->json, "frames");
    for (size_t i = 0; i < gap.first; i++)
        put_frame(w, stack, i, wants_registers && i == 0);
    for (size_t i = gap.first + gap.count; i < stack->frame_count; i++)
        put_frame(w, stack, i, false);
    usp_json_close_array(w->json);
    put_interpreted_calls(w, "outer_language_frames", stack->outer_calls);
}

void usp_stacks_json_put_threads(const usp_stacks_json *w) {
    const usp_snapshot *snapshot = w->snapshot;
    size_t crashing = usp_stacks_json_crashing_thread(snapshot);
    if (crashing != USP_NO_THREAD) {
        usp_json_open_object(w->json, "crashing_thread");
        usp_json_number(w->json, "threads_index", crashing);
        put_thread_members(w, &w->stacks->stacks[crashing], true);
        usp_json_close_object(w->json);
    }
    usp_json_number(w->json, "thread_count", snapshot->threads.count);
    usp_json_open_array(w->json, "threads");
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        usp_json_open_object(w->json, NULL);
        put_thread_members(w, &w->stacks->stacks[i], false);
        usp_json_close_object(w->json);
    }
    usp_json_close_array(w->json);
}
