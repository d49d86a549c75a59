/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost WEIGHT".
 * The file can be tens of megabytes, and a line mostly starts as the one before it did. So each
 * line is made by editing the last, and lines are gathered into large writes. */
#include "output/profile_formats.h"
#include "output/text.h"
#include "profile/namesakes.h"

enum { BUFFER_SIZE = 128 << 10, WEIGHT_SIZE = 22 };

typedef struct frame_name {
    const char *text;
    uint32_t size;
    bool is_plain; /* it needs no cleaning */
    bool is_no_process;
} frame_name;

/* One frame of the current line. */
typedef struct step {
    uint32_t node;
    bool is_plain; /* neither its name nor any before it needs cleaning */
    size_t end;    /* in the line, after its separator */
} step;

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    frame_name *names; /* for each of the profile's frames */
    USP_VECTOR(step) steps;
    USP_VECTOR(uint32_t) new_nodes; /* innermost first */
    USP_VECTOR(char) line;
    size_t used;
    char buffer[BUFFER_SIZE];
} writer;

static const frame_name *name_at(const writer *w, uint32_t node) {
    return &w->names[w->profile->tree.nodes.items[node].frame];
}

static bool add_new_steps(writer *w) {
    const usp_allocator *allocator = w->profile->tree.allocator;
    if (!usp_vector_reserve(allocator, &w->steps, w->steps.count + w->new_nodes.count))
        return false;
    step *next = w->steps.items + w->steps.count;
    step last = w->steps.count ? next[-1] : (step){.is_plain = true};
    for (size_t i = w->new_nodes.count; i-- > 0; *next++ = last) {
        const frame_name *name = name_at(w, w->new_nodes.items[i]);
        size_t start = last.end;
        last =
            (step){w->new_nodes.items[i], last.is_plain && name->is_plain, start + name->size + 1};
        if (!usp_vector_reserve(allocator, &w->line, last.end))
            return false;
        memcpy(w->line.items + start, name->text, name->size);
        w->line.items[last.end - 1] = ';';
    }
    w->steps.count += w->new_nodes.count;
    w->new_nodes.count = 0;
    return true;
}

/* A node comes after its parent, so the later of two nodes cannot be the other's ancestor. */
static bool move_to(writer *w, uint32_t node) {
    const usp_call_tree *tree = &w->profile->tree;
    size_t kept = w->steps.count;
    for (; node != USP_NO_NODE; node = tree->nodes.items[node].parent) {
        while (kept > 0 && w->steps.items[kept - 1].node > node)
            kept--;
        if (kept > 0 && w->steps.items[kept - 1].node == node)
            break;
        if (!usp_vector_push(tree->allocator, &w->new_nodes, node))
            return false;
    }
    w->steps.count = node == USP_NO_NODE ? 0 : kept;
    return add_new_steps(w);
}

static void flush(writer *w) {
    fwrite(w->buffer, 1, w->used, w->out);
    w->used = 0;
}

static void put(writer *w, const char *text, size_t size) {
    if (size > BUFFER_SIZE - w->used)
        flush(w);
    if (size > BUFFER_SIZE) {
        fwrite(text, 1, size, w->out);
    } else {
        memcpy(w->buffer + w->used, text, size);
        w->used += size;
    }
}

static void put_cleaned_names(writer *w, size_t first) {
    flush(w);
    for (size_t i = first; i < w->steps.count; i++) {
        fputs(i > first ? ";" : "", w->out);
        usp_write_plain(w->out, name_at(w, w->steps.items[i].node)->text, ";");
    }
}

/* Stacks that were read without a process are written without one. */
static void put_line(writer *w, uint64_t weight) {
    const step *root = &w->steps.items[0];
    const step *last = &w->steps.items[w->steps.count - 1];
    bool skips_root = name_at(w, root->node)->is_no_process;
    size_t skipped = skips_root ? root->end : 0;
    if (!last->is_plain)
        put_cleaned_names(w, skips_root);
    else if (last->end > skipped)
        put(w, w->line.items + skipped, last->end - skipped - 1);
    char text[WEIGHT_SIZE];
    size_t start = sizeof text;
    text[--start] = '\n';
    for (; weight; weight /= 10)
        text[--start] = (char)('0' + weight % 10);
    text[--start] = ' ';
    put(w, text + start, sizeof text - start);
}

static bool write_stacks(writer *w, usp_namesakes *namesakes) {
    for (size_t i = 0; i < w->profile->frames.count; i++) {
        uint32_t number = usp_profile_name_of(w->profile, &w->profile->frames.items[i]);
        const char *text = usp_profile_text(w->profile, number);
        w->names[i] = (frame_name){text, (uint32_t)w->profile->text.entries.items[number].size,
                                   usp_is_plain(text, ";"), strcmp(text, USP_NO_PROCESS) == 0};
    }
    for (uint32_t node = 0; node < w->profile->tree.nodes.count; node++) {
        uint64_t weight = usp_namesakes_weight(namesakes, node);
        if (weight == 0)
            continue;
        if (!move_to(w, node))
            return false;
        put_line(w, weight);
    }
    flush(w);
    return true;
}

usp_status usp_write_folded(FILE *out, const usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer *w = usp_alloc(allocator, 1, sizeof *w);
    if (!w)
        return usp_fail_memory(err);
    w->out = out;
    w->profile = profile;
    w->names = usp_alloc(allocator, profile->frames.count, sizeof *w->names);
    usp_namesakes namesakes;
    bool has_memory =
        usp_namesakes_init(&namesakes, profile) && w->names && write_stacks(w, &namesakes);
    usp_namesakes_deinit(&namesakes);
    usp_vector_deinit(allocator, &w->steps);
    usp_vector_deinit(allocator, &w->new_nodes);
    usp_vector_deinit(allocator, &w->line);
    usp_free(allocator, w->names);
    usp_free(allocator, w);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
