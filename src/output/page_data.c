/* This writer keeps its own commas rather than use output/json.h. A page has millions of numbers,
 * which go straight into the block writer's printer, and json.h writes only to a FILE. */
#include "output/page_data.h"

#include "output/text.h"
#include "profile/notes.h"
#include "profile/thinning.h"

typedef struct writer {
    usp_block_writer *blocks;
    usp_printer *out; /* that of `blocks` */
    const usp_presentation *shown;
    const usp_profile *profile;
    bool needs_comma; /* before the next value */

    /* The page has no use for addresses, so frames that differ in nothing else become one. */
    usp_interner frames;
    uint32_t *new_frames; /* for each of the profile's */
    usp_call_tree tree;
    uint32_t *new_nodes; /* for each of the profile's */
} writer;

static bool merge_by_line(writer *w) {
    const usp_profile *profile = w->profile;
    for (size_t i = 0; i < profile->frames.count; i++) {
        usp_profile_frame frame = profile->frames.items[i];
        frame.offset = 0;
        if (!usp_interner_add(&w->frames, &frame, sizeof frame, &w->new_frames[i]))
            return false;
    }
    return usp_profile_merge_nodes(profile, w->new_frames, &w->tree, w->new_nodes);
}

/* Writes what comes before a value. `name` is NULL within an array. */
static inline void start_value(writer *w, const char *name) {
    usp_block_writer_end_item(w->blocks);
    if (w->needs_comma)
        usp_put_char(w->out, ',');
    if (name)
        usp_put_format(w->out, "\"%s\":", name);
    w->needs_comma = true;
}

static void begin(writer *w, const char *name, char bracket) {
    start_value(w, name);
    usp_put_char(w->out, bracket);
    w->needs_comma = false;
}

static void end(writer *w, char bracket) {
    usp_put_char(w->out, bracket);
    w->needs_comma = true;
}

static void write_number(writer *w, const char *name, uint64_t number) {
    start_value(w, name);
    usp_put_signed(w->out, (int64_t)usp_min(number, INT64_MAX));
}

static void write_cell(writer *w, uint64_t number) {
    write_number(w, NULL, number);
}

static void write_string(writer *w, const char *name, const char *text) {
    start_value(w, name);
    usp_put_json_string(w->out, text, true);
}

static void write_flag(writer *w, const char *name, bool flag) {
    start_value(w, name);
    usp_put(w->out, flag ? "true" : "false");
}

static void write_fact(void *state, const char *key, const char *value) {
    write_string(state, NULL, key);
    write_string(state, NULL, value);
}

static void write_description(writer *w) {
    const usp_profile *profile = w->profile;
    write_number(w, "version", 3);
    write_string(w, "title", usp_profile_title(profile));
    write_string(w, "event", profile->event);
    write_string(w, "noun", profile->noun);
    write_number(w, "sampleCount", profile->sample_count);
    write_number(w, "lost", profile->quality.lost_samples);
    write_number(w, "intervalNs", profile->interval_ns);
    write_number(w, "durationNs", profile->duration_ns);
    write_number(w, "startCalendarNs", profile->start_calendar_ns);
    write_flag(w, "isFiltered", profile->quality.lacks_stacks);
    write_flag(w, "isEstimate", profile->quality.estimated_samples > 0);
    write_flag(w, "hasUnmarkedStacks", profile->quality.has_unmarked_stacks);
    begin(w, "notes", '[');
    for (size_t i = 0; i < profile->quality.remarks.count; i++)
        write_string(w, NULL, profile->quality.remarks.items[i]);
    end(w, ']');
    begin(w, "facts", '[');
    usp_profile_give_notes(profile, write_fact, w);
    end(w, ']');
    begin(w, "columns", '[');
    for (size_t i = 0; i < profile->columns.count; i++) {
        begin(w, NULL, '{');
        write_string(w, "type", profile->columns.items[i].type);
        write_string(w, "unit", profile->columns.items[i].unit);
        write_flag(w, "countsCalls", profile->columns.items[i].counts_calls);
        end(w, '}');
    }
    end(w, ']');
    write_number(w, "mainColumn", profile->main_column);
}

static void write_table_options(writer *w) {
    const usp_table *table = w->shown->table;
    write_flag(w, "inlineRows", w->shown->view->rows.has_inline_rows);
    write_flag(w, "sortsByTotal", w->shown->view->rows.sorts_by_total);
    begin(w, "amounts", '[');
    for (size_t i = 0; table && i < table->amount_count; i++) {
        begin(w, NULL, '{');
        write_string(w, "heading", table->amounts[i].heading);
        write_number(w, "column", table->amounts[i].column);
        write_string(w, "state", table->amounts[i].state);
        end(w, '}');
    }
    end(w, ']');
}

static void write_names(writer *w) {
    const usp_profile *profile = w->profile;
    begin(w, "text", '[');
    for (uint32_t i = 0; i < profile->text.entries.count; i++)
        write_string(w, NULL, usp_profile_text(profile, i));
    end(w, ']');
    begin(w, "modules", '[');
    for (size_t i = 0; i < profile->modules.count; i++)
        write_cell(w, profile->modules.items[i].name);
    end(w, ']');
    begin(w, "languages", '[');
    for (size_t i = 0; i < profile->modules.count; i++)
        if (profile->modules.items[i].is_language)
            write_cell(w, profile->modules.items[i].name);
    end(w, ']');
    begin(w, "threads", '[');
    for (size_t i = 0; i < profile->threads.count; i++) {
        write_cell(w, profile->threads.items[i].pid);
        write_cell(w, profile->threads.items[i].tid);
        write_cell(w, profile->threads.items[i].name);
    }
    end(w, ']');
}

static void write_frames(writer *w) {
    begin(w, "frames", '[');
    for (uint32_t i = 0; i < w->frames.entries.count; i++) {
        const usp_profile_frame *frame = usp_interner_get(&w->frames, i);
        write_cell(w, frame->kind);
        write_cell(w, usp_profile_name_of(w->profile, frame));
        start_value(w, NULL);
        usp_put_signed(w->out, frame->owner == USP_NO_OWNER ? -1 : (int64_t)frame->owner);
        write_cell(w, frame->file);
        write_cell(w, frame->line);
    }
    end(w, ']');
    begin(w, "labels", '[');
    for (uint32_t i = 0; i < w->frames.entries.count; i++) {
        size_t count = 0;
        const usp_profile_label *labels =
            usp_profile_labels_of(w->profile, usp_interner_get(&w->frames, i), &count);
        for (size_t j = 0; j < count; j++) {
            write_cell(w, i);
            write_cell(w, labels[j].key);
            write_cell(w, labels[j].value);
        }
    }
    end(w, ']');
}

static void write_tree(writer *w) {
    const usp_call_tree *tree = &w->tree;
    begin(w, "nodes", '[');
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        write_cell(w, tree->nodes.items[node].frame);
    end(w, ']');
    begin(w, "branches", '[');
    for (uint32_t node = 0, previous = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        uint32_t distance = parent == USP_NO_NODE ? 0 : node - parent;
        if (distance == 1)
            continue;
        write_cell(w, node - previous);
        write_cell(w, distance);
        previous = node;
    }
    end(w, ']');
    begin(w, "stacks", '[');
    for (uint32_t node = 0, previous = 0; node < tree->nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(tree, node);
        if (!values)
            continue;
        write_cell(w, node - previous);
        for (size_t column = 0; column < tree->column_count; column++)
            write_cell(w, values[column]);
        previous = node;
    }
    end(w, ']');
}

/* Writes the entries' counts, spans and weights, each only if it differs from its default. */
static void write_amounts_in_time(writer *w, const usp_timed_sample *entries, size_t count) {
    const usp_profile *profile = w->profile;
    bool has_runs = false;
    bool is_estimate = false;
    for (size_t i = 0; i < count; i++) {
        has_runs |= entries[i].repeats > 0;
        is_estimate |= entries[i].left_out > 0;
    }
    write_flag(w, "isEstimate", is_estimate);
    if (has_runs || is_estimate) {
        begin(w, "counts", '[');
        for (size_t i = 0; i < count; i++)
            write_cell(w, usp_timed_count(&entries[i]));
        end(w, ']');
    }
    if (has_runs) {
        begin(w, "spans", '[');
        for (size_t i = 0; i < count; i++)
            write_cell(w, entries[i].repeats * profile->interval_ns / 1000);
        end(w, ']');
    }
    if (!usp_profile_goes_by_number(profile)) {
        write_number(w, "column", profile->main_column);
        begin(w, "weights", '[');
        for (size_t i = 0; i < count; i++)
            write_cell(w, entries[i].weight);
        end(w, ']');
    }
}

static void write_entries(writer *w, const usp_timed_sample *entries, size_t count) {
    begin(w, "times", '{');
    begin(w, "starts", '[');
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start =
            (entries[i].time - usp_min(entries[i].time, w->profile->start_time)) / 1000;
        write_cell(w, start - previous);
        previous = start;
    }
    end(w, ']');
    begin(w, "nodes", '[');
    for (size_t i = 0; i < count; i++)
        write_cell(w, w->new_nodes[entries[i].node]);
    end(w, ']');
    write_amounts_in_time(w, entries, count);
    end(w, '}');
}

/* If another output needs every sample, the timeline can be too long for a page. A copy is then
 * thinned. */
static bool write_times(writer *w) {
    const usp_timed_sample *entries = w->profile->timeline.items;
    size_t count = w->profile->timeline.count;
    if (count <= USP_THIN_TIMELINE_SIZE) {
        if (count)
            write_entries(w, entries, count);
        return true;
    }
    usp_timed_sample *copy = usp_resize(w->tree.allocator, NULL, count, sizeof *copy);
    if (!copy)
        return false;
    memcpy(copy, entries, count * sizeof *copy);
    write_entries(w, copy, usp_thin_timeline(copy, count));
    usp_free(w->tree.allocator, copy);
    return true;
}

static void write_sources(writer *w, const usp_excerpts *excerpts) {
    const usp_excerpt *lines = excerpts->lines.items;
    begin(w, "sources", '[');
    for (size_t first = 0, next = 0; first < excerpts->lines.count; first = next) {
        begin(w, NULL, '{');
        write_number(w, "file", lines[first].file);
        begin(w, "lines", '[');
        for (; next < excerpts->lines.count && lines[next].file == lines[first].file; next++)
            write_cell(w, lines[next].line);
        end(w, ']');
        begin(w, "texts", '[');
        for (size_t i = first; i < next; i++)
            write_string(w, NULL, lines[i].text);
        end(w, ']');
        end(w, '}');
    }
    end(w, ']');
}

static void write_comparison(writer *w, const usp_comparison *comparison) {
    begin(w, "comparison", '{');
    begin(w, "names", '[');
    for (size_t side = 0; side < USP_SIDE_COUNT; side++)
        write_string(w, NULL, comparison->names[side]);
    end(w, ']');
    begin(w, "sampleCounts", '[');
    for (size_t side = 0; side < USP_SIDE_COUNT; side++)
        write_cell(w, comparison->sample_counts[side]);
    end(w, ']');
    /* A variance can exceed every integer, and printf's decimal point depends on the locale. */
    begin(w, "variances", '[');
    for (size_t side = 0; side < USP_SIDE_COUNT; side++) {
        start_value(w, NULL);
        usp_put_format(w->out, "%.0fe0", comparison->variances[side]);
    }
    end(w, ']');
    write_number(w, "sumOfSharesPpm", (uint64_t)(1e6 * comparison->sum_of_shares + 0.5));
    write_number(w, "changedCount", comparison->changed_count);
    begin(w, "changes", '[');
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const usp_change *change = &comparison->changes.items[i];
        const usp_profile_function *function = &w->profile->functions.items[change->function];
        write_cell(w, function->name);
        write_cell(w, function->module_name);
        for (size_t side = 0; side < USP_SIDE_COUNT; side++)
            write_cell(w,
                       (w->shown->view->rows.sorts_by_total ? change->total : change->self)[side]);
    }
    end(w, ']');
    end(w, '}');
}

static bool write_object(writer *w) {
    begin(w, NULL, '{');
    write_description(w);
    write_table_options(w);
    write_names(w);
    write_frames(w);
    write_tree(w);
    if (!write_times(w))
        return false;
    if (w->shown->excerpts)
        write_sources(w, w->shown->excerpts);
    if (w->shown->comparison)
        write_comparison(w, w->shown->comparison);
    end(w, '}');
    return true;
}

bool usp_write_page_data(usp_block_writer *blocks, const usp_presentation *shown) {
    const usp_profile *profile = shown->profile;
    const usp_allocator *allocator = profile->tree.allocator;
    writer w = {blocks,
                &blocks->printer,
                shown,
                profile,
                .new_frames = usp_alloc(allocator, profile->frames.count, sizeof(uint32_t)),
                .tree = {.allocator = allocator, .column_count = profile->tree.column_count},
                .new_nodes = usp_alloc(allocator, profile->tree.nodes.count, sizeof(uint32_t))};
    usp_interner_init(&w.frames, allocator);
    bool has_memory = w.new_frames && w.new_nodes && merge_by_line(&w) && write_object(&w);
    usp_interner_deinit(&w.frames);
    usp_call_tree_deinit(&w.tree);
    usp_free(allocator, w.new_frames);
    usp_free(allocator, w.new_nodes);
    return has_memory;
}
