#include "format/minidump/annotations.h"

/* The limit is for all lists together, since many modules could point to one long list. */
#define MAX_ENTRIES 65536

enum {
    CRASHPAD_IDS_SIZE = 32,
    TYPE_STRING = 1,
    FIRST_VERSION_WITH_STRINGS = 4,
    FIRST_VERSION_WITH_CAUSE = 5,
};

static const char crashpad_name[] = "Crashpad's annotations";

typedef struct visitor {
    const usp_minidump *dump;
    usp_minidump_annotation_fn *visit;
    void *context;
    size_t entries_left;
    const char *damage; /* the first, or NULL */
} visitor;

typedef void entry_fn(visitor *v, usp_cursor *entry);

static void note_damage(visitor *v, const usp_cursor *c) {
    if (!v->damage)
        v->damage = c->failure;
}

/* Strings and arrays of bytes both start with their size. */
static usp_bytes read_text(visitor *v, usp_cursor *entry) {
    usp_cursor c = usp_cursor_at(crashpad_name, v->dump->bytes, usp_cursor_u32(entry));
    usp_bytes text = usp_cursor_bytes(&c, usp_cursor_u32(&c));
    if (c.failure)
        usp_cursor_fail(entry, c.failure);
    return text;
}

static void read_list(visitor *v, usp_cursor *location, entry_fn *read_entry) {
    usp_bytes bytes = usp_minidump_read_location(v->dump, location);
    if (bytes.size == 0)
        return;
    usp_cursor c = usp_cursor_over(crashpad_name, bytes);
    for (uint32_t left = usp_cursor_u32(&c); left > 0 && !c.failure; left--) {
        if (v->entries_left == 0) {
            usp_cursor_fail(&c, "there are more than " USP_DIGITS_OF(MAX_ENTRIES));
        } else {
            v->entries_left--;
            read_entry(v, &c);
        }
    }
    note_damage(v, &c);
}

static void read_pair(visitor *v, usp_cursor *entry) {
    usp_minidump_annotation pair = {.has_key = true, .key = read_text(v, entry)};
    pair.value = read_text(v, entry);
    if (!entry->failure)
        v->visit(v->context, &pair);
}

static void read_message(visitor *v, usp_cursor *entry) {
    usp_minidump_annotation message = {.value = read_text(v, entry)};
    if (!entry->failure)
        v->visit(v->context, &message);
}

static void read_object(visitor *v, usp_cursor *entry) {
    usp_minidump_annotation object = {.has_key = true, .key = read_text(v, entry)};
    uint16_t type = usp_cursor_u16(entry);
    usp_cursor_skip(entry, 2);
    object.value = read_text(v, entry);
    if (!entry->failure && type == TYPE_STRING)
        v->visit(v->context, &object);
}

static void read_module(visitor *v, usp_cursor *entry) {
    usp_cursor_skip(entry, 4); /* its index in the module list */
    usp_cursor c = usp_cursor_over(crashpad_name, usp_minidump_read_location(v->dump, entry));
    usp_cursor_skip(&c, 4); /* version */
    read_list(v, &c, read_message);
    read_list(v, &c, read_pair);
    if (usp_cursor_remaining(&c)) /* early versions of Crashpad have no objects */
        read_list(v, &c, read_object);
    note_damage(v, &c);
}

usp_status usp_minidump_visit_annotations(const usp_minidump *dump,
                                          usp_minidump_annotation_fn *visit, void *context,
                                          usp_error *err) {
    usp_cursor c;
    if (!usp_minidump_stream(dump, USP_MINIDUMP_CRASHPAD, &c))
        return USP_OK;
    visitor v = {dump, visit, context, MAX_ENTRIES, NULL};
    usp_cursor_skip(&c, 4 + CRASHPAD_IDS_SIZE); /* after the version */
    read_list(&v, &c, read_pair);
    read_list(&v, &c, read_module);
    if (v.damage)
        usp_cursor_fail(&c, v.damage);
    return usp_cursor_check(&c, err);
}

static usp_apple_crash_record read_apple_record(usp_cursor *c, uint32_t strings_offset) {
    usp_apple_crash_record record = {0, 0, 0, "", "", "", "", ""};
    usp_cursor_skip(c, 8); /* the stream's type */
    uint64_t version = usp_cursor_u64(c);
    if (version < FIRST_VERSION_WITH_STRINGS)
        return record;
    record.thread = usp_cursor_u64(c);
    record.dialog_mode = usp_cursor_u64(c);
    if (version >= FIRST_VERSION_WITH_CAUSE)
        record.abort_cause = usp_cursor_u64(c);
    usp_cursor_seek(c, strings_offset);
    record.module = usp_cursor_string(c);
    record.message = usp_cursor_string(c);
    record.signature = usp_cursor_string(c);
    record.backtrace = usp_cursor_string(c);
    record.second_message = usp_cursor_string(c);
    return record;
}

usp_status
usp_minidump_read_apple_records(const usp_minidump *dump,
                                usp_apple_crash_record records[USP_MINIDUMP_MAX_APPLE_RECORDS],
                                size_t *count, usp_error *err) {
    usp_cursor header;
    *count = 0;
    if (!usp_minidump_stream(dump, USP_MINIDUMP_APPLE_CRASH_INFO, &header))
        return usp_fail(err, USP_E_MISSING, "the minidump has none of Apple's crash info");
    usp_cursor_skip(&header, 4); /* the stream's type */
    uint64_t listed_count = usp_min(usp_cursor_u32(&header), USP_MINIDUMP_MAX_APPLE_RECORDS);
    uint32_t strings_offset = usp_cursor_u32(&header);
    for (; *count < listed_count; ++*count) {
        usp_cursor c = usp_cursor_over(header.name, usp_minidump_read_location(dump, &header));
        records[*count] = read_apple_record(&c, strings_offset);
        USP_TRY(usp_cursor_check(&c, err));
    }
    return usp_cursor_check(&header, err);
}
