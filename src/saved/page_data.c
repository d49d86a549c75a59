#include "saved/page_data.h"

#include "base/text.h"
#include "os/thread.h"
#include "profile/notes.h"
#include "stack/kernel.h"

enum { LATEST_VERSION = 3 };

#define MAX_TIME_NS ((uint64_t)1 << 63)

/* A cursor over one of the flat arrays of numbers. Its failure is the reader's, and is sticky. */
typedef struct cells {
    const char *name;
    const json_t *array;
    size_t next;
} cells;

typedef struct reader {
    usp_profile_builder *builder;
    usp_profile *profile;
    const json_t *data;
    const char *damaged; /* the name of the first field that was found wrong */

    /* For each of the page's own numbers, what it is in the profile. */
    USP_VECTOR(uint32_t) texts;
    USP_VECTOR(usp_profile_thread) threads;
    USP_VECTOR(uint32_t) frames;
    USP_VECTOR(usp_stack_tip) nodes;
} reader;

static void note_damage(reader *r, const char *name) {
    r->damaged = r->damaged ? r->damaged : name;
}

static usp_status check(const reader *r, usp_error *err) {
    return r->damaged ? usp_fail_at(err, USP_E_MALFORMED, r->damaged, USP_NO_OFFSET,
                                    "this part of the page's profile is damaged")
                      : USP_OK;
}

static cells cells_of(const json_t *object, const char *name) {
    return (cells){name, json_object_get(object, name), 0};
}

static cells required_cells(reader *r, const char *name) {
    cells found = cells_of(r->data, name);
    if (!json_is_array(found.array))
        note_damage(r, name);
    return found;
}

static bool has_more(const reader *r, const cells *c) {
    return !r->damaged && c->next < json_array_size(c->array);
}

static json_int_t peek(const cells *c) {
    return json_integer_value(json_array_get(c->array, c->next));
}

/* The next cell, which must be a number below `limit`; else 0. */
static uint64_t take(reader *r, cells *c, uint64_t limit) {
    const json_t *cell = json_array_get(c->array, c->next++);
    json_int_t value = json_integer_value(cell);
    if (json_is_integer(cell) && value >= 0 && (uint64_t)value < limit)
        return (uint64_t)value;
    note_damage(r, c->name);
    return 0;
}

static uint32_t take_u32(reader *r, cells *c) {
    return (uint32_t)take(r, c, usp_bit(32));
}

static uint32_t take_text(reader *r, cells *c) {
    uint64_t index = take(r, c, r->texts.count);
    return r->damaged ? 0 : r->texts.items[index];
}

/* 0 if the field is absent. */
static uint64_t number_in(reader *r, const json_t *object, const char *name, uint64_t limit) {
    json_int_t value = json_integer_value(json_object_get(object, name));
    if (value >= 0 && (uint64_t)value < limit)
        return (uint64_t)value;
    note_damage(r, name);
    return 0;
}

static const char *string_in(reader *r, const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    if (!text)
        note_damage(r, name);
    return text ? text : "";
}

static usp_status read_texts(reader *r, usp_error *err) {
    for (cells c = required_cells(r, "text"); has_more(r, &c); c.next++) {
        const char *text = json_string_value(json_array_get(c.array, c.next));
        uint32_t number = 0;
        if (text)
            USP_TRY(usp_builder_add_text(r->builder, usp_bytes_of_string(text), &number, err));
        else
            note_damage(r, c.name);
        if (!usp_vector_push(r->builder->allocator, &r->texts, number))
            return usp_fail_memory(err);
    }
    return check(r, err);
}

static usp_status add_modules(reader *r, bool *is_language, usp_error *err) {
    for (cells c = cells_of(r->data, "languages"); has_more(r, &c);)
        is_language[take_text(r, &c)] = true;
    for (cells c = required_cells(r, "modules"); has_more(r, &c);) {
        usp_profile_module module = {
            .name = take_text(r, &c), .has_names = true, .has_lines = true, .has_inlines = true};
        module.is_language = is_language[module.name];
        module.is_kernel = strcmp(usp_profile_text(r->profile, module.name), USP_KERNEL_NAME) == 0;
        USP_TRY(usp_builder_add_module(r->builder, module, err));
    }
    return check(r, err);
}

static usp_status read_modules(reader *r, usp_error *err) {
    bool *is_language =
        usp_alloc(r->builder->allocator, r->profile->text.entries.count, sizeof *is_language);
    usp_status status = is_language ? add_modules(r, is_language, err) : usp_fail_memory(err);
    usp_free(r->builder->allocator, is_language);
    return status;
}

static usp_status read_threads(reader *r, usp_error *err) {
    for (cells c = required_cells(r, "threads"); has_more(r, &c);) {
        usp_profile_thread thread = {0};
        thread.pid = take_u32(r, &c);
        thread.tid = take_u32(r, &c);
        thread.name = take_text(r, &c);
        if (!usp_vector_push(r->builder->allocator, &r->threads, thread))
            return usp_fail_memory(err);
    }
    return check(r, err);
}

/* Takes the frame's rows off `all_labels`. */
static usp_status add_thread(reader *r, uint32_t name, uint32_t owner, cells *all_labels,
                             uint32_t *frame, usp_error *err) {
    usp_profile_label labels[USP_MAX_SAVED_LABELS];
    size_t count = 0;
    while (has_more(r, all_labels) && peek(all_labels) == (json_int_t)r->frames.count) {
        if (count == USP_MAX_SAVED_LABELS)
            return usp_fail(
                err, USP_E_LIMIT,
                "has a thread with more than " USP_DIGITS_OF(USP_MAX_SAVED_LABELS) " labels");
        all_labels->next++;
        labels[count].key = take_text(r, all_labels);
        labels[count++].value = take_text(r, all_labels);
    }
    usp_profile_thread thread =
        owner == USP_NO_OWNER ? (usp_profile_thread){0} : r->threads.items[owner];
    thread.process_name = name;
    return usp_builder_add_thread(r->builder, thread, labels, count, frame, err);
}

static uint32_t take_owner(reader *r, cells *c, size_t count) {
    if (peek(c) != -1)
        return (uint32_t)take(r, c, count);
    c->next++;
    return USP_NO_OWNER;
}

static usp_status read_frames(reader *r, usp_error *err) {
    cells labels = cells_of(r->data, "labels");
    for (cells c = required_cells(r, "frames"); has_more(r, &c);) {
        usp_profile_frame frame = {.kind = (uint32_t)take(r, &c, USP_FRAME_IS_INLINED + 1)};
        bool is_thread = frame.kind == USP_FRAME_IS_THREAD;
        uint32_t name = take_text(r, &c);
        frame.owner = take_owner(r, &c, is_thread ? r->threads.count : r->profile->modules.count);
        frame.file = take_text(r, &c);
        frame.line = take_u32(r, &c);
        USP_TRY(check(r, err));
        uint32_t number = 0;
        USP_TRY(is_thread ? add_thread(r, name, frame.owner, &labels, &number, err)
                          : usp_builder_add_frame(r->builder, name, frame, &number, err));
        if (!usp_vector_push(r->builder->allocator, &r->frames, number))
            return usp_fail_memory(err);
    }
    if (has_more(r, &labels))
        note_damage(r, labels.name);
    return check(r, err);
}

/* Takes a frame off `c`, and puts it under the node that lies `distance` back. Only a thread has no
 * parent. */
static usp_status add_node(reader *r, cells *c, uint64_t distance, usp_error *err) {
    uint64_t index = take(r, c, r->frames.count);
    USP_TRY(check(r, err));
    uint32_t frame = r->frames.items[index];
    bool is_thread = r->profile->frames.items[frame].kind == USP_FRAME_IS_THREAD;
    if (distance > r->nodes.count || is_thread != (distance == 0))
        note_damage(r, c->name);
    USP_TRY(check(r, err));
    usp_stack_tip tip = is_thread ? USP_EMPTY_STACK : r->nodes.items[r->nodes.count - distance];
    USP_TRY(usp_builder_descend(r->builder, &tip, frame, err));
    return usp_check_memory(usp_vector_push(r->builder->allocator, &r->nodes, tip), err);
}

/* Versions 1 and 2 give only a word for the weight: its unit, or its type if it is a count. */
static usp_status add_early_columns(reader *r, bool has_samples, usp_error *err) {
    const char *unit = string_in(r, r->data, "unit");
    if (has_samples)
        USP_TRY(usp_builder_add_column(r->builder, "samples", "count", err));
    r->profile->main_column = has_samples;
    if (strcmp(unit, "bytes") == 0)
        return usp_builder_add_column(r->builder, "alloc_space", unit, err);
    if (strcmp(unit, "nanoseconds") == 0)
        return usp_builder_add_column(
            r->builder, strstr(r->profile->event, "wall") ? "wall" : "cpu", unit, err);
    return usp_builder_add_column(r->builder, unit, "count", err);
}

static usp_status read_early_stacks(reader *r, usp_error *err) {
    cells samples = cells_of(r->data, "samples");
    USP_TRY(add_early_columns(r, samples.array != NULL, err));
    r->profile->duration_ns =
        number_in(r, r->data, "durationMs", MAX_TIME_NS / USP_NS_PER_MS) * USP_NS_PER_MS;
    r->profile->quality.lost_samples = number_in(r, r->data, "lost", UINT64_MAX);
    for (cells c = required_cells(r, "nodes"); has_more(r, &c);) {
        USP_TRY(add_node(r, &c, take(r, &c, UINT64_MAX), err));
        uint64_t values[2] = {samples.array ? take(r, &samples, UINT64_MAX) : 0};
        values[r->profile->main_column] = take(r, &c, UINT64_MAX);
        if (values[0] || values[1])
            USP_TRY(usp_builder_add_values(r->builder, r->nodes.items[r->nodes.count - 1], values,
                                           err));
    }
    return check(r, err);
}

static usp_status read_columns(reader *r, usp_error *err) {
    usp_profile *profile = r->profile;
    for (cells c = required_cells(r, "columns"); has_more(r, &c); c.next++) {
        const json_t *column = json_array_get(c.array, c.next);
        const char *type = string_in(r, column, "type");
        USP_TRY(usp_builder_add_column(r->builder, type, string_in(r, column, "unit"), err));
        profile->columns.items[c.next].counts_calls =
            json_is_true(json_object_get(column, "countsCalls"));
    }
    profile->main_column = (size_t)number_in(r, r->data, "mainColumn", profile->columns.count);
    return check(r, err);
}

static usp_status read_nodes(reader *r, usp_error *err) {
    cells branches = required_cells(r, "branches");
    uint64_t last_branch = 0;
    for (cells c = required_cells(r, "nodes"); has_more(r, &c);) {
        uint64_t distance = 1;
        if (has_more(r, &branches) && peek(&branches) == (json_int_t)(c.next - last_branch)) {
            last_branch = c.next;
            branches.next++;
            distance = take(r, &branches, UINT64_MAX);
        }
        USP_TRY(add_node(r, &c, distance, err));
    }
    if (has_more(r, &branches))
        note_damage(r, branches.name);
    return check(r, err);
}

static usp_status read_values(reader *r, usp_error *err) {
    uint64_t node = 0;
    for (cells c = required_cells(r, "stacks"); has_more(r, &c);) {
        uint64_t values[USP_MAX_SAVED_COLUMNS];
        node += take(r, &c, r->nodes.count - node);
        for (size_t i = 0; i < r->profile->columns.count; i++)
            values[i] = take(r, &c, UINT64_MAX);
        USP_TRY(check(r, err));
        USP_TRY(usp_builder_add_values(r->builder, r->nodes.items[node], values, err));
    }
    return check(r, err);
}

static usp_status read_times(reader *r, usp_error *err) {
    usp_profile *profile = r->profile;
    const json_t *times = json_object_get(r->data, "times");
    cells nodes = cells_of(times, "nodes");
    cells counts = cells_of(times, "counts");
    cells spans = cells_of(times, "spans");
    cells weights = cells_of(times, "weights");
    uint64_t microseconds = 0;
    for (cells starts = cells_of(times, "starts"); has_more(r, &starts);) {
        microseconds += take(r, &starts, MAX_TIME_NS / USP_NS_PER_US - microseconds);
        uint64_t node = take(r, &nodes, r->nodes.count);
        uint64_t count = counts.array ? take(r, &counts, UINT32_MAX) : 1;
        uint64_t span =
            spans.array ? take(r, &spans, MAX_TIME_NS / USP_NS_PER_US) * USP_NS_PER_US : 0;
        uint64_t weight = weights.array ? take(r, &weights, UINT64_MAX) : 0;
        USP_TRY(check(r, err));
        usp_timed_sample timed = {.time = microseconds * USP_NS_PER_US,
                                  .weight = weight,
                                  .node = r->nodes.items[node].node};
        const uint64_t *values = usp_call_tree_values(&profile->tree, timed.node);
        if (!values || count == 0)
            continue;
        if (profile->interval_ns)
            timed.repeats =
                usp_min(count - 1, (span + profile->interval_ns / 2) / profile->interval_ns);
        timed.left_out = count - 1 - timed.repeats;
        if (!weights.array && values[0])
            timed.weight = values[usp_profile_measured_column(profile)] / values[0] * count;
        if (!usp_vector_push(r->builder->allocator, &profile->timeline, timed))
            return usp_fail_memory(err);
        profile->detail = USP_DETAIL_TIMELINE;
    }
    return check(r, err);
}

static usp_status read_description(reader *r, usp_error *err) {
    usp_profile *profile = r->profile;
    for (cells c = cells_of(r->data, "facts"); has_more(r, &c); c.next += 2) {
        const char *key = json_string_value(json_array_get(c.array, c.next));
        const char *value = json_string_value(json_array_get(c.array, c.next + 1));
        if (key && value && !usp_profile_add_note(profile, key, value))
            return usp_fail_memory(err);
    }
    profile->interval_ns = number_in(r, r->data, "intervalNs", MAX_TIME_NS);
    profile->duration_ns = number_in(r, r->data, "durationNs", MAX_TIME_NS);
    profile->start_calendar_ns = number_in(r, r->data, "startCalendarNs", MAX_TIME_NS);
    return check(r, err);
}

static usp_status read_data(reader *r, usp_error *err) {
    uint64_t version = number_in(r, r->data, "version", UINT64_MAX);
    if (version > LATEST_VERSION)
        return usp_fail(err, USP_E_UNSUPPORTED, "a later version of unspool wrote this page");
    if (json_object_get(r->data, "comparison"))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is a comparison that 'unspool diff' wrote; name one of its two inputs");
    r->profile->event = string_in(r, r->data, "event");
    if (!usp_profile_keep_words(r->profile, &r->profile->event))
        return usp_fail_memory(err);
    USP_TRY(read_texts(r, err));
    USP_TRY(read_modules(r, err));
    USP_TRY(read_threads(r, err));
    USP_TRY(read_frames(r, err));
    if (version < LATEST_VERSION)
        return read_early_stacks(r, err);
    USP_TRY(read_columns(r, err));
    USP_TRY(read_description(r, err));
    USP_TRY(read_nodes(r, err));
    USP_TRY(read_values(r, err));
    return read_times(r, err);
}

usp_status usp_read_page_data(usp_profile_builder *builder, const json_t *data, usp_error *err) {
    reader r = {.builder = builder, .profile = builder->profile, .data = data};
    usp_status status = read_data(&r, err);
    usp_vector_deinit(builder->allocator, &r.texts);
    usp_vector_deinit(builder->allocator, &r.threads);
    usp_vector_deinit(builder->allocator, &r.frames);
    usp_vector_deinit(builder->allocator, &r.nodes);
    return status;
}
