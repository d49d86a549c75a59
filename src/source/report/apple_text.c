/* Apple's crash reports as text: .crash files, the .ips files of iOS 14 and before, and the
 * "translated report" that comes before the JSON in macOS's window. */
#include "source/report/apple.h"
#include "source/report/load.h"
#include "source/report/machine_state.h"

typedef enum section { OTHER, INFORMATION, EXCEPTION_FRAMES, THREAD_FRAMES, REGISTERS } section;

typedef struct reader {
    usp_draft *draft;
    section section;
    usp_log_prefix prefix; /* of the section's heading */
    usp_apple_exception exception;
    bool has_crashed_number, has_images, is_finished;
    uint64_t crashed_number;
    uint64_t named_number; /* of the thread whose name has come before its heading */
    const char *name;
} reader;

/* "0xFIRST - 0xLAST [+]NAME [CPU] [(VERSION)] <UUID> PATH" */
static bool read_image(reader *r, usp_bytes line) {
    uint64_t first = 0;
    uint64_t last = 0;
    usp_bytes words;
    usp_reported_module module = {0};
    if (!usp_scan_through(&line, "0x", NULL) || !usp_scan_hex(&line, &first) ||
        !usp_scan_phrase(&line, "- 0x") || !usp_scan_hex(&line, &last))
        return false;
    usp_bytes rest = line;
    if (usp_scan_through(&line, "<", &words)) {
        if (!usp_apple_scan_uuid(&line, &module.identity) || !usp_scan_phrase(&line, ">"))
            return false;
    } else if (usp_scan_through(&rest, " /", &words)) {
        line = usp_bytes_clip(line, line.size - rest.size - 1, UINT64_MAX);
    } else {
        return false;
    }
    r->has_images = true;
    usp_bytes version = {0};
    usp_bytes last_word = {0};
    usp_cut_group(&words, &version);
    usp_system *system = &r->draft->snapshot->system;
    if (usp_cut_after_last(&words, " ", &last_word) && !system->cpu)
        system->cpu = usp_apple_cpu(last_word);
    usp_scan_phrase(&words, "+");
    module.path = line.size ? line : words;
    usp_draft_module *image = usp_draft_add_image(r->draft, &module, first, last - first + 1);
    if (image && !usp_text_is(version, "*") && !usp_text_has(version, "???"))
        image->loaded.version = usp_draft_keep(r->draft, version);
    return true;
}

/* A thread that has no name goes by the queue that it runs. */
static const char *keep_thread_name(usp_draft *draft, usp_bytes text) {
    usp_bytes name = text;
    if (usp_scan_through(&text, "Dispatch queue:", &name) && name.size == 0)
        name = text;
    return usp_draft_keep(draft, name);
}

static bool scan_thread(usp_bytes *line, uint64_t *number) {
    return usp_scan_through(line, "Thread ", NULL) && usp_scan_decimal(line, number);
}

/* "Thread N name: NAME", "Thread N[ Crashed]:[: NAME]" or "Thread N crashed with ... State:" */
static bool read_thread(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    uint64_t number = 0;
    if (!scan_thread(&line, &number))
        return false;
    if (usp_scan_phrase(&line, "name:")) {
        r->named_number = number;
        r->name = keep_thread_name(draft, line);
        return true;
    }
    if (usp_scan_phrase(&line, "crashed with ")) {
        usp_draft_end_stack(draft);
        r->section = REGISTERS;
        return true;
    }
    bool has_crashed = usp_scan_phrase(&line, "Crashed");
    if (!usp_scan_phrase(&line, ":"))
        return false;
    const char *name = usp_scan_phrase(&line, ":") ? keep_thread_name(draft, line) : NULL;
    usp_draft_start_stack(draft, number, !name && r->named_number == number ? r->name : name);
    draft->stack.has_crashed =
        has_crashed || (r->has_crashed_number && r->crashed_number == number);
    r->section = THREAD_FRAMES;
    return true;
}

static bool read_frame(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_bytes prefix;
    usp_reported_frame frame;
    bool is_headless = r->section == OTHER && !draft->is_in_stack && draft->stacks.count == 0;
    if (!(draft->is_in_stack || is_headless) ||
        !usp_apple_parse_frame(line, draft->stack.next_number, &prefix, &frame))
        return false;
    if (is_headless) {
        if (frame.place.offset_kind == USP_OFFSET_NONE && !frame.place.has_distance)
            return false;
        usp_draft_start_stack(draft, 0, "a thread whose heading is cut off");
        r->section = THREAD_FRAMES;
    }
    if (frame.number == 0 && r->section == THREAD_FRAMES)
        frame.place.kind = USP_ADDRESS_OF_STOP;
    usp_draft_add_frame(draft, &frame);
    return true;
}

/* "(0xADDRESS 0xADDRESS ...)" */
static bool read_address_list(usp_draft *draft, usp_bytes line) {
    if (!usp_scan_through(&line, "(0x", NULL))
        return false;
    usp_reported_frame frame = {.place.has_address = true};
    for (; usp_scan_hex(&line, &frame.place.address) && line.size; frame.number++)
        usp_draft_add_frame(draft, &frame);
    return true;
}

static void start_exception_frames(reader *r, const char *label) {
    usp_apple_start_throw(r->draft, r->crashed_number, label);
    r->section = EXCEPTION_FRAMES;
}

static bool read_heading(reader *r, usp_bytes line) {
    usp_bytes prefix;
    if (usp_text_has(line, USP_APPLE_EXCEPTION_LABEL ":")) {
        start_exception_frames(r, USP_APPLE_EXCEPTION_LABEL);
    } else if (usp_text_has(line, USP_APPLE_APPLICATION_LABEL)) {
        start_exception_frames(r, USP_APPLE_APPLICATION_LABEL);
    } else if (usp_scan_through(&line, "Application Specific Information:", &prefix) ||
               usp_scan_through(&line, "Dyld Error Message:", &prefix) ||
               (!usp_text_has(line, "SIGNAL") &&
                usp_scan_through(&line, "Termination Reason:", &prefix))) {
        r->section = INFORMATION;
        r->prefix = usp_log_prefix_of(prefix);
        usp_apple_add_information(r->draft, line);
    } else {
        return false;
    }
    return true;
}

/* A field's name may be the end of another's, as in "Parent Process". */
static bool scan_field(usp_bytes *line, const char *name) {
    static const char *const qualifiers[] = {"Parent", "Terminating", "Responsible", "OS",
                                             "Report", "Baseband",    "Kernel",      "Plugin",
                                             "PlugIn", "Model"};
    usp_bytes rest = *line;
    usp_bytes before;
    if (!usp_scan_through(&rest, name, &before))
        return false;
    for (size_t i = 0; i < USP_COUNT_OF(qualifiers); i++)
        if (usp_cut_suffix(&before, qualifiers[i]))
            return false;
    *line = usp_trim_blanks(rest);
    return true;
}

/* "NAME [PID]" */
static bool cut_pid(usp_bytes *text, uint64_t *pid) {
    return usp_cut_suffix(text, "]") && usp_cut_decimal(text, "[", pid);
}

/* macOS writes the version for people before the build, and iOS often after it. */
static void read_version(usp_draft *draft, usp_bytes text) {
    usp_bytes bracketed = {0};
    usp_cut_group(&text, &bracketed);
    bool is_swapped = usp_text_has(bracketed, ".") && !usp_text_has(text, ".");
    usp_bytes version = is_swapped ? bracketed : text;
    if (!usp_text_is(version, "???") && !usp_text_is(version, "0"))
        usp_draft_annotate(draft, USP_ANNOTATION_VERSION, version);
}

static void read_exception_type(reader *r, usp_bytes text) {
    usp_bytes signal = {0};
    r->exception.type = usp_draft_keep(r->draft, usp_take_word(&text));
    usp_cut_group(&text, &signal);
    r->exception.signal = usp_draft_keep(r->draft, usp_take_word(&signal));
}

static void read_field(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_snapshot *snapshot = draft->snapshot;
    if (scan_field(&line, "Process:")) {
        if (cut_pid(&line, &snapshot->pid)) {
            draft->program = usp_draft_keep(draft, line);
            usp_draft_annotate(draft, "process", line);
        }
    } else if (scan_field(&line, "Terminating Process:")) {
        if (!usp_text_has(line, "exc handler"))
            cut_pid(&line, &snapshot->facts.sender);
    } else if (scan_field(&line, "Version:")) {
        read_version(draft, line);
    } else if (scan_field(&line, "OS Version:") && !snapshot->system.os_version) {
        usp_apple_set_system(draft, line);
    } else if (scan_field(&line, "Code Type:")) {
        snapshot->system.cpu = usp_apple_cpu(line);
    } else if (scan_field(&line, "Date/Time:")) {
        usp_scan_time(&line, &snapshot->facts.time);
    } else if (scan_field(&line, "Exception Type:")) {
        read_exception_type(r, line);
    } else if (scan_field(&line, "Exception Codes:") || scan_field(&line, "Exception Subtype:")) {
        usp_apple_read_codes(draft, &r->exception, line);
    } else if (scan_field(&line, "Exception Message:")) {
        usp_draft_annotate(draft, USP_APPLE_MESSAGE_KEY, line);
    } else if (scan_field(&line, "Exception Reason:")) {
        usp_draft_add_message(draft, line);
    } else if (scan_field(&line, "Crashed Thread:") || scan_field(&line, "Triggered by Thread:")) {
        r->has_crashed_number = usp_scan_decimal(&line, &r->crashed_number);
    }
}

static void read_line(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    bool has_frames = draft->frames.count > 0;
    if (has_frames &&
        (usp_text_has(line, "Exception Type:") || usp_text_has(line, "Full Report"))) {
        draft->other_report_count += !usp_text_has(line, "Full Report");
        r->is_finished = true;
    }
    if (r->is_finished || read_image(r, line) || r->has_images || read_frame(r, line) ||
        read_thread(r, line) || read_heading(r, line))
        return;
    if (r->section == EXCEPTION_FRAMES && draft->stack.frame_count == 0) {
        read_address_list(draft, line);
    } else if (r->section == REGISTERS) {
        usp_draft_read_registers(draft, line);
    } else if (r->section == INFORMATION && !usp_text_has(line, "Triggered by Thread:") &&
               !usp_text_has(line, "Terminating Process:")) {
        if (!usp_scan_log_prefix(&line, r->prefix))
            return;
        usp_apple_add_information(draft, line);
        r->section = line.size ? INFORMATION : OTHER;
    } else if (!has_frames) {
        read_field(r, line);
    }
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)err;
    reader r = {.draft = draft};
    draft->os = USP_OS_MACOS;
    for (usp_bytes line; usp_lines_next(&draft->lines, &line);)
        read_line(&r, line);
    usp_apple_set_exception(draft, &r.exception);
    if (!r.has_images && draft->frames.count)
        usp_snapshot_warn(draft->snapshot,
                          "the report lacks its list of binary images, which has their UUIDs");
    return USP_OK;
}

static bool shows_report(void *state, usp_bytes line) {
    bool *follows_thread = state;
    usp_bytes rest = line;
    usp_bytes prefix;
    uint64_t number = 0;
    usp_reported_frame frame;
    if (usp_scan_through(&rest, "Exception Type: ", NULL))
        return usp_scan_phrase(&rest, "EXC_") || usp_scan_phrase(&rest, "SIG");
    if (scan_thread(&rest, &number)) {
        *follows_thread = usp_scan_phrase(&rest, ":") || usp_scan_phrase(&rest, "Crashed:");
        if (usp_scan_phrase(&rest, "crashed with ") && usp_text_has(rest, "Thread State"))
            return true;
    }
    if (usp_text_has(line, "Binary Images:"))
        return usp_cut_suffix(&line, "Binary Images:");
    return *follows_thread && usp_apple_parse_frame(line, UINT64_MAX, &prefix, &frame);
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"Type:", "Thread", "Images:", "+", NULL};
    return usp_has_line(file, keys, shows_report, &(bool){false});
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_apple_text = {recognise, load};
