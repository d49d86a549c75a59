/* What a minidump records about the crash and the program, beyond the threads and the modules. */
#include "source/dump/dump.h"

#include "base/text.h"
#include "format/elf/core.h"
#include "source/reason.h"

enum {
    MAX_KEY_SIZE = 256,
    MAX_VALUE_SIZE = 20480, /* the most that Crashpad allows */
    MAX_PROCESS_ID = 1 << 22,
};

/* Apple's libraries also note harmless things, so only a note with one of these tells the cause. */
static const char *const fatal_phrases[] = {
    "uncaught exception", "Assertion failed",   "Fatal error",      "Precondition failed",
    "error for object",   "Incorrect checksum", "BUG IN ",          "buffer overflow",
    "API MISUSE",         "Library not loaded", "Symbol not found", "Heap corruption",
};

static void consider_apple_note(usp_crash_facts *facts, const char *note) {
    for (size_t i = 0; i < USP_COUNT_OF(fatal_phrases) && !facts->message; i++)
        if (strstr(note, fatal_phrases[i]))
            facts->message = note;
}

static void add_annotation(void *context, const usp_minidump_annotation *annotation) {
    usp_snapshot *snapshot = context;
    usp_crash_facts *facts = &snapshot->facts;
    size_t count_before = facts->annotations.count;
    usp_bytes key = annotation->has_key ? annotation->key : usp_bytes_of_string("note");
    usp_snapshot_annotate(snapshot, usp_bytes_clip(key, 0, MAX_KEY_SIZE),
                          usp_bytes_clip(annotation->value, 0, MAX_VALUE_SIZE));
    if (!annotation->has_key && facts->annotations.count > count_before &&
        snapshot->system.os == USP_OS_MACOS)
        consider_apple_note(facts, facts->annotations.items[count_before].value);
}

static void add_apple_records(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_crash_facts *facts = &snapshot->facts;
    usp_apple_crash_record records[USP_MINIDUMP_MAX_APPLE_RECORDS];
    size_t count = 0;
    usp_error err;
    usp_status status = usp_minidump_read_apple_records(dump, records, &count, &err);
    if (status == USP_E_MISSING)
        return;
    if (status != USP_OK)
        usp_snapshot_warn_of(snapshot, &err);
    usp_apple_crash_record *kept = usp_snapshot_alloc(snapshot, sizeof records);
    if (!kept)
        return;
    facts->apple_records = memcpy(kept, records, count * sizeof *records);
    facts->apple_record_count = count;
    for (size_t i = 0; i < count; i++) {
        consider_apple_note(facts, records[i].message);
        consider_apple_note(facts, records[i].second_message);
    }
}

static void add_version(usp_snapshot *snapshot) {
    if (usp_snapshot_annotation(snapshot, USP_ANNOTATION_VERSION))
        return;
    const char *version = usp_snapshot_annotation(snapshot, "_version"); /* Electron's */
    if (!version)
        version = usp_snapshot_annotation(snapshot, "ver"); /* Chromium's */
    if (!version && snapshot->modules.count)
        version = snapshot->modules.items[0].version;
    if (version && strspn(version, "0.") < strlen(version))
        usp_snapshot_annotate(snapshot, usp_bytes_of_string(USP_ANNOTATION_VERSION),
                              usp_bytes_of_string(version));
}

static void add_message(usp_snapshot *snapshot) {
    const char *message = usp_snapshot_annotation(snapshot, USP_ANNOTATION_MESSAGE);
    if (!message)
        message = usp_snapshot_annotation(snapshot, "LOG_FATAL"); /* Chromium's */
    if (message)
        snapshot->facts.message = message;
}

static void add_linux_facts(usp_snapshot *snapshot, const usp_minidump *dump,
                            const usp_dump_maps *maps) {
    usp_crash_facts *facts = &snapshot->facts;
    const usp_minidump_exception *signal = &facts->exception;
    facts->loader = usp_dump_auxv(snapshot, dump, USP_AT_BASE);

    /* Breakpad gives si_addr, which shares its place with si_pid. It gives the code 0 for any
     * signal in its old versions, so that code does not show that the signal was sent. */
    bool has_parameters = signal->parameter_count >= 2;
    uint32_t sender = (uint32_t)(has_parameters ? signal->parameters[0] : signal->address);
    if (usp_linux_signal_has_sender(signal->flags) && (has_parameters || signal->flags != 0) &&
        sender <= MAX_PROCESS_ID)
        facts->sender = sender;

    const usp_process_mapping *mapping = usp_dump_maps_find(maps, signal->address);
    if (!mapping)
        return;
    facts->is_address_readable = mapping->is_readable;
    if (mapping->origin.inode)
        facts->file_at_address =
            usp_snapshot_copy_text(snapshot, usp_bytes_clip(mapping->path, 0, USP_PATH_SIZE));
}

void usp_dump_add_facts(usp_snapshot *snapshot, const usp_minidump *dump,
                        const usp_dump_maps *maps) {
    snapshot->facts.time = dump->time;
    usp_error err;
    if (usp_minidump_visit_annotations(dump, add_annotation, snapshot, &err) != USP_OK)
        usp_snapshot_warn_of(snapshot, &err);
    add_apple_records(snapshot, dump);
    add_version(snapshot);
    add_message(snapshot);
    usp_os os = snapshot->system.os;
    if (snapshot->facts.has_exception && (os == USP_OS_LINUX || os == USP_OS_ANDROID))
        add_linux_facts(snapshot, dump, maps);
}
