/* The Firefox Profiler's processed format, version 49, which it upgrades as it loads. Each thread
 * has its own tables, and each table is a set of columns.
 * Where threads have a state, the frames of waiting stacks have a category of their own, and
 * markers say when each thread was running or waiting. The viewer can keep only the samples under a
 * marker. Specification: src/types/profile.ts in firefox-devtools/profiler. */
#include "base/sorted.h"
#include "base/text.h"
#include "os/thread.h"
#include "output/block_writer.h"
#include "output/firefox_timeline.h"
#include "output/numbering.h"
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>

enum {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_INCOMPLETE,
    CATEGORY_LANGUAGE,
    CATEGORY_WAITING
};

/* Set in the key of a frame that is part of a waiting stack. */
#define WAITING_FRAME (UINT64_C(1) << 32)

/* As a cell: JSON's null. */
#define NONE INT64_MIN

typedef struct writer {
    usp_block_writer blocks;
    usp_printer *out; /* that of `blocks` */
    const usp_profile *profile;
    bool has_memory;
    bool has_cpu_times;

    /* Pairs of a thread and an index, sorted by thread. */
    uint64_t *nodes_by_thread, *samples_by_thread;
    size_t node_count, sample_count;
    uint32_t *row_of_node; /* in its thread's stack table */
    usp_map uses_of_tid;
    usp_firefox_timeline timeline; /* holds one thread's samples and markers at a time */

    /* Of the thread being written. */
    const uint64_t *nodes, *samples;
    usp_numbering frames, functions, modules, strings;
    USP_VECTOR(uint32_t) first_frame_of_function;
    USP_VECTOR(uint32_t) inline_depth_of_frame;
} writer;

typedef int64_t cell_fn(writer *w, size_t row);

typedef struct column {
    const char *name;
    cell_fn *cell;
    const char *constant; /* if there is no `cell` */
} column;

static int64_t number_in(writer *w, usp_numbering *numbering, uint64_t key) {
    uint32_t number = 0;
    w->has_memory &= usp_numbering_add(numbering, key, &number);
    return number;
}

static int64_t category_of(const writer *w, const usp_profile_frame *frame) {
    if (frame->kind == USP_FRAME_IS_MARK)
        return CATEGORY_INCOMPLETE;
    if (usp_frame_is_in_language(w->profile, frame))
        return CATEGORY_LANGUAGE;
    bool is_kernel =
        frame->owner != USP_NO_OWNER && w->profile->modules.items[frame->owner].is_kernel;
    return is_kernel ? CATEGORY_KERNEL : CATEGORY_USER;
}

static const usp_call_node *stack_at(const writer *w, size_t row) {
    return &w->profile->tree.nodes.items[(uint32_t)w->nodes[row]];
}

static int64_t row_or_none(const writer *w, uint32_t node) {
    return usp_node_is_thread(w->profile, node) ? NONE : w->row_of_node[node];
}

static int64_t stack_prefix(writer *w, size_t row) {
    return row_or_none(w, stack_at(w, row)->parent);
}

static bool is_waiting(const writer *w, uint32_t node) {
    return usp_firefox_timeline_is_waiting(&w->timeline, node);
}

static int64_t frame_of_node(writer *w, uint32_t node) {
    uint64_t frame = w->profile->tree.nodes.items[node].frame;
    return number_in(w, &w->frames, is_waiting(w, node) ? frame | WAITING_FRAME : frame);
}

/* Frames are numbered here, so a frame's parent has been met before it. */
static int64_t stack_frame(writer *w, size_t row) {
    const usp_call_node *node = stack_at(w, row);
    int64_t number = frame_of_node(w, (uint32_t)w->nodes[row]);
    if (w->has_memory && (size_t)number == w->inline_depth_of_frame.count) {
        uint32_t depth = 0;
        if (w->profile->frames.items[node->frame].kind == USP_FRAME_IS_INLINED)
            depth = 1 + w->inline_depth_of_frame.items[frame_of_node(w, node->parent)];
        w->has_memory &=
            usp_vector_push(w->profile->tree.allocator, &w->inline_depth_of_frame, depth);
    }
    return number;
}

static int64_t stack_category(writer *w, size_t row) {
    if (is_waiting(w, (uint32_t)w->nodes[row]))
        return CATEGORY_WAITING;
    return category_of(w, &w->profile->frames.items[stack_at(w, row)->frame]);
}

static const usp_profile_frame *frame_at(const writer *w, size_t row) {
    return &w->profile->frames.items[(uint32_t)w->frames.keys.items[row]];
}

static int64_t frame_function(writer *w, size_t row) {
    const usp_profile_frame *frame = frame_at(w, row);
    int64_t number = number_in(w, &w->functions, (uint64_t)frame->function << 32 | frame->owner);
    if (w->has_memory && (size_t)number == w->first_frame_of_function.count)
        w->has_memory &=
            usp_vector_push(w->profile->tree.allocator, &w->first_frame_of_function, (uint32_t)row);
    return number;
}

static const usp_profile_frame *function_at(const writer *w, size_t row) {
    return frame_at(w, w->first_frame_of_function.items[row]);
}

/* A function has one file, so a line in another cannot be shown. */
static int64_t frame_line(writer *w, size_t row) {
    const usp_profile_frame *frame = frame_at(w, row);
    size_t function = (size_t)frame_function(w, row);
    return w->has_memory && frame->line && function_at(w, function)->file == frame->file
               ? frame->line
               : NONE;
}

static int64_t frame_address(writer *w, size_t row) {
    const usp_profile_frame *frame = frame_at(w, row);
    return usp_frame_is_code(frame) && frame->offset <= INT32_MAX ? (int64_t)frame->offset : -1;
}

static int64_t frame_inline_depth(writer *w, size_t row) {
    return w->inline_depth_of_frame.items[row];
}

static int64_t frame_category(writer *w, size_t row) {
    return w->frames.keys.items[row] & WAITING_FRAME ? CATEGORY_WAITING
                                                     : category_of(w, frame_at(w, row));
}

static int64_t function_name(writer *w, size_t row) {
    return number_in(w, &w->strings, usp_profile_name_of(w->profile, function_at(w, row)));
}

static int64_t function_file(writer *w, size_t row) {
    uint32_t file = function_at(w, row)->file;
    return file ? number_in(w, &w->strings, file) : NONE;
}

static int64_t function_resource(writer *w, size_t row) {
    uint32_t module = function_at(w, row)->owner;
    return module == USP_NO_OWNER ? -1 : number_in(w, &w->modules, module);
}

static int64_t resource_library(writer *w, size_t row) {
    return (int64_t)w->modules.keys.items[row];
}

static int64_t resource_name(writer *w, size_t row) {
    return number_in(w, &w->strings, w->profile->modules.items[w->modules.keys.items[row]].name);
}

static int64_t sample_stack(writer *w, size_t row) {
    return row_or_none(w, w->timeline.samples.items[row].node);
}

static int64_t sample_weight(writer *w, size_t row) {
    return (int64_t)usp_min(w->timeline.samples.items[row].weight, INT64_MAX);
}

static int64_t sample_cpu_time(writer *w, size_t row) {
    return (int64_t)usp_min(w->timeline.samples.items[row].cpu_us, INT64_MAX);
}

static int64_t sample_time(writer *w, size_t row) {
    return (int64_t)usp_min(w->timeline.samples.items[row].time, INT64_MAX);
}

static int64_t marker_name(writer *w, size_t row) {
    return number_in(w, &w->strings, w->timeline.markers.items[row].state);
}

static int64_t marker_category(writer *w, size_t row) {
    return w->timeline.markers.items[row].state == w->timeline.waiting ? CATEGORY_WAITING
                                                                       : CATEGORY_USER;
}

static int64_t marker_start(writer *w, size_t row) {
    return (int64_t)usp_min(w->timeline.markers.items[row].start, INT64_MAX);
}

static int64_t marker_end(writer *w, size_t row) {
    return (int64_t)usp_min(w->timeline.markers.items[row].end, INT64_MAX);
}

static void write_column(writer *w, const column *written, size_t rows) {
    usp_bytes constant = usp_bytes_of_string(written->constant ? written->constant : "null");
    usp_put_format(w->out, ",\"%s\":[", written->name);
    for (size_t row = 0; row < rows && w->has_memory; row++) {
        int64_t cell = written->cell ? written->cell(w, row) : NONE;
        if (row > 0)
            usp_put_char(w->out, ',');
        if (cell != NONE)
            usp_put_signed(w->out, cell);
        else
            usp_put_bytes(w->out, constant.data, constant.size);
        usp_block_writer_end_item(&w->blocks);
    }
    usp_put_char(w->out, ']');
}

/* Leaves the table open, for more columns. */
static void write_table(writer *w, const char *name, size_t rows, const column *columns,
                        size_t count) {
    usp_put_format(w->out, ",\"%s\":{\"length\":%zu", name, rows);
    for (size_t i = 0; i < count; i++)
        write_column(w, &columns[i], rows);
}

static void write_closed_table(writer *w, const char *name, size_t rows, const column *columns,
                               size_t count) {
    write_table(w, name, rows, columns, count);
    usp_put_char(w->out, '}');
}

static void write_milliseconds(usp_printer *out, uint64_t nanoseconds) {
    char fraction[USP_DIGITS_ROOM];
    char *end = usp_spell_decimal(fraction, USP_NS_PER_MS + nanoseconds % USP_NS_PER_MS);
    fraction[0] = '.'; /* in place of the 1, which has kept the leading zeros */
    usp_put_decimal(out, nanoseconds / USP_NS_PER_MS);
    usp_put_bytes(out, fraction, (size_t)(end - fraction));
}

/* The column's cells are nanoseconds. */
static void write_column_in_milliseconds(writer *w, const column *written, size_t rows) {
    usp_put_format(w->out, ",\"%s\":[", written->name);
    for (size_t row = 0; row < rows; row++) {
        usp_put(w->out, row ? "," : "");
        write_milliseconds(w->out, (uint64_t)written->cell(w, row));
        usp_block_writer_end_item(&w->blocks);
    }
    usp_put_char(w->out, ']');
}

static bool weighs_time(const usp_profile *profile) {
    return strcmp(usp_profile_weight_unit(profile), "nanoseconds") == 0;
}

static const char *weight_type_of(const usp_profile *profile) {
    if (weighs_time(profile))
        return "tracing-ms";
    return strcmp(usp_profile_weight_unit(profile), "bytes") == 0 ? "bytes" : "samples";
}

static void write_samples(writer *w) {
    static const column stack = {"stack", sample_stack, NULL};
    static const column weight = {"weight", sample_weight, NULL};
    static const column time = {"time", sample_time, NULL};
    static const column cpu_time = {"threadCPUDelta", sample_cpu_time, NULL};
    size_t count = w->timeline.samples.count;
    write_table(w, "samples", count, &stack, 1);
    write_column_in_milliseconds(w, &time, count);
    if (weighs_time(w->profile))
        write_column_in_milliseconds(w, &weight, count);
    else
        write_column(w, &weight, count);
    if (w->has_cpu_times)
        write_column(w, &cpu_time, count);
    usp_put_format(w->out, ",\"weightType\":\"%s\"}", weight_type_of(w->profile));
}

static void write_markers(writer *w) {
    static const column columns[] = {
        {"name", marker_name, NULL},
        {"category", marker_category, NULL},
        {"phase", NULL, "1"}, /* an interval */
        {"data", NULL, NULL},
    };
    static const column start = {"startTime", marker_start, NULL};
    static const column end = {"endTime", marker_end, NULL};
    size_t count = w->timeline.markers.count;
    write_table(w, "markers", count, columns, USP_COUNT_OF(columns));
    write_column_in_milliseconds(w, &start, count);
    write_column_in_milliseconds(w, &end, count);
    usp_put_char(w->out, '}');
}

/* The tables are written in this order, since each numbers the rows of the next. */
static void write_tables(writer *w, size_t stack_count) {
    static const column stacks[] = {
        {"frame", stack_frame, NULL},
        {"prefix", stack_prefix, NULL},
        {"category", stack_category, NULL},
        {"subcategory", NULL, "0"},
    };
    static const column frames[] = {
        {"func", frame_function, NULL},     {"line", frame_line, NULL},
        {"address", frame_address, NULL},   {"inlineDepth", frame_inline_depth, NULL},
        {"category", frame_category, NULL}, {"subcategory", NULL, "0"},
        {"nativeSymbol", NULL, NULL},       {"innerWindowID", NULL, "0"},
        {"implementation", NULL, NULL},     {"column", NULL, NULL},
    };
    static const column functions[] = {
        {"name", function_name, NULL},         {"fileName", function_file, NULL},
        {"resource", function_resource, NULL}, {"isJS", NULL, "false"},
        {"relevantForJS", NULL, "false"},      {"lineNumber", NULL, NULL},
        {"columnNumber", NULL, NULL},
    };
    static const column resources[] = {
        {"lib", resource_library, NULL},
        {"name", resource_name, NULL},
        {"host", NULL, NULL},
        {"type", NULL, "1"},
    };
    write_closed_table(w, "stackTable", stack_count, stacks, USP_COUNT_OF(stacks));
    write_closed_table(w, "frameTable", w->frames.keys.count, frames, USP_COUNT_OF(frames));
    write_closed_table(w, "funcTable", w->functions.keys.count, functions, USP_COUNT_OF(functions));
    write_closed_table(w, "resourceTable", w->modules.keys.count, resources,
                       USP_COUNT_OF(resources));
    usp_put(w->out, ",\"stringArray\":[");
    for (size_t i = 0; i < w->strings.keys.count; i++) {
        usp_put(w->out, i ? "," : "");
        usp_put_json_string(
            w->out, usp_profile_text(w->profile, (uint32_t)w->strings.keys.items[i]), false);
        usp_block_writer_end_item(&w->blocks);
    }
    usp_put_char(w->out, ']');
}

/* A thread's id comes again after an exec, and the viewer needs unique ids. */
static void write_thread_head(writer *w, const usp_profile_thread *thread) {
    usp_map_value *uses = usp_map_insert(&w->uses_of_tid, thread->tid);
    w->has_memory &= uses != NULL;
    char suffix[24] = "";
    if (uses && uses->number++ > 0)
        usp_format(suffix, sizeof suffix, ".%" PRIu64, uses->number - 1);
    usp_put(w->out, "{\"name\":");
    usp_put_json_string(w->out, usp_profile_text(w->profile, thread->name), false);
    usp_put(w->out, ",\"processName\":");
    usp_put_json_string(w->out, usp_profile_text(w->profile, thread->process_name), false);
    usp_put_format(
        w->out,
        ",\"pid\":\"%" PRIu32 "\",\"tid\":\"%" PRIu32 "%s\",\"isMainThread\":%s,"
        "\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
        "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
        "\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],"
        "\"name\":[]}",
        thread->pid, thread->tid, suffix, thread->pid == thread->tid ? "true" : "false");
}

static void forget_thread(writer *w) {
    usp_numbering_deinit(&w->frames);
    usp_numbering_deinit(&w->functions);
    usp_numbering_deinit(&w->modules);
    usp_numbering_deinit(&w->strings);
    usp_vector_deinit(w->profile->tree.allocator, &w->first_frame_of_function);
    usp_vector_deinit(w->profile->tree.allocator, &w->inline_depth_of_frame);
}

static size_t run_length(const uint64_t *pairs, const uint64_t *end, uint64_t thread) {
    size_t length = 0;
    while (pairs + length < end && pairs[length] >> 32 == thread)
        length++;
    return length;
}

static void write_threads(writer *w) {
    const uint64_t *nodes_end = w->nodes_by_thread + w->node_count;
    const uint64_t *samples_end = w->samples_by_thread + w->sample_count;
    w->nodes = w->nodes_by_thread;
    w->samples = w->samples_by_thread;
    for (size_t thread = 0; thread < w->profile->threads.count && w->has_memory; thread++) {
        size_t stack_count = run_length(w->nodes, nodes_end, thread);
        size_t sample_count = run_length(w->samples, samples_end, thread);
        for (uint32_t row = 0; row < stack_count; row++)
            w->row_of_node[(uint32_t)w->nodes[row]] = row;
        usp_put(w->out, thread == 0 ? "\n" : ",\n");
        write_thread_head(w, &w->profile->threads.items[thread]);
        w->has_memory &= usp_firefox_timeline_fill(&w->timeline, w->samples, sample_count);
        write_samples(w);
        write_markers(w);
        write_tables(w, stack_count);
        usp_put_char(w->out, '}');
        usp_block_writer_end_item(&w->blocks);
        forget_thread(w);
        w->nodes += stack_count;
        w->samples += sample_count;
    }
}

/* A root stands for the thread itself, and is no stack. `row_of_node` serves to hold each node's
 * thread meanwhile. */
static bool group_by_thread(writer *w) {
    const usp_profile *profile = w->profile;
    const usp_call_tree *tree = &profile->tree;
    uint32_t *thread_of_node = w->row_of_node;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        thread_of_node[node] = parent == USP_NO_NODE ? usp_profile_frame_of(profile, node)->owner
                                                     : thread_of_node[parent];
        if (parent != USP_NO_NODE)
            w->nodes_by_thread[w->node_count++] = (uint64_t)thread_of_node[node] << 32 | node;
    }
    size_t candidates = profile->timeline.count ? profile->timeline.count : tree->nodes.count;
    for (size_t i = 0; i < candidates; i++) {
        uint32_t node = profile->timeline.count ? profile->timeline.items[i].node : (uint32_t)i;
        if (usp_profile_weight(profile, node))
            w->samples_by_thread[w->sample_count++] = (uint64_t)thread_of_node[node] << 32 | i;
    }
    return usp_sort_by_high_half(tree->allocator, w->nodes_by_thread, w->node_count) &&
           usp_sort_by_high_half(tree->allocator, w->samples_by_thread, w->sample_count);
}

static void write_member(usp_printer *out, const char *before, const char *name, const char *text) {
    usp_put_format(out, "%s\"%s\":", before, name);
    usp_put_json_string(out, text, false);
}

static void write_library(usp_printer *out, const usp_profile *profile,
                          const usp_profile_module *module) {
    const char *name = usp_profile_text(profile, module->name);
    const char *path = module->path ? module->path : name;
    char id[USP_IDENTITY_TEXT_SIZE];
    write_member(out, "{\"arch\":null,", "name", name);
    write_member(out, ",", "path", path);
    write_member(out, ",", "debugName", name);
    write_member(out, ",", "debugPath", path);
    write_member(out, ",", "breakpadId", usp_identity_debug_id(&module->identity, id));
    write_member(out, ",", "codeId", usp_identity_code_id(&module->identity, id));
    usp_put_char(out, '}');
}

/* The viewer knows no other weights than samples, milliseconds and bytes, and calls all counts
 * samples. Its panel of information can still say what they are. */
static void write_measure(usp_printer *out, const usp_profile *profile) {
    usp_put(out, ",\"extra\":[{\"label\":\"Measure\",\"entries\":[");
    write_member(out, "{\"label\":\"Event\",\"format\":\"string\",", "value", profile->event);
    write_member(out, "},{\"label\":\"Weights\",\"format\":\"string\",", "value",
                 weighs_time(profile) ? "milliseconds" : usp_profile_weight_unit(profile));
    usp_put(out, "}]}]");
}

static bool has_cpu_times(const usp_profile *profile) {
    for (size_t i = 0; i < profile->timeline.count; i++)
        if (profile->timeline.items[i].cpu_us)
            return true;
    return false;
}

static void write_head(const writer *w) {
    usp_printer *out = w->out;
    const usp_profile *profile = w->profile;
    usp_put(out,
            "{\"meta\":{\"version\":24,\"preprocessedProfileVersion\":49,\"symbolicated\":true,"
            "\"processType\":0,\"stackwalk\":1,\"debug\":false,\"markerSchema\":[],"
            "\"usesOnlyOneStackType\":true,\"doesNotUseFrameImplementation\":true,"
            "\"sourceCodeIsNotOnSearchfox\":true,\"categories\":["
            "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"Incomplete\",\"color\":\"red\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"Language\",\"color\":\"green\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"Waiting\",\"color\":\"blue\",\"subcategories\":[\"Other\"]}]");
    write_member(out, ",", "product", usp_profile_title(profile));
    write_measure(out, profile);
    if (w->has_cpu_times)
        usp_put(out, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
                     "\"threadCPUDelta\":\"\\u00b5s\"}");
    usp_put(out, ",\"startTime\":");
    usp_put_signed(out, (int64_t)(profile->start_calendar_ns / USP_NS_PER_MS));
    usp_put(out, ",\"interval\":");
    write_milliseconds(out, profile->interval_ns ? profile->interval_ns : USP_NS_PER_MS);
    usp_put(out, "},\"pages\":[],\"counters\":[],\"libs\":[");
    for (size_t i = 0; i < profile->modules.count; i++) {
        usp_put(out, i ? ",\n" : "\n");
        write_library(out, profile, &profile->modules.items[i]);
    }
    usp_put(out, "],\"threads\":[");
}

usp_status usp_write_firefox(FILE *out, const usp_profile *profile, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    size_t node_count = profile->tree.nodes.count;
    writer w = {
        .out = &w.blocks.printer,
        .profile = profile,
        .has_cpu_times = has_cpu_times(profile),
        .nodes_by_thread = usp_alloc(allocator, node_count, sizeof(uint64_t)),
        .samples_by_thread = usp_alloc(
            allocator, (size_t)usp_max(node_count, profile->timeline.count), sizeof(uint64_t)),
        .row_of_node = usp_alloc(allocator, node_count, sizeof(uint32_t)),
        .timeline.profile = profile,
        .uses_of_tid.allocator = allocator,
        .frames.numbers.allocator = allocator,
        .functions.numbers.allocator = allocator,
        .modules.numbers.allocator = allocator,
        .strings.numbers.allocator = allocator,
    };
    usp_block_writer_init(&w.blocks, out, allocator);
    w.has_memory = w.nodes_by_thread && w.samples_by_thread && w.row_of_node &&
                   usp_firefox_timeline_prepare(&w.timeline) && group_by_thread(&w);
    if (w.has_memory) {
        write_head(&w);
        write_threads(&w);
        usp_put(w.out, "]}\n");
    }
    w.has_memory &= usp_block_writer_finish(&w.blocks);
    usp_free(allocator, w.nodes_by_thread);
    usp_free(allocator, w.samples_by_thread);
    usp_free(allocator, w.row_of_node);
    usp_map_deinit(&w.uses_of_tid);
    usp_firefox_timeline_deinit(&w.timeline);
    return w.has_memory ? USP_OK : usp_fail_memory(err);
}
