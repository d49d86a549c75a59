/* The flame graph: one HTML file that holds the profile as JSON, with the page in flame_graph/.
 * model.js there describes the JSON. */
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>

/* The page's files, which the build turns into arrays. */
extern const unsigned char usp_embedded_page_html[], usp_embedded_style_css[],
    usp_embedded_model_js[], usp_embedded_graph_js[], usp_embedded_table_js[],
    usp_embedded_page_js[];

/* The page has no use for addresses or labels, so frames that differ in nothing else become one. */
typedef struct lines {
    usp_interner frames;
    usp_call_tree tree;
} lines;

static bool merge_by_line(const usp_profile *profile, lines *merged) {
    const usp_allocator *allocator = profile->tree.allocator;
    uint32_t *replacements = usp_alloc(allocator, profile->frames.count, sizeof *replacements);
    bool has_memory = replacements != NULL;
    for (size_t i = 0; has_memory && i < profile->frames.count; i++) {
        usp_profile_frame frame = profile->frames.items[i];
        frame.offset = frame.labels = 0;
        has_memory = usp_interner_add(&merged->frames, &frame, sizeof frame, &replacements[i]);
    }
    has_memory = has_memory && usp_profile_merge_frames(profile, replacements, &merged->tree);
    usp_free(allocator, replacements);
    return has_memory;
}

static void write_row(FILE *out, size_t index, const int64_t *cells, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (index > 0 || i > 0)
            putc(',', out);
        usp_write_integer(out, cells[i]);
    }
}

static void write_description(FILE *out, const usp_profile *profile) {
    fputs("{\"version\":2,\"title\":", out);
    usp_write_json_string(out, usp_profile_title(profile), true);
    fputs(",\"event\":", out);
    usp_write_json_string(out, profile->event, true);
    fputs(",\"unit\":", out);
    usp_write_json_string(out, usp_profile_weight_unit(profile), true);
    fprintf(out, ",\"durationMs\":%" PRIu64 ",\"lost\":%" PRIu64 ",\n\"text\":[",
            profile->duration_ns / 1000000, profile->quality.lost_samples);
    for (uint32_t i = 0; i < profile->text.entries.count; i++) {
        fputs(i ? "," : "", out);
        usp_write_json_string(out, usp_profile_text(profile, i), true);
    }
    fputs("],\n\"modules\":[", out);
    for (size_t i = 0; i < profile->modules.count; i++)
        write_row(out, i, (const int64_t[]){profile->modules.items[i].name}, 1);
    fputs("],\n\"languages\":[", out);
    for (size_t i = 0, count = 0; i < profile->modules.count; i++)
        if (profile->modules.items[i].is_language)
            write_row(out, count++, (const int64_t[]){profile->modules.items[i].name}, 1);
    fputs("],\n\"threads\":[", out);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const usp_profile_thread *thread = &profile->threads.items[i];
        write_row(out, i, (const int64_t[]){thread->pid, thread->tid, thread->name}, 3);
    }
}

static int64_t value_at(const usp_call_tree *tree, uint32_t node, size_t column) {
    const uint64_t *values = usp_call_tree_values(tree, node);
    return values ? (int64_t)usp_min(values[column], INT64_MAX) : 0;
}

static void write_data(FILE *out, const usp_profile *profile, const lines *merged) {
    write_description(out, profile);
    fputs("],\n\"frames\":[", out);
    for (uint32_t i = 0; i < merged->frames.entries.count; i++) {
        const usp_profile_frame *frame = usp_interner_get(&merged->frames, i);
        int64_t owner = frame->owner == USP_NO_OWNER ? -1 : (int64_t)frame->owner;
        write_row(out, i,
                  (const int64_t[]){(int64_t)frame->kind, usp_profile_name_of(profile, frame),
                                    owner, frame->file, frame->line},
                  5);
    }
    fputs("],\n\"nodes\":[", out);
    for (uint32_t i = 0; i < merged->tree.nodes.count; i++) {
        const usp_call_node *node = &merged->tree.nodes.items[i];
        int64_t back = node->parent == USP_NO_NODE ? 0 : i - node->parent;
        int64_t weight = value_at(&merged->tree, i, profile->main_column);
        write_row(out, i, (const int64_t[]){back, node->frame, weight}, 3);
    }
    if (profile->main_column > 0 && usp_profile_counts_samples(profile)) {
        fputs("],\n\"samples\":[", out);
        for (uint32_t i = 0; i < merged->tree.nodes.count; i++)
            write_row(out, i, (const int64_t[]){value_at(&merged->tree, i, 0)}, 1);
    }
    fputs("]}", out);
}

/* Writes the page up to its next placeholder, and returns what follows that. */
static const char *write_up_to(FILE *out, const char *page, const char *placeholder) {
    const char *at = strstr(page, placeholder);
    fwrite(page, 1, (size_t)(at - page), out);
    return at + strlen(placeholder);
}

static void write_page(FILE *out, const usp_profile *profile, const lines *merged) {
    const unsigned char *const scripts[] = {usp_embedded_model_js, usp_embedded_graph_js,
                                            usp_embedded_table_js, usp_embedded_page_js};
    const char *page = write_up_to(out, (const char *)usp_embedded_page_html, "/* style */");
    fputs((const char *)usp_embedded_style_css, out);
    page = write_up_to(out, page, "/* profile */");
    write_data(out, profile, merged);
    page = write_up_to(out, page, "/* scripts */");
    for (size_t i = 0; i < USP_COUNT_OF(scripts); i++)
        fputs((const char *)scripts[i], out);
    fputs(page, out);
}

usp_status usp_write_flame_graph(FILE *out, const usp_presentation *shown, usp_error *err) {
    const usp_profile *profile = shown->profile;
    lines merged = {
        .tree = {.allocator = profile->tree.allocator, .column_count = profile->tree.column_count}};
    usp_interner_init(&merged.frames, profile->tree.allocator);
    bool has_memory = merge_by_line(profile, &merged);
    if (has_memory)
        write_page(out, profile, &merged);
    usp_call_tree_deinit(&merged.tree);
    usp_interner_deinit(&merged.frames);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
