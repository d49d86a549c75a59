#include "format/perf/description.h"

#include "base/text.h"
#include "machine/arch.h"

#include <inttypes.h>

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_CPU_MODEL = 9,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES,
    FEATURE_DIRECTORY = 24,
    FEATURE_FIRST_OF_SIMPLEPERF = 128,
    FEATURE_COUNT = 256,
};
enum { UPDATE_NAME = 2 };
enum { MISC_BUILD_ID_SIZE = 1 << 15 };
enum { BUILD_ID_SIZE = 20, SECTION_SIZE = 16 };

#define MAX_EVENTS 4096

void usp_perf_description_init(usp_perf_description *description, const usp_allocator *allocator) {
    *description = (usp_perf_description){.event_by_id.allocator = allocator,
                                          .build_id_by_path.allocator = allocator};
    usp_interner_init(&description->text, allocator);
}

void usp_perf_description_deinit(usp_perf_description *description) {
    usp_vector_deinit(description->event_by_id.allocator, &description->events);
    usp_map_deinit(&description->event_by_id);
    usp_map_deinit(&description->build_id_by_path);
    usp_interner_deinit(&description->text);
}

static usp_status keep_text(usp_perf_description *description, const char *text, const char **kept,
                            usp_error *err) {
    uint32_t id = 0;
    if (!usp_interner_add_string(&description->text, text, &id))
        return usp_fail_memory(err);
    *kept = usp_interner_get(&description->text, id);
    return USP_OK;
}

usp_status usp_perf_add_event(usp_perf_description *description,
                              const usp_perf_attributes *attributes, usp_bytes ids,
                              usp_error *err) {
    size_t index = description->events.count;
    if (index == MAX_EVENTS)
        return usp_fail(err, USP_E_LIMIT,
                        "the recording has more than " USP_DIGITS_OF(MAX_EVENTS) " events");
    usp_perf_event event = {*attributes, usp_perf_usual_name(attributes)};
    if (!event.name) {
        char name[48];
        usp_format(name, sizeof name, "event-%" PRIu32 "-0x%" PRIx64, attributes->type,
                   attributes->config);
        USP_TRY(keep_text(description, name, &event.name, err));
    }
    if (!usp_vector_push(description->event_by_id.allocator, &description->events, event))
        return usp_fail_memory(err);
    for (usp_cursor c = usp_cursor_over("event ids", ids); usp_cursor_remaining(&c) >= 8;) {
        usp_map_value *value = usp_map_insert(&description->event_by_id, usp_cursor_u64(&c));
        if (!value)
            return usp_fail_memory(err);
        value->number = index;
    }
    return USP_OK;
}

/* A string's length comes first, and counts its terminator and padding. */
static const char *read_string(usp_cursor *c) {
    const char *text = usp_bytes_string(usp_cursor_bytes(c, usp_cursor_u32(c)), 0);
    return text ? text : "";
}

static usp_status add_build_id(usp_perf_description *description, const usp_perf_record *record,
                               usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    usp_cursor_skip(&c, 4); /* the process */
    usp_bytes id = usp_cursor_bytes(&c, BUILD_ID_SIZE);
    uint8_t size = usp_cursor_u8(&c);
    usp_cursor_skip(&c, 3);
    const char *path = usp_cursor_string(&c);
    usp_perf_mode mode = usp_perf_record_mode(record);
    if (c.failure || mode == USP_PERF_MODE_GUEST_KERNEL || mode == USP_PERF_MODE_GUEST_USER)
        return USP_OK;
    if (record->misc & MISC_BUILD_ID_SIZE)
        id = usp_bytes_clip(id, 0, size);

    uint32_t path_number = 0;
    uint32_t id_number = 0;
    usp_map_value *value = NULL;
    if (usp_interner_add_string(&description->text, path, &path_number) &&
        usp_interner_add(&description->text, id.data, id.size, &id_number))
        value = usp_map_insert(&description->build_id_by_path, path_number);
    if (!value)
        return usp_fail_memory(err);
    value->number = id_number;
    return USP_OK;
}

static usp_status add_build_ids(usp_perf_description *description, usp_cursor *c, usp_error *err) {
    while (usp_cursor_remaining(c) >= USP_PERF_RECORD_HEADER_SIZE) {
        usp_perf_record record = usp_perf_record_at(c->data + c->pos);
        usp_cursor_skip(c, record.bytes.size);
        if (c->failure || record.bytes.size < USP_PERF_RECORD_HEADER_SIZE)
            break;
        USP_TRY(add_build_id(description, &record, err));
    }
    return USP_OK;
}

static usp_status name_events(usp_perf_description *description, usp_cursor *c, usp_error *err) {
    uint32_t count = usp_cursor_u32(c);
    uint32_t attributes_size = usp_cursor_u32(c);
    if (description->may_lack_events && count != description->events.count)
        return USP_OK; /* the names go by position, so they would be those of other events */
    for (size_t i = 0; i < count && i < description->events.count; i++) {
        usp_cursor_skip(c, attributes_size);
        uint32_t id_count = usp_cursor_u32(c);
        const char *name = read_string(c);
        usp_cursor_array(c, id_count, 8);
        if (name[0])
            USP_TRY(keep_text(description, name, &description->events.items[i].name, err));
    }
    return USP_OK;
}

/* A damaged feature costs only what it would have said. */
static usp_status add_feature(usp_perf_description *description, uint64_t feature,
                              usp_bytes contents, usp_error *err) {
    usp_cursor c = usp_cursor_over("feature", contents);
    switch (feature) {
    case FEATURE_BUILD_ID:
        return add_build_ids(description, &c, err);
    case FEATURE_EVENT_NAMES:
        return name_events(description, &c, err);
    case FEATURE_OS_RELEASE: {
        const char *release = read_string(&c);
        return release[0] ? keep_text(description, release, &description->kernel_release, err)
                          : USP_OK;
    }
    case FEATURE_CPU_MODEL:
        return keep_text(description, read_string(&c), &description->cpu_model, err);
    case FEATURE_ARCH:
        description->machine = usp_cpu_from_name(read_string(&c));
        return USP_OK;
    case FEATURE_COMMAND_LINE:
        usp_cursor_skip(&c, 4); /* the count of words */
        description->is_from_simpleperf |=
            usp_starts_with(usp_base_name(read_string(&c)), "simpleperf");
        return USP_OK;
    case FEATURE_DIRECTORY:
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "its samples are in other files; record without --threads");
    default:
        description->is_from_simpleperf |= feature >= FEATURE_FIRST_OF_SIMPLEPERF;
        return USP_OK;
    }
}

bool usp_perf_has_magic(usp_bytes start) {
    return usp_bytes_start_with(start, "PERFILE2", 8) ||
           usp_bytes_start_with(start, "PERFFILE", 8) || usp_bytes_start_with(start, "2ELIFREP", 8);
}

usp_status usp_perf_recognise(usp_bytes start, bool *is_piped, usp_error *err) {
    if (start.size == 0)
        return usp_fail(err, USP_E_MALFORMED, "is empty");
    if (usp_bytes_start_with(start, "2ELIFREP", 8))
        return usp_fail(err, USP_E_UNSUPPORTED, "big-endian recordings are not supported");
    if (!usp_perf_has_magic(start))
        return usp_fail_at(err, USP_E_MALFORMED, "header", 0,
                           "this is not a perf recording; make one with 'perf record'");
    usp_cursor c = usp_cursor_at("header", start, 8);
    *is_piped = usp_cursor_u64(&c) == USP_PERF_PIPE_HEADER_SIZE;
    return usp_cursor_check(&c, err);
}

/* Reads an offset and a size, and gives as much of that section as the file holds. False if the
 * section is cut short. */
static bool read_section(usp_cursor *c, usp_bytes file, uint64_t *offset, usp_bytes *bytes) {
    *offset = usp_cursor_u64(c);
    uint64_t size = usp_cursor_u64(c);
    *bytes = usp_bytes_clip(file, *offset, size);
    return !c->failure && bytes->size == size;
}

static usp_status add_events(usp_perf_description *description, usp_bytes file, usp_cursor table,
                             uint64_t entry_size, usp_error *err) {
    uint64_t unclaimed = file.size; /* so that events cannot each claim the whole file as ids */
    while (usp_cursor_remaining(&table)) {
        usp_cursor entry = usp_cursor_split(&table, entry_size);
        usp_perf_attributes attributes;
        usp_perf_read_attributes(&entry, &attributes);
        usp_cursor_seek(&entry, entry.size - SECTION_SIZE);
        uint64_t offset = 0;
        usp_bytes ids;
        if (!read_section(&entry, file, &offset, &ids) || ids.size > unclaimed)
            usp_cursor_fail(&entry, "an event's ids lie outside the file");
        USP_TRY(usp_cursor_check(&entry, err));
        unclaimed -= ids.size;
        USP_TRY(usp_perf_add_event(description, &attributes, ids, err));
    }
    return USP_OK;
}

static usp_status add_features(usp_perf_description *description, usp_bytes file, usp_bytes present,
                               usp_perf_data_section *data, usp_error *err) {
    usp_cursor table = usp_cursor_at("features", file, data->offset + data->bytes.size);
    for (size_t feature = 0; feature < present.size * 8; feature++) {
        if (!(present.data[feature / 8] >> feature % 8 & 1))
            continue;
        uint64_t offset = 0;
        usp_bytes contents;
        data->is_cut_short |= !read_section(&table, file, &offset, &contents);
        USP_TRY(add_feature(description, feature, contents, err));
    }
    return USP_OK;
}

usp_status usp_perf_describe_file(usp_perf_description *description, usp_bytes file,
                                  usp_perf_data_section *data, usp_error *err) {
    usp_cursor c = usp_cursor_at("header", file, 8);
    uint64_t header_size = usp_cursor_u64(&c);
    uint64_t entry_size = usp_cursor_u64(&c);
    uint64_t events_offset = 0;
    usp_bytes events;
    if (!read_section(&c, file, &events_offset, &events) || events.size == 0)
        usp_cursor_fail(&c, "the list of events is empty or lies outside the file");
    *data = (usp_perf_data_section){0};
    data->is_cut_short = !read_section(&c, file, &data->offset, &data->bytes);
    if (data->offset < c.pos || data->offset > file.size)
        usp_cursor_fail(&c, "the data starts outside the file");
    usp_cursor_skip(&c, SECTION_SIZE); /* event types, long unused */
    usp_bytes present = usp_cursor_bytes(&c, header_size > c.pos ? FEATURE_COUNT / 8 : 0);
    USP_TRY(usp_cursor_check(&c, err));

    usp_cursor list = usp_cursor_at("events", file, events_offset);
    USP_TRY(add_events(description, file, usp_cursor_split(&list, events.size), entry_size, err));
    /* perf fills in the size last, so it stays 0 if perf is killed. */
    if (data->bytes.size == 0) {
        data->bytes = usp_bytes_clip(file, data->offset, UINT64_MAX);
        data->is_cut_short = true;
    }
    return data->is_cut_short ? USP_OK : add_features(description, file, present, data, err);
}

static usp_status update_event(usp_perf_description *description, usp_cursor *c, usp_error *err) {
    uint64_t kind = usp_cursor_u64(c);
    const usp_map_value *index = usp_map_find(&description->event_by_id, usp_cursor_u64(c));
    const char *name = usp_cursor_string(c);
    if (kind != UPDATE_NAME || !index || !name[0])
        return USP_OK;
    return keep_text(description, name, &description->events.items[index->number].name, err);
}

usp_status usp_perf_describe_record(usp_perf_description *description,
                                    const usp_perf_record *record, usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    switch (record->type) {
    case USP_PERF_HEADER_ATTR: {
        usp_perf_attributes attributes;
        usp_perf_read_attributes(&c, &attributes);
        description->may_lack_events |= c.failure != NULL;
        USP_TRY(usp_cursor_check(&c, err));
        return usp_perf_add_event(description, &attributes,
                                  usp_cursor_bytes(&c, usp_cursor_remaining(&c)), err);
    }
    case USP_PERF_HEADER_FEATURE: {
        uint64_t feature = usp_cursor_u64(&c);
        return add_feature(description, feature, usp_cursor_bytes(&c, usp_cursor_remaining(&c)),
                           err);
    }
    case USP_PERF_HEADER_BUILD_ID:
        return add_build_id(description, record, err);
    case USP_PERF_TIME_CONV:
        description->clock = usp_perf_read_clock(record);
        return USP_OK;
    case USP_PERF_EVENT_UPDATE:
        return update_event(description, &c, err);
    default:
        return USP_OK;
    }
}

bool usp_perf_event_with_id(usp_perf_description *description, uint64_t id, size_t *index) {
    const usp_map_value *found = usp_map_find(&description->event_by_id, id);
    *index = found ? (size_t)found->number : 0;
    return found != NULL;
}

bool usp_perf_event_of(usp_perf_description *description, const usp_perf_record *record,
                       size_t *index) {
    *index = 0;
    if (description->events.count == 0)
        return false;
    uint64_t id = 0;
    if ((description->events.count == 1 && !description->may_lack_events) ||
        !usp_perf_record_id(record, &description->events.items[0].attributes, &id))
        return true;
    /* The records that perf makes up have no id. */
    return usp_perf_event_with_id(description, id, index) || id == 0;
}

usp_bytes usp_perf_build_id_of(usp_perf_description *description, const char *path) {
    uint32_t number = 0;
    const usp_map_value *id = NULL;
    if (description->build_id_by_path.count &&
        usp_interner_add_string(&description->text, path, &number))
        id = usp_map_find(&description->build_id_by_path, number);
    return id ? description->text.entries.items[id->number] : (usp_bytes){0};
}
