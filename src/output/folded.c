/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost COUNT". */
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>

/* Lines are gathered into large writes: the file can be tens of megabytes. */
enum {
    BUFFER_SIZE = 128 << 10,
    COUNT_SIZE = 16
};

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    bool *is_plain; /* for each frame: its name needs no cleaning */
    USP_VECTOR(uint32_t) stack;
    size_t used;
    char buffer[BUFFER_SIZE];
} writer;

static void flush(writer *w) {
    fwrite(w->buffer, 1, w->used, w->out);
    w->used = 0;
}

/* Leaves room for the count. */
static void write_name(writer *w, uint32_t frame) {
    usp_bytes name = w->profile->names.entries.items[frame];
    if (!w->is_plain[frame] || w->used + name.size + COUNT_SIZE > BUFFER_SIZE)
        flush(w);
    if (!w->is_plain[frame] || name.size + COUNT_SIZE > BUFFER_SIZE) {
        usp_write_plain(w->out, (const char *)name.data, ";");
        return;
    }
    memcpy(w->buffer + w->used, name.data, name.size);
    w->used += name.size;
}

static bool write_stack(writer *w, uint32_t leaf) {
    const usp_call_tree *tree = &w->profile->tree;
    for (uint32_t node = leaf; node != USP_NO_NODE; node = tree->nodes.items[node].parent)
        if (!usp_vector_push(tree->allocator, &w->stack, tree->nodes.items[node].frame))
            return false;
    while (w->stack.count > 0) {
        write_name(w, w->stack.items[--w->stack.count]);
        w->buffer[w->used++] = w->stack.count ? ';' : ' ';
    }
    w->used += (size_t)snprintf(w->buffer + w->used, COUNT_SIZE - 1, "%" PRIu32 "\n",
                                tree->nodes.items[leaf].samples);
    return true;
}

static bool write_stacks(writer *w) {
    const usp_profile *profile = w->profile;
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        w->is_plain[frame] = usp_is_plain(usp_profile_name(profile, frame), ";");
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        if (profile->tree.nodes.items[node].samples && !write_stack(w, node))
            return false;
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
    w->is_plain = usp_alloc(allocator, profile->frames.count, sizeof *w->is_plain);
    bool has_memory = w->is_plain && write_stacks(w);
    usp_vector_deinit(allocator, &w->stack);
    usp_free(allocator, w->is_plain);
    usp_free(allocator, w);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
