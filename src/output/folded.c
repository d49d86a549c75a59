/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost COUNT". */
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>

/* Lines are gathered into large writes: the file can be tens of megabytes. */
enum { BUFFER_SIZE = 128 << 10, COUNT_SIZE = 24 };

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    const usp_call_tree *tree; /* whose frames are names */
    size_t column;
    bool *is_plain; /* for each name: it needs no cleaning */
    USP_VECTOR(uint32_t) stack;
    size_t used;
    char buffer[BUFFER_SIZE];
} writer;

static void flush(writer *w) {
    fwrite(w->buffer, 1, w->used, w->out);
    w->used = 0;
}

/* Leaves room for the count. */
static void write_name(writer *w, uint32_t number) {
    usp_bytes name = w->profile->text.entries.items[number];
    if (!w->is_plain[number] || w->used + name.size + COUNT_SIZE > BUFFER_SIZE)
        flush(w);
    if (!w->is_plain[number] || name.size + COUNT_SIZE > BUFFER_SIZE) {
        usp_write_plain(w->out, (const char *)name.data, ";");
        return;
    }
    memcpy(w->buffer + w->used, name.data, name.size);
    w->used += name.size;
}

static bool write_stack(writer *w, uint32_t leaf, uint64_t weight) {
    const usp_call_tree *tree = w->tree;
    for (uint32_t node = leaf; node != USP_NO_NODE; node = tree->nodes.items[node].parent)
        if (!usp_vector_push(tree->allocator, &w->stack, tree->nodes.items[node].frame))
            return false;
    while (w->stack.count > 0) {
        write_name(w, w->stack.items[--w->stack.count]);
        w->buffer[w->used++] = w->stack.count ? ';' : ' ';
    }
    w->used += (size_t)snprintf(w->buffer + w->used, COUNT_SIZE - 1, "%" PRIu64 "\n", weight);
    return true;
}

static bool write_stacks(writer *w) {
    for (uint32_t name = 0; name < w->profile->text.entries.count; name++)
        w->is_plain[name] = usp_is_plain(usp_profile_text(w->profile, name), ";");
    for (uint32_t node = 0; node < w->tree->nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(w->tree, node);
        if (values && values[w->column] && !write_stack(w, node, values[w->column]))
            return false;
    }
    flush(w);
    return true;
}

static bool merge_by_name(const usp_profile *profile, usp_call_tree *merged) {
    uint32_t *names = usp_alloc(merged->allocator, profile->frames.count, sizeof *names);
    for (size_t i = 0; names && i < profile->frames.count; i++)
        names[i] = profile->frames.items[i].name;
    bool has_memory = names && usp_profile_merge_frames(profile, names, merged);
    usp_free(merged->allocator, names);
    return has_memory;
}

usp_status usp_write_folded(FILE *out, const usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer *w = usp_alloc(allocator, 1, sizeof *w);
    if (!w)
        return usp_fail_memory(err);
    usp_call_tree merged = {.allocator = allocator, .column_count = 1};
    bool is_by_name = profile->detail == USP_DETAIL_NAMES;
    w->out = out;
    w->profile = profile;
    w->tree = is_by_name ? &profile->tree : &merged;
    w->column = is_by_name ? profile->main_column : 0;
    w->is_plain = usp_alloc(allocator, profile->text.entries.count, sizeof *w->is_plain);
    bool has_memory =
        w->is_plain && (is_by_name || merge_by_name(profile, &merged)) && write_stacks(w);
    usp_call_tree_deinit(&merged);
    usp_vector_deinit(allocator, &w->stack);
    usp_free(allocator, w->is_plain);
    usp_free(allocator, w);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
