/* A minidump's lesser streams. Breakpad and minidump-writer copy some of Linux's files into theirs
 * as they are. */
#include "source/dump/dump.h"

#include "base/text.h"

enum {
    MAX_RANGES = 1 << 20,
    MAX_HANDLES = 1 << 16,
    MAX_LIMITS = 64,
    MAX_VALUE_SIZE = 1024,
    MAX_WRITER_ERRORS_MIB = 1,
    MAX_WRITER_ERRORS_SIZE = MAX_WRITER_ERRORS_MIB << 20,
};

/* False if the stream is absent. */
static bool contents_of(const usp_minidump *dump, usp_minidump_stream_type type, usp_bytes *text) {
    usp_cursor stream;
    bool is_present = usp_minidump_stream(dump, type, &stream);
    *text = usp_cursor_bytes(&stream, stream.size);
    return is_present;
}

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

static usp_bytes trimmed(usp_bytes text) {
    while (text.size && is_blank(text.data[0]))
        text = usp_bytes_clip(text, 1, UINT64_MAX);
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

static usp_bytes unquoted(usp_bytes text) {
    bool is_quoted = text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"';
    return is_quoted ? usp_bytes_clip(text, 1, text.size - 2) : text;
}

/* Takes lines off `text` up to the next one of the form KEY SEPARATOR VALUE. */
static bool take_pair(usp_bytes *text, char separator, usp_bytes *key, usp_bytes *value) {
    for (usp_bytes line; usp_take_line(text, &line);) {
        usp_bytes rest = line;
        usp_bytes before = usp_take_until(&rest, separator);
        if (before.size == line.size)
            continue;
        *key = trimmed(before);
        *value = unquoted(trimmed(rest));
        return true;
    }
    return false;
}

static const char *keep(usp_snapshot *snapshot, usp_bytes text) {
    return usp_snapshot_copy_text(snapshot, usp_bytes_clip(text, 0, MAX_VALUE_SIZE));
}

/* The stream holds /etc/lsb-release or /etc/os-release. */
static void add_distribution(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_bytes text;
    if (!contents_of(dump, USP_MINIDUMP_LINUX_RELEASE, &text))
        return;
    usp_bytes id = {0}, release = {0}, codename = {0}, description = {0};
    for (usp_bytes key, value; take_pair(&text, '=', &key, &value);) {
        if (usp_text_is(key, "DISTRIB_ID") || usp_text_is(key, "ID"))
            id = value;
        else if (usp_text_is(key, "DISTRIB_RELEASE") || usp_text_is(key, "VERSION_ID"))
            release = value;
        else if (usp_text_is(key, "DISTRIB_CODENAME") || usp_text_is(key, "VERSION_CODENAME"))
            codename = value;
        else if (usp_text_is(key, "DISTRIB_DESCRIPTION") || usp_text_is(key, "PRETTY_NAME"))
            description = value;
    }
    usp_distribution *distribution = usp_snapshot_alloc(snapshot, sizeof *distribution);
    if (distribution)
        *distribution = (usp_distribution){keep(snapshot, id), keep(snapshot, release),
                                           keep(snapshot, codename), keep(snapshot, description)};
    snapshot->details.distribution = distribution;
}

static void add_microcode_version(usp_process_details *details, const usp_minidump *dump) {
    usp_bytes text;
    contents_of(dump, USP_MINIDUMP_LINUX_CPUS, &text);
    for (usp_bytes key, value; take_pair(&text, ':', &key, &value);) {
        if (usp_text_is(key, "microcode")) {
            details->has_microcode_version = usp_bytes_start_with(value, "0x", 2) &&
                                             usp_parse_hex(value, &details->microcode_version);
            return;
        }
    }
}

static bool parse_amount(usp_bytes word, uint64_t *amount) {
    *amount = USP_UNLIMITED;
    return usp_text_is(word, "unlimited") || usp_parse_decimal(word, amount);
}

/* A row of /proc/PID/limits is a name of several words, two amounts and perhaps a unit. */
static bool parse_limit(usp_snapshot *snapshot, usp_bytes line, usp_resource_limit *limit) {
    usp_bytes rest = line;
    size_t name_size = 0;
    do
        name_size = line.size - rest.size;
    while (rest.size && !parse_amount(usp_take_word(&rest), &limit->soft));
    if (name_size == 0 || !parse_amount(usp_take_word(&rest), &limit->hard))
        return false;
    limit->name = keep(snapshot, trimmed(usp_bytes_clip(line, 0, name_size)));
    limit->unit = rest.size ? keep(snapshot, trimmed(rest)) : NULL;
    return true;
}

static void add_limits(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_bytes text;
    if (!contents_of(dump, USP_MINIDUMP_LINUX_LIMITS, &text))
        return;
    usp_resource_limit *limits = usp_snapshot_alloc(snapshot, MAX_LIMITS * sizeof *limits);
    size_t count = 0;
    for (usp_bytes line; limits && count < MAX_LIMITS && usp_take_line(&text, &line);)
        count += parse_limit(snapshot, line, &limits[count]);
    snapshot->details.limits = limits;
    snapshot->details.limit_count = count;
}

/* How many of a list's entries are read: those that the file holds, up to `most`. */
static size_t usable_count(usp_snapshot *snapshot, const usp_minidump_list *list, size_t most) {
    uint64_t held =
        usp_min(list->count_left, usp_cursor_remaining(&list->entries) / list->entry_size);
    if (held > most)
        usp_snapshot_warn(snapshot, "only the first %zu entries of %s are read", most,
                          list->entries.name);
    else if (held < list->count_left || list->entries.failure)
        usp_snapshot_warn(snapshot, "%s ends early", list->entries.name);
    return (size_t)usp_min(held, most);
}

static void add_handles(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_bytes contents;
    if (!contents_of(dump, USP_MINIDUMP_HANDLES, &contents))
        return;
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_HANDLES);
    size_t most = usable_count(snapshot, &list, MAX_HANDLES);
    usp_minidump_handle *handles = usp_snapshot_alloc(snapshot, most * sizeof *handles);
    size_t count = 0;
    while (handles && count < most && usp_minidump_next_handle(&list, &handles[count]))
        count++;
    snapshot->details.handles = handles;
    snapshot->details.handle_count = count;
}

/* Sorts the ranges, and leaves out any range that starts within the previous one. */
static void set_ranges(usp_snapshot *snapshot, usp_memory_range *ranges, size_t count) {
    snapshot->is_out_of_memory |=
        !usp_sort_by_key(snapshot->allocator, ranges, count, sizeof *ranges);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || ranges[i].address - ranges[kept - 1].address >= ranges[kept - 1].size)
            ranges[kept++] = ranges[i];
    snapshot->details.ranges = ranges;
    snapshot->details.range_count = kept;
}

static void add_listed_ranges(usp_snapshot *snapshot, usp_minidump_list *list) {
    enum { READABLE = 0xee, WRITABLE = 0xcc, EXECUTABLE = 0xf0 }; /* of the PAGE_ constants */
    size_t most = usable_count(snapshot, list, MAX_RANGES);
    usp_memory_range *ranges = usp_snapshot_alloc(snapshot, most * sizeof *ranges);
    if (!ranges)
        return;
    size_t count = 0;
    for (usp_minidump_pages pages; count < most && usp_minidump_next_pages(list, &pages);)
        ranges[count++] = (usp_memory_range){.address = pages.address,
                                             .size = pages.size,
                                             .is_readable = pages.protection & READABLE,
                                             .is_writable = pages.protection & WRITABLE,
                                             .is_executable = pages.protection & EXECUTABLE};
    set_ranges(snapshot, ranges, count);
}

static void add_mapped_ranges(usp_snapshot *snapshot, const usp_dump_maps *maps) {
    usp_memory_range *ranges = usp_snapshot_alloc(snapshot, maps->count * sizeof *ranges);
    if (!ranges)
        return;
    for (size_t i = 0; i < maps->count; i++)
        ranges[i] = (usp_memory_range){.address = maps->items[i].start,
                                       .size = maps->items[i].size,
                                       .is_readable = maps->items[i].is_readable,
                                       .is_writable = maps->items[i].is_writable,
                                       .is_executable = maps->items[i].is_executable};
    set_ranges(snapshot, ranges, maps->count);
}

static void add_memory_map(usp_snapshot *snapshot, const usp_minidump *dump,
                           const usp_dump_maps *maps) {
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_MEMORY_MAP);
    if (list.count_left > 0)
        add_listed_ranges(snapshot, &list);
    else if (maps->count > 0)
        add_mapped_ranges(snapshot, maps);
}

static void add_boot_arguments(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_bytes string;
    if (!usp_minidump_boot_arguments(dump, &string))
        return;
    char text[MAX_VALUE_SIZE + 1];
    usp_minidump_decode_string(string, text, sizeof text);
    snapshot->details.boot_arguments = keep(snapshot, usp_bytes_of_string(text));
}

static void add_writer_errors(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_bytes text;
    contents_of(dump, USP_MINIDUMP_WRITER_ERRORS, &text);
    if (text.size <= MAX_WRITER_ERRORS_SIZE)
        snapshot->details.writer_errors = text;
    else
        usp_snapshot_warn(snapshot, "the list of soft errors is over %d MiB, and is left out",
                          MAX_WRITER_ERRORS_MIB);
}

/* A dump that a program has asked for has no exception, but Breakpad says which thread asked. */
static void add_requesting_thread(usp_snapshot *snapshot, const usp_minidump *dump) {
    uint32_t id = 0;
    uint32_t writer = 0;
    if (snapshot->has_crashed || !usp_minidump_requesting_thread(dump, &id) ||
        (usp_minidump_writing_thread(dump, &writer) && writer == id))
        return;
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        if (snapshot->threads.items[i].view.id == id) {
            snapshot->details.has_requesting_thread = true;
            snapshot->details.requesting_thread = i;
        }
    }
}

void usp_dump_add_details(usp_snapshot *snapshot, const usp_minidump *dump,
                          const usp_dump_maps *maps) {
    add_memory_map(snapshot, dump, maps);
    add_handles(snapshot, dump);
    add_limits(snapshot, dump);
    add_distribution(snapshot, dump);
    add_microcode_version(&snapshot->details, dump);
    add_boot_arguments(snapshot, dump);
    add_writer_errors(snapshot, dump);
    add_requesting_thread(snapshot, dump);
    snapshot->details.lacks_crash_registers =
        snapshot->facts.has_exception && snapshot->facts.exception.context.size == 0;
    snapshot->details.has_uptime = usp_minidump_uptime(dump, &snapshot->details.uptime);
}
