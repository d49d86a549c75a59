/* Stacks as text for people. */
#include "output/stacks.h"

#include "base/text.h"
#include "output/text.h"

#include <inttypes.h>

enum {
    MESSAGE_SIZE = 2048,
    /* Of a longer stack, only this many frames at each end are shown. */
    FRAMES_AT_EACH_END = 128,
};

typedef enum style { PLAIN, STRONG, FAINT, ALARMING, DOUBTFUL } style;

typedef struct writer {
    FILE *out;
    const usp_stacks *stacks;
    int address_digits;
    bool is_coloured;
} writer;

static void set_style(const writer *w, style wanted) {
    static const char *const codes[] = {
        [PLAIN] = "0", [STRONG] = "1", [FAINT] = "2", [ALARMING] = "1;31", [DOUBTFUL] = "33"};
    if (w->is_coloured)
        fprintf(w->out, "\033[%sm", codes[wanted]);
}

/* Writes nothing if there is no text. */
static void put(const writer *w, const char *before, style wanted, const char *text) {
    if (!text || !text[0])
        return;
    fputs(before, w->out);
    set_style(w, wanted);
    usp_write_plain(w->out, text, "");
    set_style(w, PLAIN);
}

static void put_heading(const writer *w) {
    const usp_snapshot *snapshot = w->stacks->snapshot;
    put(w, "", STRONG, snapshot->name);
    put(w, ": ", PLAIN, snapshot->system.os_name ? snapshot->system.os_name : "unknown system");
    put(w, " ", PLAIN, snapshot->system.os_version);
    put(w, ", ", PLAIN, usp_cpu_name(snapshot->system.cpu));
    if (snapshot->pid && snapshot->file)
        fprintf(w->out, ", process %" PRIu64, snapshot->pid);
    if (snapshot->crash.reason) {
        put(w, "\nCrash: ", ALARMING, snapshot->crash.reason);
        fprintf(w->out, " at 0x%" PRIx64, snapshot->crash.address);
    }
    put(w, "\nAssertion: ", PLAIN, snapshot->assertion);
    putc('\n', w->out);
}

static void put_source(const writer *w, const usp_symbol *symbol) {
    put(w, " at ", PLAIN, symbol->file);
    if (symbol->file && symbol->line)
        fprintf(w->out, ":%" PRIu32, symbol->line);
}

static void put_place(const writer *w, const char *before, const usp_module *module,
                      uint64_t offset) {
    put(w, before, PLAIN, usp_module_name(module));
    fprintf(w->out, "+0x%" PRIx64, offset);
}

static void put_former_module(const writer *w, uint64_t pc) {
    size_t position = 0;
    const usp_loaded_module *former =
        usp_snapshot_next_unloaded(w->stacks->snapshot, pc, &position);
    if (former)
        put_place(w, "unloaded ", former->module, pc - former->address);
    else
        fputs("in no module", w->out);
}

/* A call that has no address of its own shows `kind` in that column. */
static void put_call(const writer *w, size_t index, const char *kind, const usp_symbol *symbol) {
    fprintf(w->out, "%4zu  %*s", index, w->address_digits + 2, kind);
    put(w, "  ", STRONG, symbol->function ? symbol->function : "?");
    put_source(w, symbol);
    putc('\n', w->out);
}

static void put_interpreted_calls(const writer *w, const usp_interpreted_calls *calls,
                                  size_t index) {
    for (size_t i = 0; calls && i < calls->count; i++)
        put_call(w, index, calls->language, &calls->symbols[i]);
    if (calls && calls->has_gap) {
        put(w, "      [incomplete: ", DOUBTFUL, usp_stack_end_name(USP_END_LANGUAGE_FRAME));
        fputs("]\n", w->out);
    }
}

static void put_frame(const writer *w, const usp_named_frame *named, size_t index) {
    const usp_named_place *place = named->place;
    uint64_t pc = named->frame.pc;
    put_interpreted_calls(w, named->interpreted, index);
    for (size_t i = 0; i + 1 < place->symbol_count; i++)
        put_call(w, index, "inlined", &place->symbols[i]);

    const usp_symbol *symbol =
        place->symbol_count ? &place->symbols[place->symbol_count - 1] : NULL;
    fprintf(w->out, "%4zu  0x%0*" PRIx64 "  ", index, w->address_digits, pc);
    if (symbol && symbol->function) {
        put(w, "", STRONG, symbol->function);
        put_source(w, symbol);
        const char *maker = place->language ? place->language : "generated code";
        put(w, " in ", FAINT, place->loaded ? usp_module_name(place->loaded->module) : maker);
    } else if (!place->loaded && named->interpreted && named->interpreted->count) {
        fputs("the interpreter", w->out);
    } else if (!place->loaded) {
        put_former_module(w, pc);
    } else {
        put_place(w, "", place->loaded->module, pc - place->load_address);
        if (symbol)
            put_source(w, symbol);
    }
    if (symbol && (symbol->flags & USP_SYMBOL_AMBIGUOUS))
        put(w, "  ", FAINT, "(or a function with the same code)");
    if (named->frame.method == USP_METHOD_FRAME_POINTER)
        put(w, "  ", FAINT, "(by frame pointer)");
    if (named->frame.method == USP_METHOD_SCAN)
        put(w, "  ", DOUBTFUL, "(a guess, by scanning)");
    else if (named->doubt == USP_DOUBT_NO_CODE)
        put(w, "  ", DOUBTFUL, "(not known to be code)");
    else if (named->doubt == USP_DOUBT_GUESS)
        put(w, "  ", DOUBTFUL, "(follows from a guess)");
    else if (named->frame.flags & USP_FRAME_ASSUMED)
        put(w, "  ", FAINT, "(rests on an assumption)");
    putc('\n', w->out);
}

static void put_explanation(const writer *w, const usp_named_stack *stack, size_t index) {
    const usp_explanation *explanation = &stack->explanations[index];
    bool is_root = index + 1 == stack->frame_count && stack->end == USP_END_ROOT;
    const char *success = is_root ? "shows that the stack starts here" : "found the caller";
    for (size_t i = 0; i < explanation->count; i++) {
        const usp_step_attempt *attempt = &explanation->attempts[i];
        put(w, "        ", FAINT, usp_method_name(attempt->method));
        put(w, ", ", FAINT, attempt->source);
        put(w, attempt->refusal ? ": refused: " : ": ", FAINT,
            attempt->refusal ? attempt->refusal : success);
        putc('\n', w->out);
    }
}

static void put_stack(const writer *w, const usp_named_stack *stack, bool has_crashed) {
    fprintf(w->out, "\nThread %" PRIu64, stack->thread->view.id);
    put(w, " ", STRONG, stack->thread->view.name);
    put(w, " ", ALARMING, has_crashed ? "(crashed)" : NULL);
    putc('\n', w->out);
    for (size_t i = 0; i < stack->frame_count; i++) {
        size_t last_part = stack->frame_count - FRAMES_AT_EACH_END;
        if (i == FRAMES_AT_EACH_END && last_part > i + FRAMES_AT_EACH_END) {
            char count[USP_GROUPED_NUMBER_SIZE];
            fprintf(w->out, "      [%s frames are left out; --json has them]\n",
                    usp_format_grouped(last_part - i, count));
            i = last_part;
        }
        put_frame(w, &stack->frames[i], i);
        if (stack->explanations)
            put_explanation(w, stack, i);
    }
    if (stack->frame_count == 0 || stack->end != USP_END_ROOT) {
        put(w, stack->frame_count ? "      [incomplete: " : "      [not walked: ", DOUBTFUL,
            usp_named_stack_end_text(stack));
        fputs("]\n", w->out);
    }
    put_interpreted_calls(w, stack->outer_calls, stack->frame_count);
}

/* NULL if all is well. */
static const char *describe_lack(const usp_module_report *report) {
    if (report->has_debug_file)
        return NULL;
    if (!report->has_binary)
        return "no binary or symbols were found";
    return report->has_names ? "no debug information; names are from its symbol table"
                             : "no debug information";
}

static void put_module(const writer *w, const usp_loaded_module *loaded,
                       const usp_module_report *report) {
    const usp_identity *identity = usp_module_report_identity(loaded, report);
    char id[USP_IDENTITY_TEXT_SIZE];
    char message[MESSAGE_SIZE];
    put(w, "  ", STRONG, usp_module_name(loaded->module));
    put(w, " ", FAINT, usp_identity_describe(identity, identity, id));
    put(w, "\n      ", PLAIN,
        report->problem && !report->has_binary ? NULL : describe_lack(report));
    for (size_t i = 0; i < report->problems.count; i++)
        put(w, "\n      ", DOUBTFUL,
            usp_error_format(report->problems.items[i].error, message, sizeof message));
    if (report->is_unverified)
        put(w, "\n      ", DOUBTFUL, "unverified: its file was chosen by name alone");
    putc('\n', w->out);
}

static void put_modules(const writer *w) {
    const usp_snapshot *snapshot = w->stacks->snapshot;
    const char *heading = "\nModules with missing, mismatched or unverified symbols:\n";
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const usp_module_report *report = &w->stacks->modules[i];
        const usp_loaded_module *loaded = &snapshot->modules.items[i];
        bool is_vdso = report->has_binary && !usp_module_search(loaded->module, USP_ROLE_CODE);
        if (!report->is_used || is_vdso ||
            !(describe_lack(report) || report->problems.count || report->is_unverified))
            continue;
        fputs(heading, w->out);
        heading = "";
        put_module(w, loaded, report);
    }
}

void usp_write_stacks_text(FILE *out, const usp_stacks *stacks, bool is_coloured) {
    const usp_snapshot *snapshot = stacks->snapshot;
    writer w = {out, stacks, 2 * usp_cpu_word_size(snapshot->system.cpu), is_coloured};
    put_heading(&w);
    if (snapshot->crash.thread)
        put_stack(&w, &stacks->stacks[snapshot->crashed_thread], true);
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (i != snapshot->crashed_thread)
            put_stack(&w, &stacks->stacks[i], false);
    put_modules(&w);
}
