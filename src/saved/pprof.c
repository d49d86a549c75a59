/* Reads pprof's profile.proto. Its messages come in any order and refer to each other, so the file
 * is passed over once for each kind of them. */
#include "format/pprof.h"

#include "base/text.h"
#include "format/protobuf.h"
#include "profile/notes.h"
#include "saved/pprof_tables.h"
#include "saved/reader.h"

#include <inttypes.h>

enum { FIELDS_TO_RECOGNISE = 4, LAST_KNOWN_FIELD = 15, NOTE_KEY_SIZE = 32 };

typedef struct reader {
    usp_pprof_tables tables;
    usp_profile *profile;
    usp_cursor file;
    uint32_t process_key, thread_key, pid_key, tid_key; /* numbers in the profile's text */
    bool has_processes; /* samples have a "process" label, as in our files */
    bool has_negative_values;
    const char *period_unit;
    usp_map seen_comments;

    /* Of the sample that is being read. */
    USP_VECTOR(uint64_t) locations;
    usp_profile_thread thread;
    usp_profile_label labels[USP_MAX_SAVED_LABELS];
    size_t label_count, value_count;
    uint64_t values[USP_MAX_SAVED_COLUMNS];
} reader;

static bool is_binary(usp_bytes contents) {
    for (size_t i = 0; i < contents.size; i++)
        if (contents.data[i] < '\t')
            return true;
    return false;
}

/* The format has no magic number, and text may start like it by chance. */
static bool recognises(usp_bytes contents) {
    usp_cursor file = usp_cursor_over("pprof data", contents);
    usp_field field;
    size_t count = 0;
    while (count < FIELDS_TO_RECOGNISE && usp_next_field(&file, &field) &&
           field.number <= LAST_KNOWN_FIELD)
        count++;
    return count == FIELDS_TO_RECOGNISE && is_binary(contents);
}

static usp_status find_string(reader *r, const usp_cursor *message, uint64_t index,
                              const char **text, usp_error *err) {
    uint32_t number = 0;
    USP_TRY(usp_pprof_find_text(&r->tables, message, index, &number, err));
    *text = usp_profile_text(r->profile, number);
    return USP_OK;
}

static usp_status read_value_type(reader *r, usp_cursor message, usp_profile_column *column,
                                  usp_error *err) {
    uint64_t fields[TYPE_UNIT + 1];
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    USP_TRY(find_string(r, &message, fields[TYPE_NAME], &column->type, err));
    return find_string(r, &message, fields[TYPE_UNIT], &column->unit, err);
}

/* node's profilers count in a column that they name "sample". */
static usp_status add_column(reader *r, usp_cursor message, usp_error *err) {
    usp_profile_column column;
    USP_TRY(read_value_type(r, message, &column, err));
    return usp_builder_add_column(r->tables.builder,
                                  strcmp(column.type, "sample") == 0 ? "samples" : column.type,
                                  column.unit, err);
}

static usp_status take_period_type(reader *r, usp_cursor message, usp_error *err) {
    usp_profile_column column;
    USP_TRY(read_value_type(r, message, &column, err));
    r->period_unit = column.unit;
    return USP_OK;
}

static usp_status note_module(reader *r, const char *name, usp_pprof_module_kind kind,
                              usp_error *err) {
    uint32_t number = 0;
    USP_TRY(usp_builder_add_text(r->tables.builder, usp_bytes_of_string(name), &number, err));
    usp_map_value *known = usp_map_insert(&r->tables.kinds_of_module, number);
    if (known)
        known->number = kind;
    return usp_check_memory(known, err);
}

static usp_status take_note(reader *r, const char *note, usp_error *err) {
    char key[NOTE_KEY_SIZE];
    const char *space = strchr(note, ' ');
    r->tables.is_ours = true;
    if (!space || !usp_format(key, sizeof key, "%.*s", (int)(space - note), note))
        return USP_OK;
    if (strcmp(key, "language") == 0)
        return note_module(r, space + 1, USP_PPROF_LANGUAGE, err);
    if (strcmp(key, "kernel") == 0)
        return note_module(r, space + 1, USP_PPROF_KERNEL, err);
    return usp_check_memory(usp_profile_add_note(r->profile, key, space + 1), err);
}

static usp_status take_comments(reader *r, usp_cursor indexes, usp_error *err) {
    while (usp_cursor_remaining(&indexes)) {
        uint64_t index = usp_cursor_uleb128(&indexes);
        const char *text = NULL;
        USP_TRY(find_string(r, &indexes, index, &text, err));
        usp_map_value *seen = usp_map_insert(&r->seen_comments, index);
        if (!seen)
            return usp_fail_memory(err);
        if (seen->number++ == 0 && usp_starts_with(text, USP_PPROF_NOTE_PREFIX))
            USP_TRY(take_note(r, text + strlen(USP_PPROF_NOTE_PREFIX), err));
    }
    return usp_cursor_check(&indexes, err);
}

/* A profile's labels are text, so a number becomes its digits. */
static usp_status take_label(reader *r, usp_cursor message, usp_error *err) {
    uint64_t fields[LABEL_NUMBER + 1];
    usp_profile_label label;
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    USP_TRY(usp_pprof_find_text(&r->tables, &message, fields[LABEL_KEY], &label.key, err));
    USP_TRY(usp_pprof_find_text(&r->tables, &message, fields[LABEL_TEXT], &label.value, err));
    bool is_id = label.value == 0 && fields[LABEL_NUMBER] <= UINT32_MAX;
    if (is_id && (label.key == r->pid_key || label.key == r->tid_key)) {
        *(label.key == r->pid_key ? &r->thread.pid : &r->thread.tid) =
            (uint32_t)fields[LABEL_NUMBER];
        return USP_OK;
    }
    if (fields[LABEL_TEXT] == 0) {
        char digits[USP_GROUPED_NUMBER_SIZE];
        usp_format(digits, sizeof digits, "%" PRId64, (int64_t)fields[LABEL_NUMBER]);
        USP_TRY(usp_builder_add_text(r->tables.builder, usp_bytes_of_string(digits), &label.value,
                                     err));
    }
    if (label.key == r->process_key) {
        r->thread.process_name = label.value;
        r->has_processes = true;
    } else if (label.key == r->thread_key) {
        r->thread.name = label.value;
    } else if (r->label_count < USP_MAX_SAVED_LABELS) {
        r->labels[r->label_count++] = label;
    } else {
        return usp_fail(
            err, USP_E_LIMIT,
            "has a sample with more than " USP_DIGITS_OF(USP_MAX_SAVED_LABELS) " labels");
    }
    return USP_OK;
}

static usp_status take_values(reader *r, usp_cursor values, usp_error *err) {
    for (; usp_cursor_remaining(&values); r->value_count++) {
        uint64_t value = usp_cursor_uleb128(&values);
        r->has_negative_values |= value > INT64_MAX;
        if (r->value_count < USP_MAX_SAVED_COLUMNS)
            r->values[r->value_count] = value > INT64_MAX ? 0 : value;
    }
    return usp_cursor_check(&values, err);
}

/* Too deep a stack keeps one location more than the limit, so that the builder refuses it. */
static usp_status take_locations(reader *r, usp_cursor ids, usp_error *err) {
    while (usp_cursor_remaining(&ids) && r->locations.count <= USP_MAX_SAVED_DEPTH)
        if (!usp_vector_push(r->tables.builder->allocator, &r->locations, usp_cursor_uleb128(&ids)))
            return usp_fail_memory(err);
    return usp_cursor_check(&ids, err);
}

static usp_status take_sample_fields(reader *r, usp_cursor message, usp_error *err) {
    r->locations.count = r->label_count = r->value_count = 0;
    r->thread = (usp_profile_thread){.process_name = r->tables.program_name};
    for (usp_field field; usp_next_field(&message, &field);) {
        if (field.number == SAMPLE_LOCATIONS)
            USP_TRY(take_locations(r, field.contents, err));
        else if (field.number == SAMPLE_VALUES)
            USP_TRY(take_values(r, field.contents, err));
        else if (field.number == SAMPLE_LABEL)
            USP_TRY(take_label(r, field.contents, err));
    }
    return usp_cursor_check(&message, err);
}

static usp_status add_sample(reader *r, usp_cursor message, usp_error *err) {
    usp_profile_builder *builder = r->tables.builder;
    USP_TRY(take_sample_fields(r, message, err));
    if (r->value_count != r->profile->columns.count)
        return usp_pprof_fail(&message, "a sample does not have one value for each sample type",
                              err);
    uint32_t root = 0;
    usp_stack_tip tip = USP_EMPTY_STACK;
    USP_TRY(usp_builder_add_thread(builder, r->thread, r->labels, r->label_count, &root, err));
    USP_TRY(usp_builder_descend(builder, &tip, root, err));
    for (size_t i = r->locations.count; i-- > 0;)
        USP_TRY(usp_pprof_descend(&r->tables, &message, r->locations.items[i], &tip, err));
    return usp_builder_add_values(builder, tip, r->values, err);
}

static usp_status take_field(reader *r, const usp_field *field, usp_error *err) {
    switch (field->number) {
    case PROFILE_STRING:
        return usp_pprof_add_string(&r->tables, field->contents, err);
    case PROFILE_SAMPLE_TYPE:
        return add_column(r, field->contents, err);
    case PROFILE_PERIOD_TYPE:
        return take_period_type(r, field->contents, err);
    case PROFILE_COMMENT:
        return take_comments(r, field->contents, err);
    case PROFILE_MAPPING:
        return usp_pprof_add_mapping(&r->tables, field->contents, err);
    case PROFILE_FUNCTION:
        return usp_pprof_add_function(&r->tables, field->contents, err);
    case PROFILE_LOCATION:
        return usp_pprof_add_location(&r->tables, field->contents, err);
    default:
        return add_sample(r, field->contents, err);
    }
}

static usp_status take_all(reader *r, uint64_t number, usp_error *err) {
    usp_cursor rest = r->file;
    for (usp_field field; usp_next_field(&rest, &field);)
        if (field.number == number)
            USP_TRY(take_field(r, &field, err));
    return usp_cursor_check(&rest, err);
}

/* Whether every stack has the same weight for each of its samples. */
static bool weighs_evenly(const usp_profile *profile) {
    const usp_call_tree *tree = &profile->tree;
    uint64_t each = 0;
    for (size_t at = 0; at < tree->values.count; at += tree->column_count) {
        uint64_t samples = tree->values.items[at];
        uint64_t weight = tree->values.items[at + profile->main_column];
        if (samples == 0 || weight % samples || (at > 0 && weight / samples != each))
            return false;
        each = weight / samples;
    }
    return true;
}

/* The main column is the one that the file prefers, or else the last. As in a recording, it is the
 * number of samples where those all weigh the same. */
static void choose_main_column(usp_profile *profile, const char *preferred) {
    size_t last = profile->columns.count - 1;
    profile->main_column = last;
    for (size_t i = 0; i <= last; i++) {
        if (strcmp(profile->columns.items[i].type, preferred) == 0) {
            profile->main_column = i;
            return;
        }
    }
    if (usp_profile_counts_samples(profile) && weighs_evenly(profile))
        profile->main_column = 0;
}

static usp_status describe(reader *r, usp_error *err) {
    usp_profile *profile = r->profile;
    uint64_t fields[PROFILE_DEFAULT_SAMPLE_TYPE + 1];
    const char *preferred = NULL;
    USP_TRY(usp_read_numbers(r->file, fields, USP_COUNT_OF(fields), err));
    USP_TRY(find_string(r, &r->file, fields[PROFILE_DEFAULT_SAMPLE_TYPE], &preferred, err));
    choose_main_column(profile, preferred);
    if (fields[PROFILE_TIME] <= INT64_MAX)
        profile->start_calendar_ns = fields[PROFILE_TIME];
    if (fields[PROFILE_DURATION] <= INT64_MAX)
        profile->duration_ns = fields[PROFILE_DURATION];
    if (!r->tables.is_ours) {
        profile->event = profile->columns.items[usp_profile_measured_column(profile)].type;
        profile->quality.has_unmarked_stacks = !r->has_processes;
        uint64_t period = fields[PROFILE_PERIOD] <= INT64_MAX ? fields[PROFILE_PERIOD] : 0;
        profile->interval_ns = strcmp(r->period_unit, "nanoseconds") == 0 ? period : 0;
        profile->interval_bytes = strcmp(r->period_unit, "bytes") == 0 ? period : 0;
    }
    if (r->has_negative_values)
        usp_fail(&r->tables.builder->warning, USP_E_UNSUPPORTED,
                 "negative values, as in a difference of two profiles, are taken for 0");
    return USP_OK;
}

static usp_status read_messages(reader *r, usp_error *err) {
    static const uint64_t order[] = {PROFILE_PERIOD_TYPE, PROFILE_COMMENT,  PROFILE_MAPPING,
                                     PROFILE_FUNCTION,    PROFILE_LOCATION, PROFILE_SAMPLE};
    if (!usp_profile_add_text(r->profile, "process", &r->process_key) ||
        !usp_profile_add_text(r->profile, "thread", &r->thread_key) ||
        !usp_profile_add_text(r->profile, "pid", &r->pid_key) ||
        !usp_profile_add_text(r->profile, "tid", &r->tid_key))
        return usp_fail_memory(err);
    USP_TRY(take_all(r, PROFILE_STRING, err));
    USP_TRY(take_all(r, PROFILE_SAMPLE_TYPE, err));
    if (r->profile->columns.count == 0)
        return usp_pprof_fail(&r->file, "the profile has no sample types", err);
    for (size_t i = 0; i < USP_COUNT_OF(order); i++)
        USP_TRY(take_all(r, order[i], err));
    return describe(r, err);
}

static usp_status read_pprof(usp_profile_builder *builder, usp_bytes contents, usp_error *err) {
    reader r = {.profile = builder->profile,
                .file = usp_cursor_over("pprof data", contents),
                .period_unit = "",
                .seen_comments.allocator = builder->allocator};
    usp_pprof_tables_init(&r.tables, builder);
    usp_status status = read_messages(&r, err);
    usp_pprof_tables_deinit(&r.tables);
    usp_vector_deinit(builder->allocator, &r.locations);
    usp_map_deinit(&r.seen_comments);
    return status;
}

const usp_profile_reader usp_pprof_reader = {recognises, read_pprof};
