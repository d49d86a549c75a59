/* One thread's frames as text for people, with recursion folded. */
#include "output/stacks.h"

#include "base/text.h"
#include "output/styled_text.h"
#include "snapshot/likeness.h"

#include <inttypes.h>

enum {
    NOTE_SIZE = 96,
    MOST_ADDRESS_DIGITS = 16,
    /* Of a stack that is far longer even when folded, only this many frames at each end are shown,
     * unless the user has set a limit. */
    FRAMES_AT_EACH_END = 128,
    MOST_FRAMES_SHOWN = 3 * FRAMES_AT_EACH_END,
};

typedef struct writer {
    usp_styled_stream to;
    const usp_stacks *stacks;
    int address_digits;
} writer;

static void put_source(const writer *w, const usp_symbol *symbol) {
    usp_write_styled(&w->to, " at ", USP_TEXT_PLAIN, symbol->file);
    if (symbol->file && symbol->line)
        fprintf(w->to.out, ":%" PRIu32, symbol->line);
}

static void put_place(const writer *w, const char *before, const usp_module *module,
                      uint64_t offset) {
    usp_write_styled(&w->to, before, USP_TEXT_PLAIN, usp_module_name(module));
    fprintf(w->to.out, "+0x%" PRIx64, offset);
}

static void put_former_module(const writer *w, uint64_t pc) {
    size_t position = 0;
    const usp_loaded_module *former =
        usp_snapshot_next_unloaded(w->stacks->snapshot, pc, &position);
    if (former)
        put_place(w, "unloaded ", former->module, pc - former->address);
    else
        fputs("in no module", w->to.out);
}

/* A call that has no address of its own shows `kind` in that column. */
static void put_call(const writer *w, size_t index, const char *kind, const usp_symbol *symbol) {
    fprintf(w->to.out, "%4zu  %*s", index, w->address_digits + 2, kind);
    usp_write_styled(&w->to, "  ", USP_TEXT_STRONG, symbol->function ? symbol->function : "?");
    put_source(w, symbol);
    putc('\n', w->to.out);
}

/* Prints the item at an index of a sequence. */
typedef void item_printer(const writer *w, const void *context, size_t index);

typedef struct listing {
    usp_sequence sequence;
    const char *noun; /* of one item */
    item_printer *put_item;
    const void *context;
} listing;

static void put_repetition(const writer *w, const char *noun, usp_repetition repetition) {
    char rounds[USP_GROUPED_NUMBER_SIZE];
    char note[NOTE_SIZE];
    usp_format_grouped(repetition.rounds - 1, rounds);
    if (repetition.period == 1)
        usp_format(note, sizeof note, "[the %s above repeats %s more times]", noun, rounds);
    else
        usp_format(note, sizeof note, "[the %zu %ss above repeat %s more times]", repetition.period,
                   noun, rounds);
    usp_write_styled(&w->to, "      ", USP_TEXT_FAINT, note);
    putc('\n', w->to.out);
}

/* Prints the items from `start` to `end`, and each repetition once. A round may hold a shorter
 * repetition. A round is at most a third of the range that it is in, and at most USP_LONGEST_PERIOD
 * items, which bounds the recursion. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_folded(const writer *w, const listing *list, size_t start, size_t end) {
    while (start < end) {
        usp_repetition repetition = usp_repetition_at(&list->sequence, start, end);
        if (repetition.rounds == 1) {
            list->put_item(w, list->context, start);
        } else {
            put_folded(w, list, start, start + repetition.period);
            put_repetition(w, list->noun, repetition);
        }
        start += repetition.period * repetition.rounds;
    }
}

typedef struct calls_of_frame {
    const usp_interpreted_calls *calls;
    size_t frame_index;
} calls_of_frame;

static void put_interpreted_call(const writer *w, const void *context, size_t index) {
    const calls_of_frame *of = context;
    put_call(w, of->frame_index, of->calls->language, &of->calls->symbols[index]);
}

static void put_interpreted_calls(const writer *w, const usp_interpreted_calls *calls,
                                  size_t frame_index) {
    if (!calls)
        return;
    calls_of_frame context = {calls, frame_index};
    listing list = {usp_sequence_of_calls(calls), "call", put_interpreted_call, &context};
    put_folded(w, &list, 0, calls->count);
    if (calls->has_gap) {
        usp_write_styled(&w->to, "      [incomplete: ", USP_TEXT_DOUBTFUL,
                         usp_stack_end_name(USP_END_LANGUAGE_FRAME));
        fputs("]\n", w->to.out);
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
    bool has_only_offset = place->loaded && place->loaded->placing == USP_PLACED_BY_OFFSETS;
    fprintf(w->to.out, "%4zu  0x%0*" PRIx64 "  ", index, w->address_digits,
            has_only_offset ? pc - place->load_address : pc);
    if (symbol && symbol->function) {
        usp_write_styled(&w->to, "", USP_TEXT_STRONG, symbol->function);
        put_source(w, symbol);
        const char *maker = place->language;
        if (!maker && named->frame.method != USP_METHOD_LISTED)
            maker = "generated code";
        usp_write_styled(&w->to, " in ", USP_TEXT_FAINT,
                         place->loaded ? usp_module_name(place->loaded->module) : maker);
    } else if (!place->loaded && named->interpreted && named->interpreted->count) {
        fputs("the interpreter", w->to.out);
    } else if (!place->loaded && symbol) {
        putc('?', w->to.out);
        put_source(w, symbol);
    } else if (!place->loaded) {
        put_former_module(w, pc);
    } else if (place->loaded->placing == USP_PLACED_NOWHERE) {
        usp_write_styled(&w->to, "? in ", USP_TEXT_FAINT, usp_module_name(place->loaded->module));
    } else {
        put_place(w, "", place->loaded->module, pc - place->load_address);
        if (symbol)
            put_source(w, symbol);
    }
    if (symbol && (symbol->flags & USP_SYMBOL_AMBIGUOUS))
        usp_write_styled(&w->to, "  ", USP_TEXT_FAINT, "(or a function with the same code)");
    if (named->frame.method == USP_METHOD_FRAME_POINTER)
        usp_write_styled(&w->to, "  ", USP_TEXT_FAINT, "(by frame pointer)");
    if (named->frame.method == USP_METHOD_SCAN)
        usp_write_styled(&w->to, "  ", USP_TEXT_DOUBTFUL, "(a guess, by scanning)");
    else if (named->doubt == USP_DOUBT_NO_CODE)
        usp_write_styled(&w->to, "  ", USP_TEXT_DOUBTFUL, "(not known to be code)");
    else if (named->doubt == USP_DOUBT_GUESS)
        usp_write_styled(&w->to, "  ", USP_TEXT_DOUBTFUL, "(follows from a guess)");
    else if (named->frame.flags & USP_FRAME_ASSUMED)
        usp_write_styled(&w->to, "  ", USP_TEXT_FAINT, "(rests on an assumption)");
    putc('\n', w->to.out);
}

static void put_explanation(const writer *w, const usp_named_stack *stack, size_t index) {
    const usp_explanation *explanation = &stack->explanations[index];
    bool is_root = index + 1 == stack->frame_count && stack->end == USP_END_ROOT;
    const char *success = is_root ? "shows that the stack starts here" : "found the caller";
    for (size_t i = 0; i < explanation->count; i++) {
        const usp_step_attempt *attempt = &explanation->attempts[i];
        usp_write_styled(&w->to, "        ", USP_TEXT_FAINT, usp_method_name(attempt->method));
        usp_write_styled(&w->to, ", ", USP_TEXT_FAINT, attempt->source);
        usp_write_styled(&w->to, attempt->refusal ? ": refused: " : ": ", USP_TEXT_FAINT,
                         attempt->refusal ? attempt->refusal : success);
        putc('\n', w->to.out);
    }
}

static void put_explained_frame(const writer *w, const void *context, size_t index) {
    const usp_named_stack *stack = context;
    put_frame(w, &stack->frames[index], index);
    if (stack->explanations)
        put_explanation(w, stack, index);
}

/* Passes over frames until `*shown` of them would have been shown, or the stack ends. Returns the
 * index that it has reached, and leaves in `*shown` how many it has seen. */
static size_t pass_shown_frames(const usp_named_stack *stack, size_t *shown) {
    usp_sequence frames = usp_sequence_of_frames(stack);
    size_t wanted = *shown;
    size_t index = 0;
    for (*shown = 0; *shown < wanted && index < stack->frame_count;) {
        usp_repetition repetition = usp_repetition_at(&frames, index, stack->frame_count);
        *shown += repetition.period;
        index += repetition.period * repetition.rounds;
    }
    return index;
}

static usp_frame_gap default_gap(const usp_named_stack *stack) {
    size_t total = SIZE_MAX;
    pass_shown_frames(stack, &total);
    if (total <= MOST_FRAMES_SHOWN)
        return (usp_frame_gap){stack->frame_count, 0};
    size_t before_gap = FRAMES_AT_EACH_END;
    size_t before_last_part = total - FRAMES_AT_EACH_END;
    size_t first = pass_shown_frames(stack, &before_gap);
    return (usp_frame_gap){first, pass_shown_frames(stack, &before_last_part) - first};
}

void usp_write_stack_text(FILE *out, const usp_stacks *stacks, const usp_named_stack *stack,
                          bool is_coloured) {
    usp_cpu cpu = stacks->snapshot->system.cpu;
    writer w = {{out, is_coloured}, stacks, cpu ? 2 * usp_cpu_word_size(cpu) : MOST_ADDRESS_DIGITS};
    listing list = {usp_sequence_of_frames(stack), "frame", put_explained_frame, stack};
    usp_frame_gap gap =
        stacks->max_frames ? usp_named_stack_gap(stack, stacks->max_frames) : default_gap(stack);
    put_folded(&w, &list, 0, gap.first);
    if (gap.count) {
        char count[USP_GROUPED_NUMBER_SIZE];
        fprintf(out, "      [%s %s left out%s]\n", usp_format_grouped(gap.count, count),
                gap.count == 1 ? "frame is" : "frames are",
                stacks->max_frames ? "" : "; --max-frames shows more");
    }
    put_folded(&w, &list, gap.first + gap.count, stack->frame_count);
    if (stack->frame_count == 0 || (stack->end != USP_END_ROOT && stack->end != USP_END_OF_LIST)) {
        usp_write_styled(&w.to, stack->frame_count ? "      [incomplete: " : "      [not walked: ",
                         USP_TEXT_DOUBTFUL, usp_named_stack_end_text(stack));
        fputs("]\n", out);
    }
    put_interpreted_calls(&w, stack->outer_calls, stack->frame_count);
}
