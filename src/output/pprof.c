/* pprof's profile.proto, before compression. Processes and threads become labels. */
#include "format/pprof.h"

#include "base/map.h"
#include "base/text.h"
#include "output/locations.h"
#include "output/profile_formats.h"
#include "output/protobuf.h"
#include "profile/notes.h"

enum { LARGE_WRITE = 64 << 10 };

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    /* The profile is a comparison's. It then has one value, and its first side is pprof's base. */
    bool is_comparison;
    size_t column_count;
    uint64_t base_key, base_value;
    usp_message top, entry, part, location_ids;
    uint64_t string_count;
    uint64_t process_key, thread_key, pid_key, tid_key;
    uint64_t *load_addresses; /* for each module */
    uint32_t *mapping_ids;    /* likewise */
    usp_locations locations;
    bool *is_written; /* for each location */
    USP_VECTOR(char) note;
    usp_map function_ids; /* by name and file */
} writer;

static void flush_if_large(writer *w) {
    if (w->top.bytes.count >= LARGE_WRITE)
        usp_message_flush(&w->top, w->out);
}

static void finish_entry(writer *w, unsigned field) {
    usp_message_add_inner(&w->top, field, &w->entry);
    flush_if_large(w);
}

static uint64_t add_string(writer *w, const char *text) {
    usp_message_add_string(&w->top, PROFILE_STRING, text);
    return w->string_count++;
}

/* Returns the index of `type` in the table of strings. */
static uint64_t write_value_type(writer *w, unsigned field, const char *type, const char *unit) {
    uint64_t name = add_string(w, type);
    usp_message_add_number(&w->entry, TYPE_NAME, name);
    usp_message_add_number(&w->entry, TYPE_UNIT, add_string(w, unit));
    finish_entry(w, field);
    return name;
}

static void write_period_of(writer *w, const usp_profile_column *column, uint64_t period) {
    write_value_type(w, PROFILE_PERIOD_TYPE, column->type, column->unit);
    usp_message_add_number(&w->top, PROFILE_PERIOD, period);
}

/* Where the kernel adapts the period to keep a rate, the format has room only for the mean. */
static void write_period(writer *w) {
    const usp_profile *profile = w->profile;
    size_t column = usp_profile_measured_column(profile);
    const usp_profile_column *event = &profile->columns.items[column];
    if (column == 0 || !usp_profile_counts_samples(profile))
        return;
    if (profile->interval_ns && strcmp(event->unit, "nanoseconds") == 0) {
        write_period_of(w, event, profile->interval_ns);
        return;
    }
    uint64_t total = usp_profile_whole(profile, column);
    if (profile->sample_count)
        write_period_of(w, event, (total + profile->sample_count / 2) / profile->sample_count);
}

static void write_note(void *state, const char *key, const char *value) {
    writer *w = state;
    size_t size = sizeof USP_PPROF_NOTE_PREFIX + strlen(key) + 1 + strlen(value);
    if (!usp_vector_reserve(w->top.allocator, &w->note, size)) {
        w->top.has_failed = true;
        return;
    }
    usp_format(w->note.items, size, USP_PPROF_NOTE_PREFIX "%s %s", key, value);
    usp_message_add_number(&w->top, PROFILE_COMMENT, add_string(w, w->note.items));
}

static void write_notes(writer *w) {
    const usp_profile *profile = w->profile;
    usp_profile_give_notes(profile, write_note, w);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const usp_profile_module *module = &profile->modules.items[i];
        if (module->is_language || module->is_kernel)
            write_note(w, module->is_language ? "language" : "kernel",
                       usp_profile_text(profile, module->name));
    }
}

static void write_description(writer *w) {
    const usp_profile *profile = w->profile;
    for (size_t i = 0; i < w->column_count; i++) {
        const usp_profile_column *column = &profile->columns.items[i];
        uint64_t type = write_value_type(w, PROFILE_SAMPLE_TYPE, column->type, column->unit);
        if (i == profile->main_column)
            usp_message_add_number(&w->top, PROFILE_DEFAULT_SAMPLE_TYPE, type);
    }
    write_period(w);
    write_notes(w);
    usp_message_add_number(&w->top, PROFILE_TIME, profile->start_calendar_ns);
    usp_message_add_number(&w->top, PROFILE_DURATION, profile->duration_ns);
    w->process_key = add_string(w, "process");
    w->thread_key = add_string(w, "thread");
    w->pid_key = add_string(w, "pid");
    w->tid_key = add_string(w, "tid");
    if (w->is_comparison) {
        w->base_key = add_string(w, "pprof::base");
        w->base_value = add_string(w, "true");
    }
}

static void write_mapping(writer *w, size_t index, uint32_t id) {
    const usp_profile_module *module = &w->profile->modules.items[index];
    w->mapping_ids[index] = id;
    usp_module_placement placement = usp_place_module(module, id);
    w->load_addresses[index] = placement.load_address;
    usp_message_add_number(&w->entry, MAPPING_ID, id);
    usp_message_add_number(&w->entry, MAPPING_FILE_OFFSET, placement.file_offset);
    usp_message_add_number(&w->entry, MAPPING_START, placement.start);
    usp_message_add_number(&w->entry, MAPPING_LIMIT, placement.limit);
    uint64_t path = module->name;
    if (module->path) {
        char text[USP_IDENTITY_TEXT_SIZE];
        usp_identity_code_id(&module->identity, text);
        usp_message_add_number(&w->entry, MAPPING_BUILD_ID, add_string(w, text));
        path = add_string(w, module->path);
    }
    usp_message_add_number(&w->entry, MAPPING_PATH, path);
    /* pprof looks for the symbols of a mapping that has none of these. */
    usp_message_add_number(&w->entry, MAPPING_HAS_FUNCTIONS, module->has_names);
    usp_message_add_number(&w->entry, MAPPING_HAS_FILES, module->has_lines);
    usp_message_add_number(&w->entry, MAPPING_HAS_LINES, module->has_lines);
    usp_message_add_number(&w->entry, MAPPING_HAS_INLINES, module->has_inlines);
    finish_entry(w, PROFILE_MAPPING);
}

/* Stands for a program that no stack reaches, so that no library is taken for it. */
static void write_absent_program(writer *w, uint32_t id) {
    usp_message_add_number(&w->entry, MAPPING_ID, id);
    usp_message_add_number(&w->entry, MAPPING_PATH, add_string(w, usp_profile_title(w->profile)));
    finish_entry(w, PROFILE_MAPPING);
}

/* The format says that the first mapping is the main binary. */
static void write_mappings(writer *w) {
    const usp_profile *profile = w->profile;
    uint32_t program = USP_NO_OWNER;
    w->top.has_failed |= !usp_profile_find_main_module(profile, &program);
    uint32_t count = 0;
    if (program != USP_NO_OWNER)
        write_mapping(w, program, ++count);
    else if (profile->modules.count)
        write_absent_program(w, ++count);
    for (size_t i = 0; i < profile->modules.count; i++)
        if (i != program)
            write_mapping(w, i, ++count);
}

static uint64_t function_id(writer *w, const usp_profile_frame *frame) {
    usp_map_value *id =
        usp_map_insert(&w->function_ids, (uint64_t)frame->function << 32 | frame->file);
    w->top.has_failed |= !id;
    if (id && id->number == 0) {
        id->number = w->function_ids.count;
        usp_message_add_number(&w->part, FUNCTION_ID, id->number);
        usp_message_add_number(&w->part, FUNCTION_NAME, usp_profile_name_of(w->profile, frame));
        usp_message_add_number(&w->part, FUNCTION_FILE, frame->file);
        if (frame->file == w->profile->functions.items[frame->function].file)
            usp_message_add_number(&w->part, FUNCTION_START_LINE,
                                   w->locations.start_lines[frame->function]);
        usp_message_add_inner(&w->top, PROFILE_FUNCTION, &w->part);
    }
    return id ? id->number : 0;
}

/* `node` is the location's innermost node. */
static void write_location(writer *w, uint32_t node, uint32_t id) {
    const usp_profile *profile = w->profile;
    const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
    usp_message_add_number(&w->entry, LOCATION_ID, id);
    if (frame->owner != USP_NO_OWNER)
        usp_message_add_number(&w->entry, LOCATION_MAPPING, w->mapping_ids[frame->owner]);
    usp_message_add_number(
        &w->entry, LOCATION_ADDRESS,
        usp_address_of_frame(profile, frame,
                             frame->owner == USP_NO_OWNER ? 0 : w->load_addresses[frame->owner]));
    for (bool has_more = true; has_more; node = profile->tree.nodes.items[node].parent) {
        frame = usp_profile_frame_of(profile, node);
        uint64_t function = function_id(w, frame);
        usp_message_add_number(&w->part, LINE_FUNCTION, function);
        usp_message_add_number(&w->part, LINE_NUMBER, frame->line);
        usp_message_add_inner(&w->entry, LOCATION_LINE, &w->part);
        has_more = usp_shares_callers_location(profile, node);
    }
    finish_entry(w, PROFILE_LOCATION);
}

static void add_label(writer *w, uint64_t key, unsigned field, uint64_t value) {
    usp_message_add_number(&w->part, LABEL_KEY, key);
    usp_message_add_number(&w->part, field, value);
    usp_message_add_inner(&w->entry, SAMPLE_LABEL, &w->part);
}

static void write_sample(writer *w, uint32_t leaf, const uint64_t *values, bool is_base) {
    const usp_profile *profile = w->profile;
    uint32_t node = leaf;
    for (; !usp_node_is_thread(profile, node); node = w->locations.caller_of_node[node]) {
        uint32_t id = w->locations.location_of_node[node];
        if (!w->is_written[id])
            write_location(w, node, id);
        w->is_written[id] = true;
        usp_message_add_varint(&w->location_ids, id);
    }
    usp_message_add_inner(&w->entry, SAMPLE_LOCATIONS, &w->location_ids);

    for (size_t i = 0; i < w->column_count; i++)
        usp_message_add_varint(&w->part, is_base ? 0 - values[i] : values[i]);
    usp_message_add_inner(&w->entry, SAMPLE_VALUES, &w->part);

    const usp_profile_frame *root = usp_profile_frame_of(profile, node);
    const usp_profile_thread *thread = &profile->threads.items[root->owner];
    add_label(w, w->process_key, LABEL_TEXT, thread->process_name);
    add_label(w, w->thread_key, LABEL_TEXT, thread->name);
    add_label(w, w->pid_key, LABEL_NUMBER, thread->pid);
    add_label(w, w->tid_key, LABEL_NUMBER, thread->tid);
    size_t label_count = 0;
    const usp_profile_label *labels = usp_profile_labels_of(profile, root, &label_count);
    for (size_t i = 0; i < label_count; i++)
        add_label(w, labels[i].key, LABEL_TEXT, labels[i].value);
    if (is_base)
        add_label(w, w->base_key, LABEL_TEXT, w->base_value);
    finish_entry(w, PROFILE_SAMPLE);
}

static void write_profile(writer *w) {
    const usp_profile *profile = w->profile;
    for (uint32_t i = 0; i < profile->text.entries.count; i++) {
        add_string(w, usp_profile_text(profile, i));
        flush_if_large(w);
    }
    write_description(w);
    write_mappings(w);
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        if (values && !w->is_comparison)
            write_sample(w, node, values, false);
        for (usp_side side = 0; values && w->is_comparison && side < USP_SIDE_COUNT; side++)
            if (values[side])
                write_sample(w, node, &values[side], side == USP_BEFORE);
    }
    usp_message_flush(&w->top, w->out);
}

static usp_status write_file(FILE *out, const usp_profile *profile, bool is_comparison,
                             usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer w = {
        .out = out,
        .profile = profile,
        .is_comparison = is_comparison,
        .column_count = is_comparison ? 1 : profile->tree.column_count,
        .top.allocator = allocator,
        .entry.allocator = allocator,
        .part.allocator = allocator,
        .location_ids.allocator = allocator,
        .load_addresses = usp_alloc(allocator, profile->modules.count, sizeof *w.load_addresses),
        .mapping_ids = usp_alloc(allocator, profile->modules.count, sizeof *w.mapping_ids),
        .function_ids.allocator = allocator,
    };
    if (usp_locations_init(&w.locations, profile))
        w.is_written = usp_alloc(allocator, w.locations.limit, sizeof *w.is_written);
    w.top.has_failed = !w.load_addresses || !w.mapping_ids || !w.is_written;
    if (!w.top.has_failed)
        write_profile(&w);
    usp_message_deinit(&w.top);
    usp_message_deinit(&w.entry);
    usp_message_deinit(&w.part);
    usp_message_deinit(&w.location_ids);
    usp_free(allocator, w.load_addresses);
    usp_free(allocator, w.mapping_ids);
    usp_locations_deinit(&w.locations);
    usp_free(allocator, w.is_written);
    usp_vector_deinit(allocator, &w.note);
    usp_map_deinit(&w.function_ids);
    return w.top.has_failed ? usp_fail_memory(err) : USP_OK;
}

usp_status usp_write_pprof(FILE *out, const usp_profile *profile, usp_error *err) {
    return write_file(out, profile, false, err);
}

usp_status usp_write_pprof_comparison(FILE *out, const usp_presentation *shown, usp_error *err) {
    return write_file(out, shown->profile, true, err);
}
