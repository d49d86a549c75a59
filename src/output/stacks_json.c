/* Stacks as JSON. Specification: rust-minidump's json-schema.md, in which any field may be null.
 * Those that we do not compute are written as null, since its users' scripts index them. */
#include "output/stacks.h"

#include "base/text.h"
#include "output/text.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MESSAGE_SIZE = 2048,
};

static const struct {
    const char *name;
    const char *flags_register; /* NULL if the schema has none */
    uint8_t call_size;          /* what the schema takes off a return address */
} cpus[] = {
    [USP_CPU_X86_64] = {"amd64", NULL, 1},  [USP_CPU_X86] = {"x86", "eflags", 1},
    [USP_CPU_AARCH64] = {"arm64", NULL, 4}, [USP_CPU_ARM] = {"arm", NULL, 2},
    [USP_CPU_WASM32] = {"wasm32", NULL, 0},
};

static const char *const trust_of_method[] = {
    [USP_METHOD_REGISTERS] = "context", [USP_METHOD_TABLE] = "cfi",
    [USP_METHOD_ANALYSIS] = "cfi",      [USP_METHOD_FRAME_POINTER] = "frame_pointer",
    [USP_METHOD_SCAN] = "scan",         [USP_METHOD_LISTED] = "prewalked",
};

typedef struct writer {
    FILE *out;
    const usp_stacks *stacks;
    const usp_snapshot *snapshot;
    int address_digits;
    bool needs_comma;
} writer;

/* Starts a member of an object; or of an array, if `key` is NULL. */
static void start(writer *w, const char *key) {
    if (w->needs_comma)
        putc(',', w->out);
    w->needs_comma = true;
    if (key) {
        putc('"', w->out);
        fputs(key, w->out);
        fputs("\":", w->out);
    }
}

static void open_group(writer *w, const char *key, char bracket) {
    start(w, key);
    putc(bracket, w->out);
    w->needs_comma = false;
}

static void close_group(writer *w, char bracket) {
    putc(bracket, w->out);
    w->needs_comma = true;
}

static void put_string(writer *w, const char *key, const char *text) {
    start(w, key);
    usp_write_json_string(w->out, text, false);
}

static void put_null(writer *w, const char *key) {
    put_string(w, key, NULL);
}

static void put_flag(writer *w, const char *key, bool value) {
    start(w, key);
    fputs(value ? "true" : "false", w->out);
}

static void put_number(writer *w, const char *key, uint64_t value) {
    start(w, key);
    fprintf(w->out, "%" PRIu64, value);
}

static void put_number_if(writer *w, bool is_known, const char *key, uint64_t value) {
    if (is_known)
        put_number(w, key, value);
    else
        put_null(w, key);
}

static void put_address(writer *w, const char *key, uint64_t value) {
    start(w, key);
    fprintf(w->out, "\"0x%0*" PRIx64 "\"", w->address_digits, value);
}

static void put_address_if(writer *w, bool is_known, const char *key, uint64_t value) {
    if (is_known)
        put_address(w, key, value);
    else
        put_null(w, key);
}

static void put_error(writer *w, const char *key, const usp_error *err) {
    char message[MESSAGE_SIZE];
    put_string(w, key, err ? usp_error_format(err, message, sizeof message) : NULL);
}

static void put_symbol(writer *w, const usp_symbol *symbol) {
    put_string(w, "function", symbol->function);
    put_string(w, "file", symbol->file);
    put_number_if(w, symbol->line != 0, "line", symbol->line);
}

static void put_inlines(writer *w, const usp_named_place *place) {
    if (place->symbol_count < 2) {
        put_null(w, "inlines");
        return;
    }
    open_group(w, "inlines", '[');
    for (size_t i = 0; i + 1 < place->symbol_count; i++) {
        open_group(w, NULL, '{');
        put_symbol(w, &place->symbols[i]);
        close_group(w, '}');
    }
    close_group(w, ']');
}

static void put_interpreted_calls(writer *w, const char *key, const usp_interpreted_calls *calls) {
    if (calls && calls->count) {
        put_string(w, "language", calls->language);
        open_group(w, key, '[');
        for (size_t i = 0; i < calls->count; i++) {
            open_group(w, NULL, '{');
            put_symbol(w, &calls->symbols[i]);
            close_group(w, '}');
        }
        close_group(w, ']');
    }
    if (calls && calls->has_gap)
        put_flag(w, "missing_language_frames", true);
}

/* Those that were once at an address that is now in no module. */
static void put_former_modules(writer *w, const usp_named_place *place, uint64_t address) {
    size_t position = 0;
    const usp_loaded_module *former =
        place->loaded ? NULL : usp_snapshot_next_unloaded(w->snapshot, address, &position);
    if (!former) {
        put_null(w, "unloaded_modules");
        return;
    }
    open_group(w, "unloaded_modules", '[');
    for (; former; former = usp_snapshot_next_unloaded(w->snapshot, address, &position)) {
        open_group(w, NULL, '{');
        put_string(w, "module", usp_module_name(former->module));
        open_group(w, "offsets", '[');
        put_address(w, NULL, address - former->address);
        close_group(w, ']');
        close_group(w, '}');
    }
    close_group(w, ']');
}

static uint64_t schema_address(const usp_named_stack *stack, size_t index) {
    const usp_frame *frame = &stack->frames[index].frame;
    if (frame->flags & USP_FRAME_EXACT)
        return frame->pc + (index == 0 && stack->thread->is_pc_odd);
    uint64_t return_address = frame->pc + ((frame->flags & USP_FRAME_THUMB) != 0);
    return return_address - usp_min(return_address, cpus[stack->thread->registers.cpu].call_size);
}

static void put_registers(writer *w, const usp_named_stack *stack) {
    const usp_saved_thread *thread = stack->thread;
    const usp_arch *arch = usp_arch_of(thread->registers.cpu);
    open_group(w, "registers", '{');
    for (unsigned i = 0; i < arch->register_count; i++) {
        bool is_arm_fp = arch->cpu == USP_CPU_ARM && i == USP_ARM_R0 + 11;
        if (usp_registers_has(&thread->registers, i))
            put_address(w, is_arm_fp ? "fp" : arch->register_names[i],
                        i == arch->pc ? schema_address(stack, 0) : thread->registers.values[i]);
    }
    if (thread->has_flags && cpus[arch->cpu].flags_register)
        put_address(w, cpus[arch->cpu].flags_register, thread->flags);
    close_group(w, '}');
}

static void put_explanation(writer *w, const usp_explanation *explanation) {
    open_group(w, "explanation", '[');
    for (size_t i = 0; i < explanation->count; i++) {
        const usp_step_attempt *attempt = &explanation->attempts[i];
        open_group(w, NULL, '{');
        put_string(w, "method", usp_method_name(attempt->method));
        put_string(w, "source", attempt->source);
        put_string(w, "refusal", attempt->refusal);
        close_group(w, '}');
    }
    close_group(w, ']');
}

static void put_frame(writer *w, const usp_named_stack *stack, size_t index, bool wants_registers) {
    static const usp_symbol unknown = {.function_offset = USP_NO_OFFSET};
    const usp_frame *frame = &stack->frames[index].frame;
    const usp_named_place *place = stack->frames[index].place;
    const usp_symbol *symbol =
        place->symbol_count ? &place->symbols[place->symbol_count - 1] : &unknown;
    uint64_t address = schema_address(stack, index);
    uint64_t offset = address - place->load_address;

    open_group(w, NULL, '{');
    put_number(w, "frame", index);
    put_string(w, "trust", trust_of_method[frame->method]);
    put_string(w, "method", usp_method_name(frame->method));
    if (index > 0 && (frame->flags & USP_FRAME_EXACT))
        put_flag(w, "exact", true);
    if (stack->frames[index].doubt != USP_DOUBT_NONE)
        put_flag(w, "doubtful", true);
    if (frame->flags & USP_FRAME_ASSUMED)
        put_flag(w, "assumed", true);
    put_address(w, "offset", address);
    put_string(w, "module", place->loaded ? usp_module_name(place->loaded->module) : NULL);
    put_address_if(w, place->loaded, "module_offset", offset);
    put_symbol(w, symbol);
    put_address_if(w, symbol->function_offset <= offset, "function_offset",
                   offset - symbol->function_offset);
    put_inlines(w, place);
    if (place->language)
        put_string(w, "language", place->language);
    put_interpreted_calls(w, "language_frames", stack->frames[index].interpreted);
    put_flag(w, "missing_symbols", !symbol->function);
    put_former_modules(w, place, address);
    if (stack->explanations)
        put_explanation(w, &stack->explanations[index]);
    if (wants_registers && !stack->thread->absence)
        put_registers(w, stack);
    close_group(w, '}');
}

static void put_thread_members(writer *w, const usp_named_stack *stack, bool wants_registers) {
    put_number(w, "thread_id", stack->thread->view.id);
    put_string(w, "thread_name", stack->thread->view.name);
    put_null(w, "last_error_value");
    put_string(w, "end", usp_named_stack_end_text(stack));
    usp_frame_gap gap = usp_named_stack_gap(stack, w->stacks->max_frames);
    put_number(w, "frame_count", stack->frame_count - gap.count);
    if (gap.count)
        put_number(w, "omitted_frames", gap.count);
    open_group(w, "frames", '[');
    for (size_t i = 0; i < gap.first; i++)
        put_frame(w, stack, i, wants_registers && i == 0);
    for (size_t i = gap.first + gap.count; i < stack->frame_count; i++)
        put_frame(w, stack, i, false);
    close_group(w, ']');
    put_interpreted_calls(w, "outer_language_frames", stack->outer_calls);
}

static void put_threads(writer *w) {
    const usp_snapshot *snapshot = w->snapshot;
    if (snapshot->crash.thread) {
        open_group(w, "crashing_thread", '{');
        put_number(w, "threads_index", snapshot->crashed_thread);
        put_thread_members(w, &w->stacks->stacks[snapshot->crashed_thread], true);
        close_group(w, '}');
    }
    put_number(w, "thread_count", snapshot->threads.count);
    open_group(w, "threads", '[');
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        open_group(w, NULL, '{');
        put_thread_members(w, &w->stacks->stacks[i], false);
        close_group(w, '}');
    }
    close_group(w, ']');
}

static void put_extent(writer *w, const usp_loaded_module *loaded, const usp_identity *identity) {
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_identity_code_id(identity, id);
    for (char *at = id; *at; at++)
        *at = (char)tolower(*at);
    put_string(w, "filename", usp_module_name(loaded->module));
    put_address(w, "base_addr", loaded->address);
    put_address(w, "end_addr", loaded->address + loaded->size);
    put_string(w, "code_id", id);
    put_null(w, "cert_subject");
}

static void put_module(writer *w, const usp_loaded_module *loaded,
                       const usp_module_report *report) {
    const usp_module_spec *spec = usp_module_spec_of(loaded->module);
    const usp_identity *identity = usp_module_report_identity(loaded, report);
    bool has_symbols = report->has_debug_file || report->has_names;
    char id[USP_IDENTITY_TEXT_SIZE];
    open_group(w, NULL, '{');
    put_extent(w, loaded, identity);
    put_string(w, "debug_file", usp_base_name(spec->debug_name ? spec->debug_name : spec->path));
    put_string(w, "debug_id",
               identity->has_guid ? usp_identity_debug_id(identity, id)
                                  : "000000000000000000000000000000000");
    put_string(w, "version", loaded->version);
    put_flag(w, "loaded_symbols", has_symbols);
    put_flag(w, "missing_symbols", report->is_used && !has_symbols);
    put_flag(w, "corrupt_symbols", report->problem && report->problem->status == USP_E_MALFORMED);
    put_null(w, "symbol_url");
    put_flag(w, "unverified", report->is_unverified);
    put_error(w, "problem", report->problem);
    close_group(w, '}');
}

static void put_modules(writer *w) {
    const usp_snapshot *snapshot = w->snapshot;
    put_number_if(w, snapshot->modules.count > 0, "main_module", 0);
    put_flag(w, "modules_contains_cert_info", false);
    open_group(w, "modules", '[');
    for (size_t i = 0; i < snapshot->modules.count; i++)
        put_module(w, &snapshot->modules.items[i], &w->stacks->modules[i]);
    close_group(w, ']');
    open_group(w, "unloaded_modules", '[');
    for (size_t i = 0; i < snapshot->unloaded_modules.count; i++) {
        const usp_loaded_module *former = &snapshot->unloaded_modules.items[i];
        open_group(w, NULL, '{');
        put_extent(w, former, &usp_module_spec_of(former->module)->identity);
        close_group(w, '}');
    }
    close_group(w, ']');
}

static void put_system(writer *w, const usp_system *system) {
    open_group(w, "system_info", '{');
    put_string(w, "os", system->os_name);
    put_string(w, "os_ver", system->os_version);
    put_string(w, "cpu_arch", cpus[system->cpu].name);
    put_string(w, "cpu_info", system->cpu_description);
    put_number_if(w, system->cpu_count != 0, "cpu_count", system->cpu_count);
    put_null(w, "cpu_microcode_version");
    close_group(w, '}');
}

static void put_crash(writer *w) {
    static const char *const absent[] = {"adjusted_address", "instruction", "memory_accesses",
                                         "instruction_pointer_update", "possible_bit_flips"};
    const usp_crash *crash = &w->snapshot->crash;
    open_group(w, "crash_info", '{');
    put_string(w, "type", crash->reason);
    put_address_if(w, crash->reason, "address", crash->address);
    put_number_if(w, crash->thread, "crashing_thread", w->snapshot->crashed_thread);
    put_string(w, "assertion", w->snapshot->assertion);
    for (size_t i = 0; i < USP_COUNT_OF(absent); i++)
        put_null(w, absent[i]);
    open_group(w, "crash_inconsistencies", '[');
    close_group(w, ']');
    close_group(w, '}');
}

void usp_write_stacks_json(FILE *out, const usp_stacks *stacks) {
    static const char *const absent[] = {
        "handles",     "linux_memory_map_count", "lsb_release", "mac_boot_args", "mac_crash_info",
        "proc_limits", "process_uptime",         "soft_errors",
    };
    const usp_snapshot *snapshot = stacks->snapshot;
    writer w = {out, stacks, snapshot, 2 * usp_cpu_word_size(snapshot->system.cpu), false};
    open_group(&w, NULL, '{');
    put_string(&w, "status", "OK");
    put_number_if(&w, snapshot->pid != 0, "pid", snapshot->pid);
    put_system(&w, &snapshot->system);
    put_crash(&w);
    put_threads(&w);
    put_modules(&w);
    for (size_t i = 0; i < USP_COUNT_OF(absent); i++)
        put_null(&w, absent[i]);
    fputs("}\n", out);
}

void usp_write_stacks_failure_json(FILE *out, const usp_error *err) {
    writer w = {.out = out};
    open_group(&w, NULL, '{');
    put_string(&w, "status", "ERROR");
    put_error(&w, "error", err);
    fputs("}\n", out);
}
