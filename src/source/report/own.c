/* The report that unspool's crash handler prints; docs/reference/in-process.md has its layout.
 * Since version 2 it lists addresses and modules before the frames for people. Release 0.1.0
 * printed only those frames, as usp_print_trace does, so they are read in any case. */
#include "source/reason.h"
#include "source/report/load.h"
#include "source/report/machine_state.h"

enum {
    NEWEST_VERSION = 2,
    MAX_ADDRESSES = 65536,
    SHORT_ADDRESS_SIZE = 2 + 8,
    LONG_ADDRESS_SIZE = 2 + 16,
    LEAST_SIGNAL_CODE = -60,
    SENT_BY_KERNEL = 0x80,
    UNKNOWN_ACCESS = 2, /* none of Windows' numbers for reading, writing and running */
};

static const char version_words[] = " for \"unspool stack\":";

/* The parts of a report, in their order. */
typedef enum part { BEFORE_REPORT, CAUSE, ADDRESSES, FRAMES } part;

typedef struct reader {
    usp_draft *draft;
    part part;
    USP_VECTOR(usp_reported_frame) addresses;
    size_t next_address;      /* the first that is not yet in the draft */
    usp_draft_module *module; /* the module that was listed last */
    bool is_finished;
} reader;

static bool is_address(usp_bytes word, uint64_t *address) {
    return (word.size == SHORT_ADDRESS_SIZE || word.size == LONG_ADDRESS_SIZE) &&
           usp_bytes_start_with(word, "0x", 2) && usp_parse_hex(word, address);
}

/* Finds "NUMBER ADDRESS" or "NUMBER inlined", and leaves what follows. */
static bool scan_frame_start(usp_bytes *line, usp_reported_frame *frame) {
    bool follows_number = false;
    for (usp_bytes rest = *line; rest.size;) {
        usp_bytes word = usp_take_word(&rest);
        frame->place.has_address = follows_number && is_address(word, &frame->place.address);
        if (frame->place.has_address || (follows_number && usp_text_is(word, "inlined"))) {
            *line = rest;
            return true;
        }
        follows_number = usp_parse_decimal(word, &frame->number);
    }
    return false;
}

/* "LINE:COLUMN)", which ends the name of a type that has none in the source. */
static bool starts_with_position(usp_bytes text) {
    uint64_t number = 0;
    return usp_scan_decimal(&text, &number) && usp_scan_phrase(&text, ":") &&
           usp_scan_decimal(&text, &number) && usp_scan_phrase(&text, ")");
}

/* Leaves what follows the " at " that ends a function's name. The name may hold that word itself,
 * as in "main::(lambda at 10:33)::operator()". */
static bool scan_through_name(usp_bytes *text, usp_bytes *name) {
    usp_bytes rest = *text;
    while (usp_scan_through(&rest, " at ", NULL)) {
        if (starts_with_position(rest))
            continue;
        *name = usp_trim_blanks(usp_text_before(*text, rest));
        usp_cut_suffix(name, "at");
        *text = rest;
        return true;
    }
    return false;
}

static usp_reported_call parse_call(usp_bytes text) {
    usp_reported_call call = {.function = text};
    if (scan_through_name(&text, &call.function)) {
        usp_cut_decimal(&text, ":", &call.line);
        call.file = text;
    }
    if (usp_text_is(call.function, "?"))
        call.function = (usp_bytes){0};
    return call;
}

/* "PATH+OFFSET[ at FILE:LINE]", "FUNCTION[ at FILE:LINE] in MODULE" or "in no module". */
static bool parse_place(usp_bytes text, usp_reported_frame *frame) {
    usp_cut_suffix(&text, "(by frame pointer)");
    if (usp_text_is(text, "in no module"))
        return true;
    usp_reported_call call = parse_call(text);
    if (usp_cut_hex(&text, "+0x", &frame->place.offset)) {
        frame->module.path = text;
    } else if (usp_cut_hex(&call.function, "+0x", &frame->place.offset)) {
        frame->module.path = call.function;
        frame->call = (usp_reported_call){.file = call.file, .line = call.line};
    } else {
        if (!usp_cut_after_last(&text, " in ", &frame->module.path))
            return false;
        if (usp_text_is(frame->module.path, "generated code"))
            frame->module.path = (usp_bytes){0};
        frame->call = parse_call(text);
        return true;
    }
    usp_cut_suffix(&frame->module.path, " (deleted)");
    frame->place.offset_kind = USP_OFFSET_INTO_MODULE;
    return true;
}

static bool scan_heading(usp_bytes line, uint64_t *thread, uint64_t *pid) {
    return usp_scan_through(&line, "Thread ", NULL) && usp_scan_decimal(&line, thread) &&
           usp_scan_phrase(&line, "of process ") && usp_scan_decimal(&line, pid) && !line.size;
}

static bool scan_version(usp_bytes *line, uint64_t *version) {
    usp_bytes before;
    return usp_scan_through(line, version_words, &before) &&
           usp_cut_decimal(&before, "Report ", version);
}

/* Takes the line up to "Crash: ". True if the name of a signal or an exception follows. */
static bool scan_cause(usp_bytes *line) {
    if (!usp_scan_through(line, "Crash: ", NULL))
        return false;
    usp_bytes rest = *line;
    usp_bytes name = usp_take_word(&rest);
    usp_cut_suffix(&name, ",");
    return usp_linux_signal_number(name) || usp_scan_phrase(&name, "EXCEPTION_") ||
           usp_scan_phrase(&name, "STATUS_") ||
           (usp_text_is(name, "exception") && usp_scan_phrase(&rest, "0x")) ||
           usp_windows_status_code(*line);
}

static uint32_t signal_code_named(uint32_t signal, usp_bytes name) {
    for (int32_t code = LEAST_SIGNAL_CODE; code <= SENT_BY_KERNEL; code++) {
        const char *known = usp_linux_code_name(signal, (uint32_t)code);
        if (known && usp_text_is(name, known))
            return (uint32_t)code;
    }
    return 0;
}

static void set_windows_exception(usp_draft *draft, usp_bytes name) {
    usp_snapshot *snapshot = draft->snapshot;
    uint64_t code = usp_windows_status_code(name);
    usp_bytes number = name;
    if (usp_scan_phrase(&number, "exception "))
        usp_scan_hex(&number, &code);
    draft->os = USP_OS_WINDOWS;
    snapshot->facts.has_exception = code != 0;
    snapshot->facts.exception.code = (uint32_t)code;
    snapshot->crash.reason = code ? usp_windows_reason(snapshot, &snapshot->facts.exception)
                                  : usp_draft_keep(draft, name);
    if (!snapshot->lacks_crash_address) {
        usp_minidump_exception *exception = &snapshot->facts.exception;
        exception->parameter_count = 2;
        exception->parameters[0] = UNKNOWN_ACCESS;
        exception->parameters[1] = snapshot->crash.address;
    }
}

/* "NAME[ / CODE][ at ADDRESS][, sent by process PID]" */
static void read_cause(usp_draft *draft, usp_bytes text) {
    uint64_t address = 0;
    usp_bytes code = {0};
    usp_cut_decimal(&text, ", sent by process ", &draft->snapshot->facts.sender);
    if (usp_cut_hex(&text, " at 0x", &address))
        usp_draft_set_crash_address(draft, address);
    usp_cut_after_last(&text, " / ", &code);
    uint32_t signal = usp_linux_signal_number(text);
    if (signal)
        usp_draft_set_signal(draft, signal, signal_code_named(signal, code));
    else
        set_windows_exception(draft, text);
}

static void read_version(usp_draft *draft, uint64_t version, usp_bytes text) {
    usp_snapshot *snapshot = draft->snapshot;
    if (version > NEWEST_VERSION)
        usp_snapshot_warn(snapshot, "a later unspool wrote the report, and may read more of it");
    usp_cut_decimal(&text, ", time ", &snapshot->facts.time);
    draft->os = usp_text_is(usp_take_word(&text), "windows") ? USP_OS_WINDOWS : USP_OS_LINUX;
    snapshot->system.cpu = usp_cpu_from_name(usp_snapshot_copy_text(snapshot, text));
    draft->hides_interruptions = false;
}

/* "at N: ADDRESS" or "returns N: ADDRESS..." */
static bool read_addresses(reader *r, usp_bytes line, const char *word, usp_address_kind kind) {
    usp_reported_frame frame = {.place = {.kind = kind, .has_address = true}};
    if (!usp_scan_through(&line, word, NULL) || !usp_scan_decimal(&line, &frame.number) ||
        !usp_scan_phrase(&line, ": "))
        return false;
    size_t count = r->addresses.count;
    usp_snapshot *snapshot = r->draft->snapshot;
    for (; is_address(usp_take_word(&line), &frame.place.address); frame.number++)
        if (r->addresses.count < MAX_ADDRESSES)
            snapshot->is_out_of_memory |=
                !usp_vector_push(snapshot->allocator, &r->addresses, frame);
    return r->addresses.count > count;
}

/* "module ADDRESS size SIZE [KEY VALUE]... path PATH" */
static bool read_module(reader *r, usp_bytes line) {
    uint64_t address = 0;
    uint64_t size = 0;
    usp_bytes ids;
    if (!usp_scan_through(&line, "module 0x", NULL) || !usp_scan_hex(&line, &address) ||
        !usp_scan_phrase(&line, "size ") || !usp_scan_hex(&line, &size) ||
        !usp_scan_through(&line, " path ", &ids))
        return false;
    usp_reported_module module = {.path = line};
    usp_cut_suffix(&module.path, " (deleted)");
    while (ids.size) {
        usp_bytes key = usp_take_word(&ids);
        usp_bytes value = usp_take_word(&ids);
        if (usp_text_is(key, "build-id"))
            usp_scan_build_id(&value, &module.identity);
        else if (usp_text_is(key, "debug-id"))
            usp_identity_parse_debug_id(&module.identity, value);
        else if (usp_text_is(key, "code-id"))
            usp_identity_parse_code_id(&module.identity, USP_OS_WINDOWS, value);
    }
    r->module = usp_draft_add_image(r->draft, &module, address, size);
    return true;
}

static bool read_note(usp_draft *draft, usp_bytes line) {
    usp_bytes key;
    if (!usp_scan_through(&line, "note ", NULL) || !usp_scan_through(&line, "=", &key))
        return false;
    if (usp_text_is(key, USP_ANNOTATION_MESSAGE))
        usp_draft_add_message(draft, line);
    usp_snapshot_annotate(draft->snapshot, usp_bytes_clip(key, 0, USP_PATH_SIZE),
                          usp_bytes_clip(line, 0, USP_PATH_SIZE));
    return true;
}

static void read_end(usp_draft *draft, usp_bytes line, const char *before) {
    if (!usp_scan_through(&line, before, NULL))
        return;
    usp_cut_suffix(&line, "]");
    for (usp_end end = USP_END_ROOT; end < USP_END_OF_LIST; end++)
        if (usp_text_is(line, usp_end_name(end)))
            draft->stack.end = end;
}

/* A note may hold any words, so it is tried first. */
static bool read_address_part(reader *r, usp_bytes line) {
    if (r->part == ADDRESSES && read_note(r->draft, line))
        return true;
    if (read_addresses(r, line, "at ", USP_ADDRESS_OF_STOP) ||
        read_addresses(r, line, "returns ", USP_ADDRESS_OF_RETURN) || read_module(r, line))
        return true;
    if (r->module && usp_scan_through(&line, "debug-file ", NULL)) {
        r->module->spec.debug_name = usp_draft_keep(r->draft, line);
        return true;
    }
    if (r->part == ADDRESSES)
        read_end(r->draft, line, "end ");
    return false;
}

static void add_addresses_before(reader *r, uint64_t number) {
    for (; r->next_address < r->addresses.count &&
           r->addresses.items[r->next_address].number < number;
         r->next_address++)
        usp_draft_add_frame(r->draft, &r->addresses.items[r->next_address]);
}

static bool read_frame(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_reported_frame frame = {0};
    if (!scan_frame_start(&line, &frame) || (frame.place.has_address && !parse_place(line, &frame)))
        return false;
    if (frame.number == 0 && draft->stack.next_number > 1) {
        draft->other_report_count++;
        r->is_finished = true;
        return true;
    }
    add_addresses_before(r, frame.number);
    if (!frame.place.has_address) {
        usp_draft_add_inlined(draft, parse_call(line));
        return true;
    }
    if (r->next_address < r->addresses.count &&
        r->addresses.items[r->next_address].number == frame.number)
        frame.place.kind = r->addresses.items[r->next_address++].place.kind;
    else if (frame.number == 0 && r->part != BEFORE_REPORT)
        frame.place.kind = USP_ADDRESS_OF_STOP;
    usp_draft_add_frame(draft, &frame);
    return true;
}

/* False if the part has been passed, so that the line starts another report. */
static bool enter(reader *r, part next) {
    if (r->part < next) {
        r->part = next;
        return true;
    }
    r->draft->other_report_count++;
    r->is_finished = true;
    return false;
}

static void read_line(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_bytes cause = line;
    usp_bytes system = line;
    uint64_t number = 0;
    uint64_t pid = 0;
    if (r->part != FRAMES && read_address_part(r, line)) {
        r->part = ADDRESSES;
    } else if (scan_cause(&cause)) {
        if (enter(r, CAUSE))
            read_cause(draft, cause);
    } else if (scan_version(&system, &number)) {
        if (enter(r, ADDRESSES))
            read_version(draft, number, system);
    } else if (scan_heading(line, &number, &pid)) {
        if (enter(r, FRAMES)) {
            draft->stack.thread_id = number;
            draft->snapshot->pid = pid;
        }
    } else if (read_frame(r, line)) {
        r->part = FRAMES;
    } else if (r->part == CAUSE) {
        usp_draft_read_registers(draft, line);
    } else if (r->part == FRAMES) {
        read_end(draft, line, "[incomplete: ");
    }
}

/* Windows has no signals. Its abort calls the handler, so no frame is interrupted. */
static void correct_for_windows(usp_draft *draft, bool has_addresses) {
    usp_crash_facts *facts = &draft->snapshot->facts;
    const char *reason = draft->snapshot->crash.reason;
    if (draft->frames.count)
        facts->exception.address = draft->frames.items[0].place.address;
    if (!reason || !usp_starts_with(reason, "SIG"))
        return;
    facts->has_exception = false;
    if (!has_addresses && draft->frames.count)
        draft->frames.items[0].place.kind = USP_ADDRESS_OF_RETURN;
}

static bool is_cause_line(usp_bytes line) {
    return scan_cause(&line);
}

/* A crash report is preferred to any backtraces that the program has printed by itself. */
static void skip_to_cause(usp_draft *draft) {
    usp_lines ahead = draft->lines;
    usp_bytes line;
    for (usp_lines before = ahead; usp_lines_next(&ahead, &line); before = ahead) {
        if (is_cause_line(line)) {
            draft->lines = before;
            return;
        }
    }
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)err;
    reader r = {.draft = draft};
    draft->has_everyday_paths = draft->hides_interruptions = true;
    usp_draft_start_stack(draft, 0, NULL);
    draft->stack.has_crashed = true;
    skip_to_cause(draft);
    usp_bytes line;
    while (!r.is_finished && usp_lines_next(&draft->lines, &line))
        read_line(&r, line);
    while (usp_lines_next(&draft->lines, &line))
        draft->other_report_count += is_cause_line(line);
    add_addresses_before(&r, UINT64_MAX);
    if (!draft->os)
        draft->os = usp_draft_guess_os(draft);
    if (draft->os == USP_OS_WINDOWS)
        correct_for_windows(draft, r.addresses.count > 0);
    usp_vector_deinit(draft->snapshot->allocator, &r.addresses);
    return USP_OK;
}

typedef struct search {
    bool has_cause;
    bool has_frame;
    uint64_t frame_number;
} search;

/* Two of a report's lines must agree, unless one has the report's own words. */
static bool shows_report(void *state, usp_bytes line) {
    search *seen = state;
    usp_bytes rest = line;
    uint64_t number = 0;
    usp_reported_frame frame = {0};
    if (scan_frame_start(&rest, &frame) && frame.place.has_address && parse_place(rest, &frame)) {
        bool follows = seen->has_frame && frame.number == seen->frame_number + 1;
        seen->has_frame = true;
        seen->frame_number = frame.number;
        return follows || seen->has_cause;
    }
    seen->has_cause |= is_cause_line(line);
    rest = line;
    if (usp_scan_through(&rest, "returns ", NULL) && usp_scan_decimal(&rest, &number) &&
        usp_scan_phrase(&rest, ": "))
        return is_address(usp_take_word(&rest), &number);
    return scan_version(&line, &number) ||
           (seen->has_cause && usp_scan_through(&line, "sp 0x", NULL));
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"0x", "Crash:", "\"unspool", NULL};
    return usp_has_line(file, keys, shows_report, &(search){0});
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_own_report = {recognise, load};
