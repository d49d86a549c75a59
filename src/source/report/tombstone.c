/* Android's tombstones, as files or as lines of logcat. Specification: debuggerd's
 * tombstone_proto_to_text.cpp, and libunwindstack's FormatFrame.
 *
 * A frame's pc is an address of its file's own. A caller's pc has already been moved back into the
 * call. */
#include "module/archive.h"
#include "source/report/load.h"
#include "source/report/machine_state.h"
#include "source/report/sanitizer.h"

#include <ctype.h>

enum { MAX_MESSAGE_LINES = 4 };

typedef struct reader {
    usp_draft *draft;
    bool has_start;      /* the lines are known to be a tombstone's */
    bool has_thread;     /* the crashed thread has had its heading */
    bool is_in_log;      /* a tombstone quotes the log, which may hold earlier tombstones */
    bool is_past_frames; /* any more frames before the next heading are of another stack */
    bool is_finished;
    bool follows_frame; /* the last line that is not blank is a frame */
    uint64_t last_pc;   /* of that frame */
    bool is_unnumbered; /* each frame of the stack is "#00", as Google Play's console had them */
    uint64_t writer;    /* as writer_of gives it */
    usp_log_prefix prefix;
    bool has_message;
    unsigned message_lines_left;
} reader;

static bool is_time(usp_bytes word) {
    for (size_t i = 1; i + 1 < word.size; i++)
        if ((word.data[i] == ':' || word.data[i] == '.') && isdigit(word.data[i - 1]) &&
            isdigit(word.data[i + 1]))
            return true;
    return false;
}

static bool has_letter(usp_bytes word) {
    for (size_t i = 0; i < word.size; i++)
        if (isalpha(word.data[i]))
            return true;
    return false;
}

/* Tells apart the processes that write tombstones to one log. In each of logcat's formats, the last
 * number before the message is the writer's. Android Studio follows the tag with the writer's name,
 * which changes from "pid-12" to "crash_dump64" once it is known. 0 if the prefix lacks the tag. */
static uint64_t writer_of(usp_bytes prefix) {
    if (!usp_text_has(prefix, "DEBUG"))
        return 0;
    uint64_t writer = 0;
    bool is_past_tag = false;
    while (prefix.size) {
        usp_bytes word = usp_take_word(&prefix);
        if (is_time(word) || (is_past_tag && has_letter(word)))
            continue;
        is_past_tag |= usp_text_has(word, "DEBUG");
        while (word.size)
            if (!usp_scan_decimal(&word, &writer))
                word = usp_bytes_clip(word, 1, UINT64_MAX);
    }
    return writer + 1;
}

static bool is_own(const reader *r, usp_bytes prefix) {
    return r->writer == 0 || prefix.size == 0 || writer_of(prefix) == r->writer;
}

/* Takes the log's prefix. False if the line is another writer's. */
static bool scan_own_prefix(const reader *r, usp_bytes *line) {
    if (r->writer == 0)
        return usp_scan_log_prefix(line, r->prefix);
    return writer_of(usp_take_log_prefix(line, r->prefix)) == r->writer;
}

/* Finds "#NUMBER pc HEX", and leaves what follows. */
static bool scan_frame_start(usp_bytes *line, usp_bytes *prefix, usp_reported_frame *frame) {
    usp_bytes rest = *line;
    while (usp_scan_through(&rest, "#", NULL)) {
        *prefix = usp_trim_blanks(usp_bytes_clip(*line, 0, line->size - rest.size - 1));
        if (usp_scan_decimal(&rest, &frame->number) && usp_scan_phrase(&rest, "pc ") &&
            usp_scan_hex(&rest, &frame->place.offset) && rest.size && isblank(rest.data[0])) {
            *line = usp_trim_blanks(rest);
            return true;
        }
    }
    return false;
}

/* "PATH [(offset HEX)] [(FUNCTION+DISTANCE)] [(BuildId: HEX)]" */
static void parse_place(usp_bytes text, usp_reported_frame *frame) {
    usp_bytes group;
    while (usp_cut_group(&text, &group)) {
        if (usp_scan_phrase(&group, "BuildId:")) {
            usp_scan_build_id(&group, &frame->module.identity);
        } else if (usp_scan_phrase(&group, "offset ")) {
            usp_scan_hex(&group, &frame->module.archive_offset);
        } else if (!usp_text_is(group, "deleted") && !usp_text_is(group, "???")) {
            usp_cut_decimal(&group, "+", &frame->place.distance);
            frame->call.function = group;
        }
    }
    /* The line may be cut within a group. */
    frame->module.path = text;
    usp_scan_through(&text, " (", &frame->module.path);
}

/* Android writes ARCHIVE!NAME for a library in an APK. Modules spell that ARCHIVE/NAME. */
static void settle_path(usp_reported_module *module, char path[USP_PATH_SIZE]) {
    usp_bytes shown = usp_bytes_clip(module->path, 0, USP_PATH_SIZE - 1);
    usp_format(path, USP_PATH_SIZE, "%.*s", (int)shown.size,
               shown.size ? (const char *)shown.data : "");
    char *mark = strrchr(path, '!');
    if (mark && !strchr(mark, '/'))
        *mark = '/';
    else if (!usp_may_be_archive(path))
        module->archive_offset = 0;
    module->path = usp_bytes_of_string(path);
}

static void start_report(reader *r, usp_bytes prefix) {
    usp_draft *draft = r->draft;
    usp_draft_restart(draft);
    if (!r->has_start)
        draft->other_report_count = 0;
    usp_draft_start_stack(draft, 0, NULL);
    draft->stack.has_crashed = true;
    *r = (reader){.draft = draft,
                  .has_start = true,
                  .writer = writer_of(prefix),
                  .prefix = usp_log_prefix_of(prefix)};
}

/* A second "#00" with the first one's pc is a line that the log has repeated. */
static void number_frame(reader *r, usp_reported_frame *frame) {
    uint64_t next_number = r->draft->stack.next_number;
    bool is_second = next_number == 1 && frame->place.offset != r->last_pc;
    r->is_unnumbered = frame->number == 0 && r->follows_frame && (r->is_unnumbered || is_second);
    r->last_pc = frame->place.offset;
    if (r->is_unnumbered)
        frame->number = next_number;
}

/* True for "<unknown>" or "<anonymous:HEX>", which is memory that no file backs. */
static bool is_in_no_file(usp_bytes path, uint64_t *start) {
    return path.size == 0 || usp_text_is(path, "<unknown>") ||
           (usp_scan_phrase(&path, "<anonymous:") && usp_scan_hex(&path, start));
}

static void read_frame(reader *r, usp_bytes text, usp_reported_frame frame) {
    usp_draft *draft = r->draft;
    char path[USP_PATH_SIZE];
    number_frame(r, &frame);
    if (frame.number == 0 && draft->stack.next_number > 1) {
        r->is_past_frames = true;
        draft->other_report_count += !r->has_start;
    }
    if (r->is_past_frames)
        return;
    parse_place(text, &frame);
    usp_reported_place *place = &frame.place;
    place->kind = frame.number == 0 ? USP_ADDRESS_OF_STOP : USP_ADDRESS_OF_CALL;
    uint64_t start = 0;
    if (is_in_no_file(frame.module.path, &start)) {
        frame.module.path = (usp_bytes){0};
        place->has_address = true;
        place->address = start + place->offset;
    } else {
        settle_path(&frame.module, path);
        place->offset_kind = USP_OFFSET_AS_LINKED;
    }
    const usp_registers *registers = &draft->registers.registers;
    const usp_arch *arch = usp_arch_of(registers->cpu);
    if (frame.number == 0 && draft->stack.has_crashed && arch &&
        usp_registers_has(registers, arch->pc)) {
        place->has_address = true;
        place->address = registers->values[arch->pc];
    }
    usp_draft_add_frame(draft, &frame);
}

/* "pid: 1, tid: 2, name: NAME  >>> PROCESS <<<" */
static bool scan_heading(usp_bytes *line, usp_bytes *prefix, uint64_t *pid, uint64_t *thread) {
    return usp_scan_through(line, "pid: ", prefix) && usp_scan_decimal(line, pid) &&
           usp_scan_through(line, ", tid: ", NULL) && usp_scan_decimal(line, thread);
}

static void read_heading(reader *r, usp_bytes text, uint64_t pid, uint64_t thread) {
    usp_draft *draft = r->draft;
    usp_bytes name = text;
    usp_bytes process = {0};
    if (usp_scan_through(&text, ">>>", &name))
        usp_scan_through(&text, "<<<", &process);
    const char *kept = usp_scan_phrase(&name, ", name:") ? usp_draft_keep(draft, name) : NULL;
    r->is_in_log = r->is_past_frames = false;
    if (r->has_thread || draft->frames.count) {
        usp_draft_start_stack(draft, thread, kept);
        return;
    }
    r->has_thread = true;
    draft->stack.thread_id = thread;
    draft->stack.name = kept;
    draft->snapshot->pid = pid;
    draft->program = usp_draft_keep(draft, process);
    usp_draft_annotate(draft, "process", process);
}

/* "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR[ from pid 1, uid 2]), fault addr 0x0". The crashing
 * process logs much the same as "Fatal signal", before the tombstone. */
static bool scan_signal(usp_bytes *line, usp_bytes *prefix, uint64_t *signal) {
    if (!usp_scan_through(line, "signal ", prefix) || !usp_scan_decimal(line, signal) ||
        !usp_scan_phrase(line, "(") || !usp_text_has(*line, ", fault addr "))
        return false;
    usp_bytes before = *prefix;
    return !usp_cut_suffix(&before, "Fatal");
}

static void read_signal(usp_draft *draft, uint64_t signal, usp_bytes text) {
    uint64_t code = 0;
    uint64_t address = 0;
    if (usp_scan_through(&text, ", code ", NULL)) {
        bool is_negative = usp_scan_phrase(&text, "-");
        usp_scan_decimal(&text, &code);
        code = is_negative ? 0 - code : code;
    }
    usp_draft_set_signal(draft, (uint32_t)signal, (uint32_t)code);
    if (usp_scan_through(&text, " from pid ", NULL))
        usp_scan_decimal(&text, &draft->snapshot->facts.sender);
    if (usp_scan_through(&text, "fault addr ", NULL) && usp_scan_hex(&text, &address))
        usp_draft_set_crash_address(draft, address);
    if (usp_scan_phrase(&text, "(read)"))
        draft->snapshot->facts.access = USP_FAULT_READ;
    else if (usp_scan_phrase(&text, "(write)"))
        draft->snapshot->facts.access = USP_FAULT_WRITE;
}

/* A message that is cut short lacks its closing quote, and the registers come next. */
static void read_message(reader *r, usp_bytes text) {
    usp_draft *draft = r->draft;
    usp_draft_read_registers(draft, text);
    bool is_past_end = text.size == 0 || draft->registers.registers.valid;
    bool is_last = is_past_end || usp_cut_suffix(&text, "'");
    r->message_lines_left = is_last ? 0 : r->message_lines_left - 1;
    if (!is_past_end)
        usp_draft_add_message(draft, text);
}

static bool scan_field(const reader *r, usp_bytes *line, const char *key) {
    usp_bytes rest = *line;
    usp_bytes prefix;
    if (!usp_scan_through(&rest, key, &prefix) || !is_own(r, prefix))
        return false;
    *line = rest;
    return true;
}

/* The lines between the start and the crashed thread's frames. */
static void read_preamble(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_snapshot *snapshot = draft->snapshot;
    usp_bytes message = line;
    bool is_from_writer = scan_own_prefix(r, &message);
    if (r->message_lines_left && is_from_writer) {
        read_message(r, message);
    } else if (scan_field(r, &line, "Abort message: '")) {
        r->has_message = true;
        r->message_lines_left = usp_cut_suffix(&line, "'") ? 0 : MAX_MESSAGE_LINES;
        usp_draft_add_message(draft, line);
    } else if (scan_field(r, &line, "Build fingerprint: '")) {
        usp_cut_suffix(&line, "'");
        snapshot->system.os_version = usp_draft_keep(draft, line);
    } else if (scan_field(r, &line, "ABI: '")) {
        snapshot->system.cpu = usp_cpu_from_name(usp_snapshot_copy_text(snapshot, line));
    } else if (scan_field(r, &line, "Timestamp: ")) {
        usp_scan_time(&line, &snapshot->facts.time);
    } else if (scan_field(r, &line, "Cause: ")) {
        usp_draft_annotate(draft, "cause", line);
    } else if (is_from_writer || r->writer == 0) {
        usp_draft_read_registers(draft, line);
    }
}

/* "deallocated by thread 12:", as the detectors of heap errors write it. */
static bool read_history(reader *r, usp_bytes line) {
    usp_bytes prefix;
    uint64_t thread = 0;
    if (!usp_scan_through(&line, "allocated by thread ", &prefix) ||
        !usp_scan_decimal(&line, &thread) || !usp_text_is(line, ":"))
        return false;
    bool is_release = usp_cut_suffix(&prefix, "de");
    if (is_own(r, prefix)) {
        usp_draft_start_stack(r->draft, thread, is_release ? "deallocated here" : "allocated here");
        r->draft->stack.is_history = true;
        r->is_past_frames = false;
    }
    return true;
}

/* Before Android 10, build IDs are only in the memory map and in a list of their own. */
static void read_build_id(usp_draft *draft, usp_bytes line) {
    usp_reported_module module = {0};
    usp_bytes before;
    if (!usp_scan_through(&line, "(BuildId: ", &before) ||
        !usp_scan_build_id(&line, &module.identity) ||
        !(usp_scan_phrase(&line, ")") || usp_scan_phrase(&line, ".")))
        return;
    while (before.size)
        module.path = usp_take_word(&before);
    usp_draft_identify(draft, &module);
}

/* Frames before any start are another program's, such as the runtime's as it aborts. */
static void read_start(reader *r, usp_bytes prefix) {
    usp_draft *draft = r->draft;
    if (r->is_in_log && usp_log_prefix_of(prefix).word_count != r->prefix.word_count)
        return;
    bool is_rival = r->has_start && !is_own(r, prefix);
    draft->other_report_count += r->has_thread || draft->snapshot->crash.reason || is_rival;
    if (is_rival)
        return;
    if (r->has_start && draft->frames.count)
        r->is_finished = true;
    else
        start_report(r, prefix);
}

/* A tombstone that lacks its first lines starts at any other line that only a tombstone has. */
static bool takes_line(reader *r, usp_bytes prefix) {
    if (!r->has_start)
        start_report(r, prefix);
    return is_own(r, prefix);
}

static void read_body(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_reported_frame frame = {0};
    usp_bytes prefix = line;
    usp_bytes signal_text = line;
    uint64_t signal = 0;
    if (scan_frame_start(&line, &prefix, &frame)) {
        if (is_own(r, prefix))
            read_frame(r, line, frame);
    } else if (scan_signal(&signal_text, &prefix, &signal)) {
        if (takes_line(r, prefix) && !draft->snapshot->crash.reason)
            read_signal(draft, signal, signal_text);
    } else if (usp_cut_suffix(&line, "backtrace:")) {
        /* The abort message may have quoted frames. */
        if (r->has_start && is_own(r, line) && draft->stack.has_crashed) {
            r->message_lines_left = 0;
            r->is_past_frames = false;
            usp_draft_empty_stack(draft);
        }
    } else if (usp_text_has(line, "--------- log ") ||
               usp_text_has(line, "--------- tail end of")) {
        r->is_in_log = r->has_start;
    } else if (!read_history(r, line)) {
        if (draft->frames.count == 0 && draft->stack.has_crashed)
            read_preamble(r, line);
        read_build_id(draft, line);
    }
}

static void read_line(reader *r, usp_bytes line) {
    usp_bytes prefix;
    usp_bytes heading = line;
    uint64_t pid = 0;
    uint64_t thread = 0;
    if (usp_scan_through(&line, "*** *** *** ***", &prefix)) {
        if (r->is_finished)
            r->draft->other_report_count++;
        else
            read_start(r, prefix);
    } else if (r->is_finished) {
        return;
    } else if (scan_heading(&heading, &prefix, &pid, &thread)) {
        bool is_quoted =
            r->is_in_log && usp_log_prefix_of(prefix).word_count != r->prefix.word_count;
        if (is_quoted || !takes_line(r, prefix))
            return;
        r->is_finished = r->has_thread && pid != r->draft->snapshot->pid;
        if (r->is_finished)
            r->draft->other_report_count++;
        else
            read_heading(r, heading, pid, thread);
    } else if (!r->is_in_log) {
        read_body(r, line);
    }
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)err;
    reader r = {.draft = draft};
    usp_lines all_lines = draft->lines;
    draft->os = USP_OS_ANDROID;
    usp_draft_start_stack(draft, 0, NULL);
    draft->stack.has_crashed = true;
    for (usp_bytes line; usp_lines_next(&draft->lines, &line);) {
        usp_cut_suffix(&line, " (DEBUG)"); /* logcat's "process" format ends in the tag */
        read_line(&r, line);
        usp_bytes prefix;
        if (line.size)
            r.follows_frame = scan_frame_start(&line, &prefix, &(usp_reported_frame){0});
    }
    if (r.has_message)
        usp_add_quoted_sanitizer_report(draft, all_lines);
    return USP_OK;
}

static bool shows_tombstone(void *state, usp_bytes line) {
    (void)state;
    usp_bytes prefix;
    uint64_t signal = 0;
    return scan_frame_start(&line, &prefix, &(usp_reported_frame){0}) ||
           scan_signal(&line, &prefix, &signal);
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"#", "(SIG", NULL};
    return usp_has_line(file, keys, shows_tombstone, NULL);
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_tombstone = {recognise, load};
