/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost WEIGHT".
 * The file can be tens of megabytes, and a line mostly starts as the one before it did. So each
 * name is cleaned once, and each line is made by editing the last. */
#include "output/block_writer.h"
#include "output/profile_formats.h"
#include "output/text.h"
#include "profile/namesakes.h"

/* Names are copied in steps of this size, which saves a choice by length that the CPU could not
 * predict. The writer's `names` and `line` both have that much room to spare. */
enum { COPY_STEP = 64 };

/* A cleaned name and its separator, in the writer's `names`. */
typedef struct span {
    uint32_t start, size;
} span;

/* One frame of the current line. */
typedef struct step {
    uint32_t node;
    size_t end; /* in the line, after its separator */
} step;

typedef struct writer {
    const usp_profile *profile;
    usp_block_writer out;
    usp_printer names;
    span *span_of_frame;
    USP_VECTOR(step) steps;
    USP_VECTOR(uint32_t) new_nodes; /* innermost first */
    USP_VECTOR(char) line;
} writer;

static bool clean_names(writer *w, span *span_of_text) {
    for (size_t i = 0; i < w->profile->frames.count; i++) {
        uint32_t number = usp_profile_name_of(w->profile, &w->profile->frames.items[i]);
        if (span_of_text[number].size == 0) {
            size_t start = w->names.size;
            usp_put_plain(&w->names, usp_profile_text(w->profile, number), ";");
            usp_put_char(&w->names, ';');
            span_of_text[number] = (span){(uint32_t)start, (uint32_t)(w->names.size - start)};
        }
        w->span_of_frame[i] = span_of_text[number];
    }
    static const char spare[COPY_STEP];
    usp_put_bytes(&w->names, spare, sizeof spare);
    return !w->names.is_out_of_memory && w->names.size < UINT32_MAX;
}

static bool add_new_steps(writer *w) {
    const usp_call_tree *tree = &w->profile->tree;
    if (!usp_vector_reserve(tree->allocator, &w->steps, w->steps.count + w->new_nodes.count))
        return false;
    step *next = w->steps.items + w->steps.count;
    size_t end = w->steps.count ? next[-1].end : 0;
    for (size_t i = w->new_nodes.count; i-- > 0;) {
        uint32_t node = w->new_nodes.items[i];
        span name = w->span_of_frame[tree->nodes.items[node].frame];
        if (!usp_vector_reserve(tree->allocator, &w->line, end + name.size + COPY_STEP))
            return false;
        const char *from = w->names.text + name.start;
        char *to = w->line.items + end;
        for (size_t at = 0; at < name.size; at += COPY_STEP)
            memcpy(to + at, from + at, COPY_STEP);
        end += name.size;
        *next++ = (step){node, end};
    }
    w->steps.count += w->new_nodes.count;
    return true;
}

/* A node comes after its parent, so the later of two nodes cannot be the other's ancestor. */
static bool move_to(writer *w, uint32_t node) {
    const usp_call_tree *tree = &w->profile->tree;
    const step *steps = w->steps.items;
    size_t kept = w->steps.count;
    size_t new_count = 0;
    for (; node != USP_NO_NODE; node = tree->nodes.items[node].parent) {
        while (kept > 0 && steps[kept - 1].node > node)
            kept--;
        if (kept > 0 && steps[kept - 1].node == node)
            break;
        if (!usp_vector_reserve(tree->allocator, &w->new_nodes, new_count + 1))
            return false;
        w->new_nodes.items[new_count++] = node;
    }
    w->new_nodes.count = new_count;
    w->steps.count = node == USP_NO_NODE ? 0 : kept;
    return add_new_steps(w);
}

/* Stacks that were read without a process are written without one. */
static void put_line(writer *w, uint64_t weight) {
    static const char no_process[] = USP_NO_PROCESS ";";
    size_t root_end = w->steps.items[0].end;
    size_t end = w->steps.items[w->steps.count - 1].end;
    bool skips_root =
        root_end == sizeof no_process - 1 && memcmp(w->line.items, no_process, root_end) == 0;
    size_t skipped = skips_root ? root_end : 0;
    if (end > skipped)
        usp_put_bytes(&w->out.printer, w->line.items + skipped, end - skipped - 1);
    usp_put_char(&w->out.printer, ' ');
    usp_put_decimal(&w->out.printer, weight);
    usp_put_char(&w->out.printer, '\n');
    usp_block_writer_end_item(&w->out);
}

static bool write_stacks(writer *w, usp_namesakes *namesakes) {
    for (uint32_t node = 0; node < w->profile->tree.nodes.count; node++) {
        uint64_t weight = usp_namesakes_weight(namesakes, node);
        if (weight == 0)
            continue;
        if (!move_to(w, node))
            return false;
        put_line(w, weight);
    }
    return true;
}

usp_status usp_write_folded(FILE *out, const usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer w = {.profile = profile,
                .names = usp_printer_to_memory(allocator),
                .span_of_frame = usp_alloc(allocator, profile->frames.count, sizeof(span))};
    span *span_of_text = usp_alloc(allocator, profile->text.entries.count, sizeof(span));
    usp_block_writer_init(&w.out, out, allocator);
    usp_namesakes namesakes;
    bool has_memory = usp_namesakes_init(&namesakes, profile) && w.span_of_frame && span_of_text &&
                      clean_names(&w, span_of_text) && write_stacks(&w, &namesakes);
    has_memory &= usp_block_writer_finish(&w.out);
    usp_namesakes_deinit(&namesakes);
    usp_vector_deinit(allocator, &w.steps);
    usp_vector_deinit(allocator, &w.new_nodes);
    usp_vector_deinit(allocator, &w.line);
    usp_printer_deinit(&w.names);
    usp_free(allocator, w.span_of_frame);
    usp_free(allocator, span_of_text);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
