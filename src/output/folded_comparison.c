/* A comparison as folded stacks: "STACK BEFORE AFTER", as difffolded.pl writes and flamegraph.pl
 * reads. Both weights are as they were measured. */
#include "output/profile_formats.h"
#include "output/text.h"
#include "profile/tree_walk.h"

#include <inttypes.h>

/* Folded stacks show only names, so a frame of `stacks` is a name. */
static bool merge_by_name(const usp_profile *profile, usp_call_tree *stacks) {
    uint32_t *names = usp_alloc(stacks->allocator, profile->frames.count, sizeof *names);
    for (size_t i = 0; names && i < profile->frames.count; i++)
        names[i] = usp_profile_name_of(profile, &profile->frames.items[i]);
    bool has_memory = names && usp_profile_merge_frames(profile, names, stacks);
    usp_free(stacks->allocator, names);
    return has_memory;
}

/* Stacks that were read without a process are written without one. */
static void write_line(FILE *out, const usp_profile *profile, const uint32_t *names, size_t count,
                       const uint64_t *values) {
    size_t first = strcmp(usp_profile_text(profile, names[0]), USP_NO_PROCESS) == 0;
    for (size_t i = first; i < count; i++) {
        fputs(i > first ? ";" : "", out);
        usp_write_plain(out, usp_profile_text(profile, names[i]), ";");
    }
    fprintf(out, " %" PRIu64 " %" PRIu64 "\n", values[USP_BEFORE], values[USP_AFTER]);
}

static bool write_lines(FILE *out, const usp_profile *profile, const usp_call_tree *stacks) {
    USP_VECTOR(uint32_t) names = {0};
    usp_tree_walk walk;
    bool has_memory = usp_tree_walk_init(&walk, stacks);
    while (has_memory && usp_tree_walk_next(&walk)) {
        if (walk.is_leaving) {
            names.count -= names.count > 0;
            continue;
        }
        has_memory =
            usp_vector_push(stacks->allocator, &names, stacks->nodes.items[walk.node].frame);
        const uint64_t *values = usp_call_tree_values(stacks, walk.node);
        if (has_memory && values)
            write_line(out, profile, names.items, names.count, values);
    }
    usp_tree_walk_deinit(&walk);
    usp_vector_deinit(stacks->allocator, &names);
    return has_memory;
}

usp_status usp_write_folded_comparison(FILE *out, const usp_presentation *shown, usp_error *err) {
    const usp_call_tree *tree = &shown->profile->tree;
    usp_call_tree stacks = {.allocator = tree->allocator, .column_count = tree->column_count};
    bool has_memory =
        merge_by_name(shown->profile, &stacks) && write_lines(out, shown->profile, &stacks);
    usp_call_tree_deinit(&stacks);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
