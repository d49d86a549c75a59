/* Folded stacks, as flame graph tools read them: "process;outermost;...;innermost WEIGHT". */
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>

/* Lines are gathered into large writes: the file can be tens of megabytes. */
enum { BUFFER_SIZE = 128 << 10, COUNT_SIZE = 24 };

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    const usp_call_tree *tree;
    const uint32_t *names; /* for each frame of that tree */
    bool *is_plain;        /* for each name: it needs no cleaning */
    USP_VECTOR(uint32_t) stack;
    size_t used;
    char buffer[BUFFER_SIZE];
} writer;

static void flush(writer *w) {
    fwrite(w->buffer, 1, w->used, w->out);
    w->used = 0;
}

/* The buffer has room for the count afterwards. */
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
        if (!usp_vector_push(tree->allocator, &w->stack, w->names[tree->nodes.items[node].frame]))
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
        uint64_t weight = values ? values[w->profile->main_column] : 0;
        if (weight && !write_stack(w, node, weight))
            return false;
    }
    flush(w);
    return true;
}

/* Fills `names`, and gives each frame the first frame that has its name. `first_of_name` is zeroed,
 * and receives 1 + that frame for each name. */
static void find_namesakes(const usp_profile *profile, uint32_t *names, uint32_t *first_of_name,
                           uint32_t *namesakes) {
    for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
        names[frame] = usp_profile_name_of(profile, &profile->frames.items[frame]);
        uint32_t *first = &first_of_name[names[frame]];
        if (*first == 0)
            *first = frame + 1;
        namesakes[frame] = *first - 1;
    }
}

/* Whether two stacks may read the same. That takes two children of one node that have one name,
 * which is rare unless frames have addresses. `seen` is empty. */
static bool needs_merging(const usp_profile *profile, const uint32_t *namesakes, usp_map *seen) {
    if (profile->detail != USP_DETAIL_NAMES)
        return true;
    for (uint32_t i = 0; i < profile->tree.nodes.count; i++) {
        const usp_call_node *node = &profile->tree.nodes.items[i];
        uint32_t first = namesakes[node->frame];
        if (first == node->frame)
            continue;
        usp_map_value *count = usp_map_insert(seen, (uint64_t)node->parent << 32 | first);
        if (!count || count->number++ ||
            usp_call_tree_has_child(&profile->tree, node->parent, first))
            return true;
    }
    return false;
}

static bool write_by_name(writer *w, uint32_t *names, uint32_t *first_of_name,
                          uint32_t *namesakes) {
    const usp_call_tree *tree = &w->profile->tree;
    usp_call_tree merged = {.allocator = tree->allocator, .column_count = tree->column_count};
    usp_map seen = {.allocator = tree->allocator};
    find_namesakes(w->profile, names, first_of_name, namesakes);
    w->names = names;
    w->tree = needs_merging(w->profile, namesakes, &seen) ? &merged : tree;
    bool has_memory =
        (w->tree == tree || usp_profile_merge_frames(w->profile, namesakes, &merged)) &&
        write_stacks(w);
    w->tree = NULL;
    usp_map_deinit(&seen);
    usp_call_tree_deinit(&merged);
    return has_memory;
}

usp_status usp_write_folded(FILE *out, const usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer *w = usp_alloc(allocator, 1, sizeof *w);
    if (!w)
        return usp_fail_memory(err);
    w->out = out;
    w->profile = profile;
    w->is_plain = usp_alloc(allocator, profile->text.entries.count, sizeof *w->is_plain);
    uint32_t *first_of_name = usp_alloc(allocator, profile->text.entries.count, sizeof(uint32_t));
    uint32_t *names = usp_alloc(allocator, profile->frames.count, sizeof(uint32_t));
    uint32_t *namesakes = usp_alloc(allocator, profile->frames.count, sizeof(uint32_t));
    bool has_memory = w->is_plain && first_of_name && names && namesakes &&
                      write_by_name(w, names, first_of_name, namesakes);
    usp_free(allocator, namesakes);
    usp_free(allocator, names);
    usp_free(allocator, first_of_name);
    usp_vector_deinit(allocator, &w->stack);
    usp_free(allocator, w->is_plain);
    usp_free(allocator, w);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
