/* HotSpot, the JVM of OpenJDK. Its Java frames are on the thread's stack, in code that it generates
 * and that has no unwind tables. */
#include "base/text.h"
#include "module/binary.h"
#include "module/exports.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/threads.h"
#include "runtime/runtime.h"

#include <ctype.h>

enum { OLDEST_RELEASE = 11, NEWEST_RELEASE = 25 };

typedef struct state {
    usp_jvm_code code;
    bool has_tables, is_ready;
    bool is_walking;   /* the present walk has needed the code cache */
    uint64_t attempts; /* to read the tables */
} state;

static bool recognise(usp_module *module) {
    usp_definition table;
    return usp_module_find_export(module, usp_jvm_export_names[USP_JVM_FIELD_TABLE], &table);
}

/* What follows the first `mark` in the bytes, or NULL. */
static const char *find_text_after(usp_bytes bytes, const char *mark) {
    size_t size = strlen(mark);
    for (const uint8_t *at; bytes.size > 0 && (at = memchr(bytes.data, mark[0], bytes.size));) {
        bytes = usp_bytes_clip(bytes, (uint64_t)(at - bytes.data), UINT64_MAX);
        if (usp_bytes_start_with(bytes, mark, size))
            return usp_bytes_string(bytes, size);
        bytes = usp_bytes_clip(bytes, 1, UINT64_MAX);
    }
    return NULL;
}

/* The JVM introduces itself as in "OpenJDK 64-Bit Server VM (...) for linux-amd64 JRE (17.0.15+6),
 * built on ...", where a vendor may put its own name in brackets before the version. Old linkers
 * put such text into the segment of the code, so that is searched last. */
static const char *find_version(const usp_binary *binary) {
    const char *version = NULL;
    for (int is_code = 0; is_code <= 1; is_code++)
        for (size_t i = binary->segments.count; !version && i-- > 0;)
            if (binary->segments.items[i].is_executable == is_code)
                version = find_text_after(binary->segments.items[i].bytes, "JRE (");
    if (version && !isdigit((unsigned char)version[0]))
        version = find_text_after((usp_bytes){(const uint8_t *)version, strlen(version) + 1}, "(");
    return version ? version : "";
}

static bool open_hotspot(usp_runtime *runtime, usp_module *module) {
    usp_jvm_build *build = runtime->details;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    const char *version = find_version(binary);
    uint64_t release = 0;
    usp_parse_decimal((usp_bytes){(const uint8_t *)version, strspn(version, "0123456789")},
                      &release);
    int length = (int)usp_min(strspn(version, "0123456789._"), USP_RUNTIME_VERSION_SIZE);
    bool is_known_cpu = binary->cpu == USP_CPU_X86_64;
    usp_format(runtime->version, sizeof runtime->version, "Java%s%.*s%s%s", length ? " " : "",
               length, version, is_known_cpu ? "" : " on ",
               is_known_cpu ? "" : usp_cpu_name(binary->cpu));
    build->release = (unsigned)release;
    runtime->has_readable_stacks =
        is_known_cpu && release >= OLDEST_RELEASE && release <= NEWEST_RELEASE;
    for (size_t i = 0; i < USP_JVM_EXPORT_COUNT; i++) {
        usp_definition variable = {0};
        runtime->has_readable_stacks &=
            usp_module_find_export(module, usp_jvm_export_names[i], &variable);
        build->exports[i] = variable.offset;
    }
    return true;
}

/* The tables are filled in as libjvm is loaded, so they are read only once a walk needs them. They
 * may never be readable, so attempts grow rarer. */
static bool get_ready(usp_runtime_instance *instance) {
    state *hotspot = instance->state;
    uint64_t attempt = hotspot->attempts++;
    bool is_power_of_two = (attempt & (attempt - 1)) == 0;
    if (!hotspot->has_tables && is_power_of_two)
        hotspot->has_tables = usp_jvm_read_tables(&hotspot->code.jvm, instance->runtime->details,
                                                  instance->load_address);
    hotspot->is_ready = hotspot->has_tables && usp_jvm_code_init(&hotspot->code);
    usp_definition list;
    if (hotspot->is_ready &&
        usp_module_find_definition(instance->module, "_ZN12StubCodeDesc5_listE", &list))
        hotspot->code.routines.stub_list = instance->load_address + list.offset;
    return hotspot->is_ready;
}

/* Where native frames cannot be walked, a thread at rest still says where its Java frames start. */
static usp_language_outcome step_to_anchor(state *hotspot, usp_language_step *step) {
    uint64_t sp = step->registers->values[USP_X86_64_RSP];
    usp_jvm_anchor anchor;
    if (!usp_jvm_read_anchor(&hotspot->code.jvm, sp, &anchor) || anchor.sp <= sp ||
        !usp_jvm_find_site(&hotspot->code, anchor.pc))
        return USP_LANGUAGE_PASSES;
    usp_registers_set(&step->caller, USP_X86_64_RIP, anchor.pc);
    usp_registers_set(&step->caller, USP_X86_64_RSP, anchor.sp);
    if (anchor.fp)
        usp_registers_set(&step->caller, USP_X86_64_RBP, anchor.fp);
    step->has_gap = true;
    return USP_LANGUAGE_STEPS;
}

/* Of a thread that waits in the kernel, only the pc and sp may be known. If no native function has
 * saved the frame pointer, only the anchor has the frame pointer of the interpreted frame that
 * called native code. */
static usp_language_outcome step_with_anchor(usp_runtime_instance *instance,
                                             usp_language_step *step) {
    state *hotspot = instance->state;
    const usp_registers *known = step->registers;
    usp_registers completed = *known;
    usp_jvm_anchor anchor;
    if (usp_jvm_read_anchor(&hotspot->code.jvm, known->values[USP_X86_64_RSP], &anchor) &&
        anchor.fp)
        usp_registers_set(&completed, USP_X86_64_RBP, anchor.fp);
    step->registers = &completed;
    usp_language_outcome outcome = usp_jvm_step(&hotspot->code, instance->space, step);
    step->registers = known;
    return outcome;
}

static usp_language_outcome take_step(usp_runtime_instance *instance, usp_language_step *step) {
    state *hotspot = instance->state;
    usp_jvm_code *code = &hotspot->code;
    code->jvm.memory = instance->memory;
    code->jvm.stack = instance->stack;
    hotspot->is_walking &= step->index > 0;
    uint64_t pc = step->registers->values[USP_X86_64_RIP];
    if (!hotspot->is_ready) {
        bool has_use = step->is_last_resort || !usp_address_space_find(instance->space, pc, NULL);
        if (!has_use || instance->arch != &usp_arch_x86_64 || !get_ready(instance))
            return USP_LANGUAGE_PASSES;
    }
    bool is_native = !usp_jvm_code_heap_at(&code->blobs, pc);
    if (is_native && !(step->is_last_resort && step->thread->is_at_rest))
        return USP_LANGUAGE_PASSES;
    bool is_first = !hotspot->is_walking;
    if (is_first)
        usp_jvm_code_start_walk(code);
    hotspot->is_walking = true;
    if (is_native)
        return step_to_anchor(hotspot, step);
    if (is_first && step->thread->is_at_rest && !usp_registers_has(step->registers, USP_X86_64_RBP))
        return step_with_anchor(instance, step);
    return usp_jvm_step(code, instance->space, step);
}

static void forget(usp_runtime_instance *instance) {
    state *hotspot = instance->state;
    if (hotspot->is_ready)
        usp_jvm_code_deinit(&hotspot->code);
}

static const usp_language java = {
    .name = "Java",
    .owner_name = "[Java]",
    .library_prefix = "libjvm",
    .state_size = sizeof(state),
    .forget = forget,
    .step = take_step,
};

const usp_runtime_kind usp_runtime_hotspot = {
    .recognise = recognise,
    .details_size = sizeof(usp_jvm_build),
    .open = open_hotspot,
    .language = &java,
};
