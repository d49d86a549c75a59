#include "output/backtrace.h"

#include "machine/arch.h"
#include "module/context.h"
#include "module/module.h"
#include "output/backtrace_languages.h"
#include "output/text.h"
#include "runtime/table.h"
#include "source/process/live.h"
#include "source/process/mapper.h"
#include "source/process/maps.h"
#include "stack/end.h"
#include "stack/namer.h"
#include "stack/problems.h"

#include <inttypes.h>

enum {
    SOURCE_LINE_SIZE = 161,
    MESSAGE_SIZE = 2048,
    HINT_SIZE = 40,
    /* Of a language's calls, only this many at each end are shown. */
    CALLS_AT_EACH_END = 64,
};

typedef struct writer {
    FILE *out;
    usp_backtrace_head head;
    usp_context *context;
    usp_namer namer;
    usp_jit *jit;    /* NULL until a frame is in no module */
    usp_arena calls; /* of the current frame */
    usp_placed_frame placed;
    size_t next_index;
    uint64_t previous_pc;
    usp_backtrace_languages languages;
    size_t next_meaning;
} writer;

static void put(const writer *w, const char *before, const char *text) {
    if (!text || !text[0])
        return;
    fputs(before, w->out);
    usp_write_plain(w->out, text, "");
}

static int address_digits(const writer *w) {
    return 2 * usp_arch_of(w->head.cpu)->word_size;
}

/* Without its indentation, and cut to fit. */
static void find_source_line(usp_bytes source, uint32_t number, usp_safe_text *text) {
    usp_bytes line = {0};
    for (uint32_t i = 0; i < number; i++)
        if (!usp_take_line(&source, &line))
            return;
    while (line.size && (line.data[0] == ' ' || line.data[0] == '\t'))
        line = usp_bytes_clip(line, 1, UINT64_MAX);
    usp_safe_add_bytes(text, line);
    for (char *tab; (tab = strchr(text->data, '\t'));)
        *tab = ' ';
}

static void put_source_line(const writer *w, const usp_symbol *symbol, bool is_repeated) {
    usp_mapped_file *file = NULL;
    if (!symbol->file || !symbol->line || is_repeated ||
        usp_mapped_file_open(&w->context->files, symbol->file, &file, NULL) != USP_OK)
        return;
    char line[SOURCE_LINE_SIZE] = "";
    find_source_line(file->bytes, symbol->line, &USP_SAFE_TEXT_IN(line));
    usp_mapped_file_release(file);
    if (!line[0])
        return;
    fprintf(w->out, "%*" PRIu32, address_digits(w) + 15, symbol->line);
    put(w, " | ", line);
    putc('\n', w->out);
}

static void put_location(const writer *w, const usp_symbol *symbol) {
    put(w, " at ", symbol->file);
    if (symbol->file && symbol->line)
        fprintf(w->out, ":%" PRIu32, symbol->line);
}

/* A call that has no address of its own shows `kind` in that column. */
static void put_call(const writer *w, size_t index, const char *kind, const usp_symbol *symbol) {
    fprintf(w->out, "%4zu  %*s", index, address_digits(w) + 2, kind);
    put(w, "  ", symbol->function ? symbol->function : "?");
    put_location(w, symbol);
    putc('\n', w->out);
}

static void put_inlined_call(const writer *w, const usp_symbol *symbol) {
    put_call(w, w->placed.index, "inlined", symbol);
    put_source_line(w, symbol, w->placed.frame.pc == w->previous_pc);
}

/* `position` counts all of the thread's calls, from the innermost. */
static void put_language_call(const writer *w, size_t index, size_t position) {
    const uint32_t *numbers = w->languages.mixer.numbers.items;
    size_t count = w->languages.mixer.numbers.count;
    usp_language_call_text call = usp_languages_describe(w->languages.languages, numbers[position]);
    usp_symbol symbol = {.function = call.function, .file = call.file, .line = call.line};
    if (position < CALLS_AT_EACH_END || count - position <= CALLS_AT_EACH_END) {
        put_call(w, index, call.language->name, &symbol);
        put_source_line(w, &symbol, position > 0 && numbers[position - 1] == numbers[position]);
    } else if (position == CALLS_AT_EACH_END) {
        fprintf(w->out, "      [%zu calls in %s are left out]\n",
                count - CALLS_AT_EACH_END - position, call.language->name);
    }
}

/* Writes the calls of the frames before index `end` that are not yet written. */
static void put_language_calls(writer *w, size_t end) {
    const usp_mixer *mixer = &w->languages.mixer;
    for (; w->next_meaning < usp_min(end, mixer->meanings.count); w->next_meaning++) {
        const usp_frame_meaning *meaning = &mixer->meanings.items[w->next_meaning];
        for (size_t i = 0; i < meaning->count; i++)
            put_language_call(w, w->next_meaning, meaning->first + i);
        if (meaning->has_gap)
            fprintf(w->out, "      [incomplete: %s]\n", usp_stack_end_name(USP_END_LANGUAGE_FRAME));
    }
}

static void put_frame(const writer *w, const usp_module *module, const usp_symbol *symbol) {
    const usp_placed_frame *placed = &w->placed;
    fprintf(w->out, "%4zu  0x%0*" PRIx64 "  ", placed->index, address_digits(w), placed->frame.pc);
    if (symbol->function) {
        put(w, "", symbol->function);
        put_location(w, symbol);
        put(w, " in ", module ? usp_module_name(module) : "generated code");
    } else if (!module) {
        fputs("in no module", w->out);
    } else {
        put(w, "", usp_module_name(module));
        fprintf(w->out, "+0x%" PRIx64, placed->frame.pc - placed->load_address);
        put_location(w, symbol);
    }
    if (placed->frame.method == USP_METHOD_FRAME_POINTER)
        fputs("  (by frame pointer)", w->out);
    putc('\n', w->out);
    put_source_line(w, symbol, w->placed.frame.pc == w->previous_pc);
}

/* Linux marks the path of a file that has been removed or replaced. The process still has that file
 * open. With a build ID it is also safe to look for the file elsewhere, or to try the program's. */
static usp_status declare_module(writer *w, usp_module **module, usp_error *err) {
    static const char mark[] = " (deleted)";
    char handle[USP_PATH_SIZE];
    char program[HINT_SIZE];
    const char *hints[2];
    char *path = w->placed.path;
    usp_module_spec spec = {.path = path[0] ? path : "?",
                            .cpu = w->head.cpu,
                            .identity = w->placed.identity,
                            .hints = hints};
    if (!usp_ends_with(path, mark))
        return usp_module_declare(w->context, &spec, module, err);
    uint32_t reader = usp_live_find_reader((uint32_t)w->head.pid);
    if (usp_find_mapped_file(w->context->allocator, reader, w->placed.load_address, handle))
        hints[spec.hint_count++] = handle;
    if (spec.identity.build_id_size) {
        path[strlen(path) - strlen(mark)] = '\0';
        usp_format(program, sizeof program, "/proc/%u/exe", reader);
        hints[spec.hint_count++] = program;
    }
    return usp_module_declare(w->context, &spec, module, err);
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

/* The process waits while its backtrace is written. If it is gone, its generated code has no names.
 */
static usp_status open_jit(writer *w, usp_error *err) {
    const usp_allocator *allocator = w->context->allocator;
    usp_jit_options options = {
        .pid = (uint32_t)w->head.pid, .is_live = true, .has_monotonic_times = true};
    w->jit = usp_jit_create(w->context, &options);
    usp_buffer maps = {0};
    bool has_memory = w->jit != NULL;
    if (has_memory && usp_live_read_file(allocator, usp_live_find_reader(options.pid), "maps",
                                         &maps, NULL) == USP_OK)
        has_memory = usp_jit_note_code(w->jit) && note_jit_dumps(w->jit, usp_buffer_bytes(&maps)) &&
                     usp_jit_read(w->jit);
    usp_vector_deinit(allocator, &maps);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

static usp_status name_generated_frame(writer *w, usp_naming *naming, usp_error *err) {
    if (!w->jit)
        USP_TRY(open_jit(w, err));
    usp_entry entry = {.owner.jit = w->jit,
                       .place = usp_frame_lookup_address(&w->placed.frame),
                       .kind = USP_OWNER_JIT};
    usp_entry_find_jit_function(&entry, USP_LATEST_TIME);
    return usp_namer_name(&w->namer, &entry, naming, err);
}

static usp_status name_frame(writer *w, usp_naming *naming, usp_error *err) {
    const usp_placed_frame *placed = &w->placed;
    if (!placed->load_address)
        return name_generated_frame(w, naming, err);
    usp_entry entry = {.place = usp_frame_lookup_address(&placed->frame) - placed->load_address,
                       .kind = USP_OWNER_MODULE};
    USP_TRY(declare_module(w, &entry.owner.module, err));
    usp_status status = usp_namer_name(&w->namer, &entry, naming, err);
    usp_module_release(entry.owner.module);
    return status;
}

static usp_status write_frame(writer *w, usp_error *err) {
    const usp_placed_frame *placed = &w->placed;
    usp_naming naming;
    USP_TRY(name_frame(w, &naming, err));
    usp_arena_clear(&w->calls);
    const usp_symbol *calls = usp_namer_copy_calls(&w->namer, &naming, &w->calls);
    size_t count = naming.call_count;
    if (!calls)
        return usp_fail_memory(err);
    if (placed->index > w->next_index)
        fprintf(w->out, "      [%zu frames are left out]\n", placed->index - w->next_index);
    put_language_calls(w, placed->index + 1);
    for (size_t i = 0; i + 1 < count; i++)
        put_inlined_call(w, &calls[i]);
    put_frame(w, naming.module, count ? &calls[count - 1] : &(usp_symbol){0});
    w->next_index = placed->index + 1;
    w->previous_pc = placed->frame.pc;
    return USP_OK;
}

static void put_problem(const writer *w, const usp_error *problem) {
    char message[MESSAGE_SIZE];
    put(w, "      [", usp_error_format(problem, message, sizeof message));
    fputs("]\n", w->out);
}

static void put_problems(const writer *w, usp_module *module) {
    if (usp_module_path(module)[0] == '[') /* as in "[vdso]", which has no file to miss */
        return;
    usp_problems problems = usp_module_list_problems(module);
    for (size_t i = 0; i < problems.count; i++)
        put_problem(w, problems.items[i].error);
    char remark[USP_LANGUAGE_REMARK_SIZE];
    if (usp_explain_unread_language(module, USP_LANGUAGES_ARE_READ, remark))
        fprintf(w->out, "      [%s]\n", remark);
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

/* A whole stack that passes through no interpreter is written without looking into the process. */
static usp_status read_languages(writer *w, usp_bytes frames, usp_error *err) {
    bool is_needed = w->head.end != USP_END_ROOT;
    uint64_t examined = 0;
    for (usp_bytes rest = frames;
         !is_needed && usp_backtrace_record_take_frame(&rest, &w->placed);) {
        if (!w->placed.load_address || w->placed.load_address == examined)
            continue;
        usp_module *module = NULL;
        USP_TRY(declare_module(w, &module, err));
        is_needed = runs_placed_language(module);
        usp_module_release(module);
        examined = w->placed.load_address;
    }
    return !is_needed || usp_backtrace_languages_read(&w->languages, w->context, &w->head, frames)
               ? USP_OK
               : usp_fail_memory(err);
}

static usp_status write_frames(writer *w, usp_bytes record, usp_error *err) {
    USP_TRY(read_languages(w, record, err));
    while (record.size) {
        if (!usp_backtrace_record_take_frame(&record, &w->placed))
            return usp_fail(err, USP_E_MALFORMED, "a frame of the backtrace is malformed");
        USP_TRY(write_frame(w, err));
    }
    if (w->head.end != USP_END_ROOT)
        fprintf(w->out, "      [incomplete: %s]\n", usp_end_name(w->head.end));
    put_language_calls(w, SIZE_MAX);
    if (w->languages.is_refused)
        fputs(USP_BACKTRACE_REFUSAL, w->out);
    for (size_t i = 0; i < w->namer.modules.count; i++)
        put_problems(w, w->namer.modules.items[i].fresh);
    usp_error problem;
    for (size_t position = 0; w->jit && usp_jit_next_problem(w->jit, &position, &problem);)
        put_problem(w, &problem);
    return USP_OK;
}

usp_status usp_write_backtrace(FILE *out, usp_bytes record, const usp_allocator *allocator,
                               usp_error *err) {
    writer w = {.out = out, .calls.allocator = allocator};
    if (!usp_backtrace_record_take_head(&record, &w.head))
        return usp_fail(err, USP_E_MALFORMED,
                        "this is no backtrace from this version's crash handler");
    usp_context_options options = {.size = sizeof options, .allocator = allocator};
    USP_TRY(usp_context_create(&options, &w.context, err));
    usp_status status = usp_namer_init(&w.namer, w.context, 0, err);
    if (status == USP_OK)
        status = write_frames(&w, record, err);
    usp_namer_deinit(&w.namer);
    usp_backtrace_languages_deinit(&w.languages);
    usp_jit_release(w.jit);
    usp_arena_deinit(&w.calls);
    usp_context_destroy(w.context);
    return status;
}
