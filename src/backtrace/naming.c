#include "backtrace/naming.h"

#include "backtrace/languages.h"
#include "module/context.h"
#include "module/module.h"
#include "runtime/table.h"
#include "source/process/live.h"
#include "source/process/mapper.h"
#include "source/process/maps.h"
#include "stack/namer.h"
#include "stack/problems.h"
#include "stack/trace.h"

enum { HINT_SIZE = 40 };

typedef struct builder {
    usp_trace *trace;
    usp_backtrace_head head;
    usp_context *context;
    usp_namer namer;
    usp_jit *jit;    /* NULL until a frame is in no module */
    usp_arena calls; /* of the current frame */
    usp_placed_frame placed;
    usp_backtrace_languages languages;
    size_t next_index, next_meaning;
} builder;

/* Adds the interpreted calls of the frames before index `end` that have not been added. */
static void add_language_calls(builder *b, size_t end) {
    const usp_mixer *mixer = &b->languages.mixer;
    for (; b->next_meaning < usp_min(end, mixer->meanings.count); b->next_meaning++) {
        const usp_frame_meaning *meaning = &mixer->meanings.items[b->next_meaning];
        for (size_t i = 0; i < meaning->count; i++) {
            usp_language_call_text call = usp_languages_describe(
                b->languages.languages, mixer->numbers.items[meaning->first + i]);
            usp_symbol symbol = {.function = call.function, .file = call.file, .line = call.line};
            usp_trace_add_interpreted(b->trace, b->next_meaning, call.language->name, &symbol);
        }
        if (meaning->has_gap)
            usp_trace_add_missing(b->trace, b->next_meaning, USP_TRACE_INTERPRETED);
    }
}

/* Linux marks the path of a file that has been removed or replaced. The process still has that file
 * open. With a build ID it is also safe to look for the file elsewhere, or to try the program's. */
static usp_status declare_module(builder *b, usp_module **module, usp_error *err) {
    static const char mark[] = " (deleted)";
    char handle[USP_PATH_SIZE];
    char program[HINT_SIZE];
    const char *hints[2];
    char *path = b->placed.path;
    usp_module_spec spec = {.path = path[0] ? path : "?",
                            .cpu = b->head.cpu,
                            .identity = b->placed.identity,
                            .hints = hints};
    if (!usp_ends_with(path, mark))
        return usp_module_declare(b->context, &spec, module, err);
    uint32_t reader = usp_live_find_reader((uint32_t)b->head.pid);
    if (usp_find_mapped_file(b->context->allocator, reader, b->placed.load_address, handle))
        hints[spec.hint_count++] = handle;
    if (spec.identity.build_id_size) {
        path[strlen(path) - strlen(mark)] = '\0';
        usp_format(program, sizeof program, "/proc/%u/exe", reader);
        hints[spec.hint_count++] = program;
    }
    return usp_module_declare(b->context, &spec, module, err);
}

static bool note_jit_dumps(usp_jit *jit, usp_bytes maps) {
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);) {
        char path[USP_PATH_SIZE];
        usp_mapping_path(mapping.path, path);
        if (usp_jit_is_dump_path(path) &&
            !usp_jit_note_dump(jit, path, mapping.origin.inode, mapping.start, mapping.size))
            return false;
    }
    return true;
}

/* The process waits while its backtrace is named. If it is gone, its generated code has no names.
 */
static usp_status open_jit(builder *b, usp_error *err) {
    const usp_allocator *allocator = b->context->allocator;
    usp_jit_options options = {
        .pid = (uint32_t)b->head.pid, .is_live = true, .has_monotonic_times = true};
    b->jit = usp_jit_create(b->context, &options);
    usp_buffer maps = {0};
    bool has_memory = b->jit != NULL;
    if (has_memory && usp_live_read_file(allocator, usp_live_find_reader(options.pid), "maps",
                                         &maps, NULL) == USP_OK)
        has_memory = usp_jit_note_code(b->jit) && note_jit_dumps(b->jit, usp_buffer_bytes(&maps)) &&
                     usp_jit_read(b->jit);
    usp_vector_deinit(allocator, &maps);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

static usp_status name_generated_frame(builder *b, usp_naming *naming, usp_error *err) {
    if (!b->jit)
        USP_TRY(open_jit(b, err));
    usp_entry entry = {.owner.jit = b->jit,
                       .place = usp_frame_lookup_address(&b->placed.frame),
                       .kind = USP_OWNER_JIT};
    usp_entry_find_jit_function(&entry, USP_LATEST_TIME);
    return usp_namer_name(&b->namer, &entry, naming, err);
}

static usp_status name_frame(builder *b, usp_naming *naming, usp_error *err) {
    const usp_placed_frame *placed = &b->placed;
    if (!placed->load_address)
        return name_generated_frame(b, naming, err);
    usp_entry entry = {.place = usp_frame_lookup_address(&placed->frame) - placed->load_address,
                       .kind = USP_OWNER_MODULE};
    USP_TRY(declare_module(b, &entry.owner.module, err));
    usp_status status = usp_namer_name(&b->namer, &entry, naming, err);
    usp_module_release(entry.owner.module);
    return status;
}

static usp_status add_frame(builder *b, usp_error *err) {
    const usp_placed_frame *placed = &b->placed;
    usp_naming naming;
    USP_TRY(name_frame(b, &naming, err));
    usp_arena_clear(&b->calls);
    const usp_symbol *calls = usp_namer_copy_calls(&b->namer, &naming, &b->calls);
    if (!calls)
        return usp_fail_memory(err);
    if (placed->index > b->next_index)
        usp_trace_add_missing(b->trace, b->next_index, 0);
    b->next_index = placed->index + 1;
    add_language_calls(b, placed->index + 1);
    usp_trace_frame shared = {
        .module_path = naming.module ? usp_module_path(naming.module) : NULL,
        .module_offset = naming.module ? placed->frame.pc - placed->load_address : USP_NO_OFFSET,
        .frame = &placed->frame,
        .frame_index = placed->index};
    usp_trace_add_frame(b->trace, shared, calls, naming.call_count);
    return USP_OK;
}

static void warn_of_module(usp_trace *trace, usp_module *module) {
    if (usp_module_path(module)[0] == '[') /* as in "[vdso]", which has no file to miss */
        return;
    usp_problems problems = usp_module_list_problems(module);
    usp_trace_warn_of_module(trace, module, &problems);
}

static bool runs_placed_language(usp_module *module) {
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++) {
        const usp_language *language = runtimes->items[i].kind->language;
        if (language && language->place_frames)
            return true;
    }
    return false;
}

/* A whole stack that passes through no interpreter is named without looking into the process. */
static usp_status read_languages(builder *b, usp_bytes frames, usp_error *err) {
    bool is_needed = b->head.end != USP_END_ROOT;
    uint64_t examined = 0;
    for (usp_bytes rest = frames;
         !is_needed && usp_backtrace_record_take_frame(&rest, &b->placed);) {
        if (!b->placed.load_address || b->placed.load_address == examined)
            continue;
        usp_module *module = NULL;
        USP_TRY(declare_module(b, &module, err));
        is_needed = runs_placed_language(module);
        usp_module_release(module);
        examined = b->placed.load_address;
    }
    return !is_needed || usp_backtrace_languages_read(&b->languages, b->context, &b->head, frames)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status add_frames(builder *b, usp_bytes record, usp_error *err) {
    USP_TRY(read_languages(b, record, err));
    usp_bytes stack_pointers = b->head.stack_pointers;
    while (record.size) {
        if (!usp_backtrace_record_take_frame(&record, &b->placed))
            return usp_fail(err, USP_E_MALFORMED, "a frame of the backtrace is malformed");
        uint64_t sp = 0;
        if (usp_parse_hex(usp_take_word(&stack_pointers), &sp))
            b->placed.frame.sp = sp;
        USP_TRY(add_frame(b, err));
    }
    add_language_calls(b, SIZE_MAX);
    if (b->languages.is_refused)
        usp_trace_warn(b->trace, USP_BACKTRACE_REFUSAL);
    for (size_t i = 0; i < b->namer.modules.count; i++)
        warn_of_module(b->trace, b->namer.modules.items[i].fresh);
    usp_error problem;
    for (size_t position = 0; b->jit && usp_jit_next_problem(b->jit, &position, &problem);)
        usp_trace_warn_of(b->trace, &problem);
    return USP_OK;
}

usp_status usp_name_backtrace(usp_context *context, usp_bytes record, usp_trace **trace,
                              usp_error *err) {
    *trace = NULL;
    builder b = {.context = context, .calls.allocator = context->allocator};
    if (!usp_backtrace_record_take_head(&record, &b.head))
        return usp_fail(err, USP_E_MALFORMED,
                        "this is no backtrace from this version's crash handler");
    *trace = b.trace = usp_trace_create(context->allocator, b.head.cpu, b.head.end);
    if (!b.trace)
        return usp_fail_memory(err);
    b.trace->is_own = true;
    usp_status status = usp_namer_init(&b.namer, context, 0, err);
    if (status == USP_OK)
        status = add_frames(&b, record, err);
    usp_namer_deinit(&b.namer);
    usp_backtrace_languages_deinit(&b.languages);
    usp_jit_release(b.jit);
    usp_arena_deinit(&b.calls);
    return usp_trace_finish(trace, status, err);
}

usp_status usp_name_backtrace_once(const usp_allocator *allocator, usp_bytes record,
                                   usp_trace **trace, usp_error *err) {
    usp_context *context = NULL;
    usp_context_options options = {.size = sizeof options, .allocator = allocator};
    USP_TRY(usp_context_create(&options, &context, err));
    usp_status status = usp_name_backtrace(context, record, trace, err);
    usp_context_destroy(context);
    return status;
}
