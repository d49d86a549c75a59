/* Snapshots of a WebAssembly guest that has trapped, from the text that its engine printed or from
 * a coredump. Both list their frames, so nothing is walked. */
#include "format/wasm/crash.h"
#include "base/text.h"
#include "format/wasm/code.h"
#include "module/binary_wasm.h"
#include "module/context.h"
#include "source/snapshot_loader.h"

enum {
    V8_FRAME_LIMIT = 10, /* unless Error.stackTraceLimit is raised */
    MAX_REASON_SIZE = 512,
};

typedef struct listed_frame {
    usp_wasm_frame frame;
    bool is_caller;
} listed_frame;

typedef struct loader {
    usp_snapshot *snapshot;
    bool is_coredump;
    USP_VECTOR(listed_frame) frames; /* of all threads, in turn */
    usp_saved_thread thread;         /* the one that is being read */
} loader;

static bool contains(usp_bytes text, const char *part) {
    for (size_t at = 0; at < text.size; at++)
        if (usp_bytes_start_with(usp_bytes_clip(text, at, UINT64_MAX), part, strlen(part)))
            return true;
    return false;
}

static bool has_frame_line(usp_bytes text) {
    usp_wasm_frame frame;
    for (usp_bytes line; usp_take_line(&text, &line);)
        if (usp_wasm_parse_frame(line, &frame))
            return true;
    return false;
}

static void add_frame(loader *l, usp_wasm_frame frame) {
    listed_frame listed = {frame, .is_caller = l->thread.listed_count > 0};
    if (usp_vector_push(l->snapshot->allocator, &l->frames, listed))
        l->thread.listed_count++;
    else
        l->snapshot->is_out_of_memory = true;
}

static void finish_thread(loader *l, usp_end end) {
    l->thread.view.id = l->snapshot->threads.count;
    l->thread.absence = "it has no frames";
    l->thread.listed_end = end;
    usp_snapshot_add_thread(l->snapshot, &l->thread);
    l->thread = (usp_saved_thread){0};
}

/* Each run of frames, some of which may be the host's, is a stack under the line before it. */
static void read_text(loader *l, usp_bytes text) {
    usp_snapshot *snapshot = l->snapshot;
    usp_bytes heading = {0};
    size_t run = 0;
    bool may_be_cut = false;
    for (bool has_line = true; has_line;) {
        usp_bytes line = {0};
        usp_wasm_frame frame;
        has_line = usp_take_line(&text, &line);
        usp_bytes rest = line;
        usp_bytes first = has_line ? usp_take_word(&rest) : line;
        bool is_frame = usp_wasm_parse_frame(line, &frame);
        if (is_frame)
            add_frame(l, frame);
        if (is_frame || usp_wasm_name_is(first, "at")) {
            may_be_cut = ++run == V8_FRAME_LIMIT && contains(line, "wasm-function[");
            continue;
        }
        if (l->thread.listed_count) {
            const char *reason = usp_snapshot_copy_text(snapshot, heading);
            if (snapshot->threads.count == 0)
                snapshot->crash.reason = reason[0] ? reason : "trap";
            else
                l->thread.view.name = reason;
            finish_thread(l, may_be_cut ? USP_END_DEPTH_LIMIT : USP_END_ROOT);
        }
        run = 0;
        if (first.size)
            heading = usp_bytes_clip(line, (uint64_t)(first.data - line.data), MAX_REASON_SIZE);
    }
}

/* Only the instance that trapped is named. */
static void read_core_stack(loader *l, const usp_wasm *core, const usp_wasm_section *section) {
    usp_wasm_core_stack stack = usp_wasm_core_stack_open(core, section);
    l->thread.view.name = usp_snapshot_copy_text(l->snapshot, stack.name);
    usp_wasm_frame frame;
    uint32_t first_instance = 0;
    for (uint32_t instance = 0; usp_wasm_core_stack_next(&stack, &frame, &instance);) {
        if (l->thread.listed_count == 0)
            first_instance = instance;
        add_frame(l, instance == first_instance ? frame : (usp_wasm_frame){USP_WASM_NONE, 0});
    }
    usp_error damage;
    if (usp_cursor_check(&stack.frames, &damage) != USP_OK)
        usp_snapshot_warn_of(l->snapshot, &damage);
    finish_thread(l, stack.frames.failure ? USP_END_STACK_EXHAUSTED : USP_END_ROOT);
}

static usp_status read_coredump(loader *l, usp_bytes bytes, usp_error *err) {
    usp_wasm core;
    usp_status status = usp_wasm_init(&core, l->snapshot->allocator, bytes, err);
    for (size_t i = 0; status == USP_OK && i < core.sections.count; i++)
        if (usp_wasm_name_is(core.sections.items[i].name, "corestack"))
            read_core_stack(l, &core, &core.sections.items[i]);
    if (core.damage.status != USP_OK)
        usp_snapshot_warn_of(l->snapshot, &core.damage);
    usp_wasm_deinit(&core);
    l->snapshot->crash.reason = "trap";
    if (status == USP_OK && l->frames.count == 0)
        return usp_fail(
            err, USP_E_UNSUPPORTED,
            "is WebAssembly, but no coredump with frames; a module goes after --symbols");
    return status;
}

/* The frame's offset in the module's file, or 0 if it cannot be there. An engine that does not
 * know the instruction gives the function's start, or all ones. */
static uint64_t place(const loader *l, const usp_wasm *wasm, listed_frame listed) {
    if (listed.frame.function >= wasm->functions.count ||
        listed.frame.function < wasm->imported_functions)
        return 0;
    const usp_wasm_function *function = &wasm->functions.items[listed.frame.function];
    uint64_t start = wasm->code_offset + function->address;
    uint64_t into = listed.frame.offset - (l->is_coredump ? 0 : start);
    if (into == 0 || listed.frame.offset == UINT32_MAX)
        return start;
    if (into >= function->body.size)
        return 0;
    return l->is_coredump || !listed.is_caller || usp_wasm_is_call(function->body.data[into])
               ? start + into
               : 0;
}

static size_t count_fitting(const loader *l, const usp_wasm *wasm) {
    size_t count = 0;
    for (size_t i = 0; i < l->frames.count; i++)
        count += place(l, wasm, l->frames.items[i]) != 0;
    return count;
}

/* Neither input identifies its module, so this takes the named file whose code fits best. */
static usp_status choose_path(const loader *l, const char *const *paths, size_t path_count,
                              const char **best, usp_error *err) {
    size_t most = l->frames.count / 2;
    const char *refused = NULL;
    for (size_t i = 0; i < path_count; i++) {
        usp_binary *binary = NULL;
        if (usp_binary_open(&l->snapshot->context->files, paths[i], NULL, &binary, NULL) ==
            USP_E_MEMORY)
            return usp_fail_memory(err);
        const usp_wasm *wasm = usp_binary_wasm(binary);
        size_t count = wasm ? count_fitting(l, wasm) : 0;
        if (count > most) {
            most = count;
            *best = paths[i];
        }
        refused = wasm ? paths[i] : refused;
        usp_binary_destroy(binary);
    }
    if (*best)
        return USP_OK;
    if (!refused)
        return usp_fail(err, USP_E_MISSING,
                        "name the module that trapped, as in --symbols app.wasm");
    usp_status status =
        usp_fail(err, USP_E_MISMATCH, "the frames do not fit its code, so it is of another build");
    usp_error_add_subject(err, "%s", refused);
    return status;
}

static usp_status place_frames(const loader *l, const char *path, usp_error *err) {
    usp_snapshot *snapshot = l->snapshot;
    usp_module *module = usp_snapshot_declare(snapshot, &(usp_module_spec){.path = path});
    const usp_wasm *wasm = module ? usp_module_wasm(module) : NULL;
    usp_listed_frame *listed = usp_snapshot_alloc(snapshot, l->frames.count * sizeof *listed);
    if (!wasm || !listed) {
        usp_module_release(module);
        return usp_fail_memory(err);
    }
    for (size_t i = 0; i < l->frames.count; i++)
        listed[i] = (usp_listed_frame){
            .frame = {.pc = place(l, wasm, l->frames.items[i]), .flags = USP_FRAME_EXACT}};
    if (count_fitting(l, wasm) < l->frames.count)
        usp_snapshot_warn(snapshot,
                          "some frames do not fit %s: they are of another module, or it is "
                          "of another build",
                          path);
    /* This may release the module, and `wasm` with it. */
    usp_snapshot_add_image(snapshot, (usp_loaded_module){wasm->code_offset, wasm->code.size, module,
                                                         .is_own_file = true});
    snapshot->has_crashed = true;
    snapshot->crashed_thread = 0;
    snapshot->crash.address = listed[0].frame.pc;
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        snapshot->threads.items[i].listed = listed;
        listed += snapshot->threads.items[i].listed_count;
    }
    return USP_OK;
}

static usp_status load(loader *l, const usp_snapshot_input *input, usp_error *err) {
    usp_snapshot *snapshot = l->snapshot;
    snapshot->system = (usp_system){.cpu = USP_CPU_WASM32, .os_name = "WebAssembly"};
    USP_TRY(usp_address_space_create(snapshot->context, USP_OS_UNKNOWN, &snapshot->space, err));
    if (l->is_coredump)
        USP_TRY(read_coredump(l, input->bytes, err));
    else
        read_text(l, input->bytes);
    if (snapshot->is_out_of_memory)
        return usp_fail_memory(err);
    const char *path = NULL;
    USP_TRY(choose_path(l, input->named_files, input->named_file_count, &path, err));
    return place_frames(l, path, err);
}

static usp_status load_either(usp_snapshot *snapshot, const usp_snapshot_input *input,
                              usp_error *err) {
    loader l = {.snapshot = snapshot, .is_coredump = usp_wasm_recognise(input->bytes)};
    usp_status status = load(&l, input, err);
    usp_vector_deinit(snapshot->allocator, &l.frames);
    return status;
}

const usp_snapshot_loader usp_snapshot_wasm_coredump = {usp_wasm_recognise, load_either};
const usp_snapshot_loader usp_snapshot_wasm_trap = {has_frame_line, load_either};
