/* The reports of AddressSanitizer and its siblings, from GCC and Clang, named or not.
 * Specification: compiler-rt's sanitizer_stacktrace_printer.cpp.
 *
 * An offset is an address of its file's own. Return addresses have already been moved back into
 * their calls. */
#include "source/report/sanitizer.h"

#include "source/report/load.h"
#include "source/report/machine_state.h"

#include <ctype.h>

enum { LABEL_SIZE = 1024, FROM_A_FAULT = 1, SENT_BY_THREAD = -6, SENT_BY_KERNEL = 0x80 };

typedef struct reader {
    usp_draft *draft;
    bool has_headline, has_stack, is_finished;
    bool is_quoted;            /* by a report that has the crashed thread itself */
    uint64_t thread;           /* that the headline names */
    usp_reported_call source;  /* that the headline names; it lasts as long as the snapshot */
    usp_log_prefix prefix;     /* of the headline, and then of the latest stack */
    char previous[LABEL_SIZE]; /* the last line that may be the label of a stack */
} reader;

/* "(PATH[:CPU]+0xOFFSET)" */
static bool cut_module(usp_bytes *text, usp_reported_frame *frame) {
    usp_bytes rest = *text;
    usp_bytes group;
    if (!usp_cut_group(&rest, &group) || !usp_cut_hex(&group, "+0x", &frame->place.offset))
        return false;
    static const char *const cpus[] = {":x86_64", ":x86_64h", ":arm64", ":arm64e", ":i386"};
    for (size_t i = 0; i < USP_COUNT_OF(cpus); i++)
        usp_cut_suffix(&group, cpus[i]);
    frame->module.path = group;
    frame->place.offset_kind = USP_OFFSET_AS_LINKED;
    *text = rest;
    return true;
}

/* "FILE[:LINE[:COLUMN]]". False if it has no line. */
static bool cut_line(usp_bytes *text, uint64_t *line) {
    if (!usp_cut_decimal(text, ":", line))
        return false;
    usp_cut_decimal(text, ":", line);
    return true;
}

/* Where the path starts in "FUNCTION PATH", both of which may hold spaces; else 0. The function may
 * hold a path too, since Clang calls a closure's type "(lambda at PATH:LINE:COLUMN)". */
static size_t find_path(usp_bytes text) {
    size_t last_word = 0;
    for (size_t at = 1; at < text.size; at++) {
        bool follows_at = at >= 4 && usp_text_is(usp_bytes_clip(text, at - 4, 4), " at ");
        if (text.data[at - 1] != ' ' || follows_at)
            continue;
        usp_bytes after_drive = usp_bytes_clip(text, at + 1, 2);
        if (text.data[at] == '/' || usp_text_is(after_drive, ":\\"))
            return at;
        last_word = at;
    }
    return last_word;
}

static usp_reported_call parse_call(usp_bytes text, bool has_source) {
    usp_reported_call call = {.function = text};
    if (usp_cut_suffix(&call.function, "<null>") || !has_source) {
        uint64_t distance = 0;
        usp_cut_hex(&call.function, "+0x", &distance);
    } else {
        cut_line(&text, &call.line);
        size_t path = find_path(text);
        call.function = path ? usp_bytes_clip(text, 0, path) : call.line ? (usp_bytes){0} : text;
        call.file = usp_bytes_clip(text, call.function.size, UINT64_MAX);
    }
    if (usp_bytes_start_with(call.file, "(", 1)) /* a module, in a line that is cut short */
        call = (usp_reported_call){.function = call.function};
    if (usp_text_is(usp_trim_blanks(call.function), "<null>") ||
        usp_bytes_start_with(call.function, "(/", 2))
        call.function = (usp_bytes){0};
    return call;
}

/* A log's prefix may have "#N" too, as Docker's builds do, and so may a closure's name. */
static bool scan_number(usp_bytes *text, usp_bytes *prefix, uint64_t *number) {
    usp_bytes line = *text;
    bool is_found = false;
    for (usp_bytes rest = line; usp_scan_through(&rest, "#", NULL);) {
        usp_bytes before = usp_bytes_clip(line, 0, line.size - rest.size - 1);
        uint64_t candidate = 0;
        if (!usp_scan_decimal(&rest, &candidate) || !rest.size || !isblank(rest.data[0]) ||
            usp_scan_phrase(&rest, "in "))
            continue;
        is_found = true;
        *number = candidate;
        *prefix = before;
        *text = rest;
        if (usp_scan_phrase(&rest, "0x"))
            break;
    }
    return is_found;
}

/* "#N 0xADDRESS [in FUNCTION] (SOURCE | (MODULE))", or as ThreadSanitizer has it,
 * "#N FUNCTION SOURCE (MODULE)". Either may end in "(BuildId: HEX)". */
static bool parse_frame(usp_bytes line, usp_bytes *prefix, usp_reported_frame *frame) {
    usp_bytes text = line;
    if (!scan_number(&text, prefix, &frame->number))
        return false;
    usp_reported_place *place = &frame->place;
    place->kind = frame->number == 0 ? USP_ADDRESS_OF_STOP : USP_ADDRESS_OF_CALL;
    place->has_address = usp_scan_phrase(&text, "0x") && usp_scan_hex(&text, &place->address);
    bool has_function = !place->has_address || usp_scan_phrase(&text, "in ");
    usp_bytes id;
    if (usp_cut_after_last(&text, "(BuildId:", &id) && usp_cut_suffix(&id, ")"))
        usp_scan_build_id(&id, &frame->module.identity);
    text = usp_trim_blanks(text);
    bool has_module = cut_module(&text, frame) || usp_cut_suffix(&text, "(<unknown module>)");
    if (has_function)
        frame->call = parse_call(text, !place->has_address || !has_module);
    if (place->has_address)
        return has_module || has_function;
    return has_module && (usp_text_has(frame->call.file, ".") || frame->call.line ||
                          usp_cut_suffix(&text, "<null>"));
}

static bool cut_tool(usp_bytes *before, usp_bytes *tool) {
    size_t start = before->size;
    while (start > 0 && isalpha(before->data[start - 1]))
        start--;
    *tool = usp_bytes_clip(*before, start, UINT64_MAX);
    *before = usp_trim_blanks(usp_bytes_clip(*before, 0, start));
    return tool->size > 0;
}

/* "LEVEL: AddressSanitizer: FINDING". Leaves the finding. */
static bool scan_finding(usp_bytes *line, const char *level, usp_bytes *prefix, usp_bytes *tool) {
    usp_bytes rest = *line;
    if (!usp_scan_through(&rest, "Sanitizer: ", prefix) || !cut_tool(prefix, tool) ||
        !usp_cut_suffix(prefix, level))
        return false;
    *line = rest;
    return true;
}

/* Sanitizers also warn of their own troubles, in words that start no report. */
static bool scan_headline(usp_bytes *line, usp_bytes *prefix, usp_bytes *tool) {
    usp_bytes rest = *line;
    if (scan_finding(line, "ERROR:", prefix, tool))
        return true;
    if (!scan_finding(&rest, "WARNING:", prefix, tool) ||
        !(usp_text_has(rest, "(pid=") || usp_text_has(rest, "use-of-uninitialized-value")))
        return false;
    *line = rest;
    return true;
}

/* "FILE:LINE:COLUMN: runtime error: FINDING". Leaves the finding. */
static bool scan_undefined_behaviour(usp_bytes *line, usp_reported_call *source) {
    usp_bytes rest = *line;
    usp_bytes before;
    uint64_t column = 0;
    if (!usp_scan_through(&rest, ": runtime error: ", &before) ||
        !usp_cut_decimal(&before, ":", &column) || !usp_cut_decimal(&before, ":", &source->line))
        return false;
    while (before.size)
        source->file = usp_take_word(&before);
    *line = rest;
    return true;
}

/* "by thread T3", "by T3" or "... T3)". The main thread is T0. */
static bool find_thread(usp_bytes text, uint64_t *thread) {
    usp_scan_through(&text, "created by ", NULL);
    if (usp_text_has(text, "main thread")) {
        *thread = 0;
        return true;
    }
    while (text.size) {
        usp_bytes word = usp_take_word(&text);
        if (usp_scan_phrase(&word, "T") && usp_scan_decimal(&word, thread))
            return true;
    }
    return false;
}

/* The sanitizers print no si_code. The facts get the usual one, and the reason names none. */
static bool set_signal(usp_draft *draft, usp_bytes kind) {
    char name[sizeof "SIGSEGV"];
    if (usp_text_is(kind, "stack-overflow"))
        kind = usp_bytes_of_string("SEGV");
    bool fits =
        kind.size && usp_format(name, sizeof name, "SIG%.*s", (int)usp_min(kind.size, sizeof name),
                                (const char *)kind.data);
    uint32_t signal = fits ? usp_linux_signal_number(usp_bytes_of_string(name)) : 0;
    if (!signal)
        return false;
    usp_draft_set_signal(draft, signal, 0);
    bool is_abort = usp_text_is(kind, "ABRT");
    draft->snapshot->facts.exception.flags = is_abort ? (uint32_t)SENT_BY_THREAD : FROM_A_FAULT;
    draft->snapshot->lacks_crash_address |= is_abort;
    return true;
}

static void set_finding(usp_draft *draft, usp_bytes tool, usp_bytes finding, usp_bytes kind) {
    usp_snapshot *snapshot = draft->snapshot;
    const char *tool_name = usp_draft_keep(draft, tool);
    const char *words = usp_draft_keep(draft, finding);
    const char *kind_name = usp_draft_keep(draft, kind);
    snapshot->facts.message =
        usp_snapshot_format(snapshot, "%sSanitizer: %s", tool_name, words ? words : "");
    if (!set_signal(draft, kind))
        snapshot->crash.reason =
            usp_snapshot_format(snapshot, "%sSanitizer: %s", tool_name, kind_name ? kind_name : "");
}

static void end_at(usp_bytes *text, const char *phrase) {
    usp_bytes rest = *text;
    usp_scan_through(&rest, phrase, text);
}

static void read_headline(reader *r, usp_bytes prefix, usp_bytes tool, usp_bytes finding) {
    usp_draft *draft = r->draft;
    usp_bytes rest = finding;
    uint64_t address = 0;
    if (usp_cut_suffix(&prefix, "=="))
        usp_cut_decimal(&prefix, "==", &draft->snapshot->pid);
    r->prefix = usp_log_prefix_of(prefix);
    if (usp_scan_through(&rest, "(pid=", NULL))
        usp_scan_decimal(&rest, &draft->snapshot->pid);
    find_thread(finding, &r->thread);
    end_at(&finding, " (pid=");
    end_at(&finding, " (pc ");
    end_at(&finding, " at pc ");
    usp_cut_suffix(&finding, ":");
    rest = finding;
    if (usp_scan_through(&rest, " on ", NULL) && usp_scan_through(&rest, "0x", NULL) &&
        usp_scan_hex(&rest, &address))
        usp_draft_set_crash_address(draft, address);
    usp_bytes kind = finding;
    usp_scan_phrase(&kind, "attempting ");
    end_at(&kind, " on ");
    end_at(&kind, ":");
    end_at(&kind, " (");
    end_at(&kind, " 0x");
    set_finding(draft, tool, finding, kind);
}

/* False if the line's report is not to be read. A report without frames yields to a later report,
 * unless the later one is of undefined behaviour, which as a rule has no frames either. */
static bool start_report(reader *r, bool is_of_undefined_behaviour) {
    usp_draft *draft = r->draft;
    draft->other_report_count += r->has_headline || draft->frames.count;
    r->is_finished = r->has_stack ? r->has_headline || r->is_finished
                                  : r->has_headline && is_of_undefined_behaviour;
    if (r->is_finished)
        return false;
    usp_draft_restart(draft);
    *r = (reader){.draft = draft, .has_headline = true};
    return true;
}

static void read_undefined_behaviour(reader *r, usp_reported_call source, usp_bytes finding) {
    const char *file = usp_draft_keep(r->draft, source.file);
    r->source =
        (usp_reported_call){.file = usp_bytes_of_string(file ? file : ""), .line = source.line};
    set_finding(r->draft, usp_bytes_of_string("UndefinedBehavior"), finding,
                usp_bytes_of_string("undefined-behavior"));
}

/* Only a report that lacks its headline needs the summary. */
static void read_summary(reader *r, usp_bytes tool, usp_bytes text) {
    usp_bytes kind = usp_take_word(&text);
    if (usp_text_is(kind, "data"))
        kind = usp_bytes_of_string("data race");
    else if (usp_text_has(text, "leaked in"))
        kind = usp_bytes_of_string("detected memory leaks");
    if (!r->draft->snapshot->crash.reason)
        set_finding(r->draft, tool, kind, kind);
    usp_draft_end_stack(r->draft);
}

static bool tells_history(usp_bytes label) {
    static const char *const words[] = {"freed by", "allocated by", "created by", "Previous "};
    for (size_t i = 0; i < USP_COUNT_OF(words); i++)
        if (usp_text_has(label, words[i]))
            return true;
    return false;
}

static void start_stack(reader *r, usp_bytes prefix) {
    usp_draft *draft = r->draft;
    usp_bytes label = usp_bytes_of_string(r->previous);
    r->prefix = usp_log_prefix_of(prefix);
    if (!usp_scan_log_prefix(&label, r->prefix))
        label = (usp_bytes){0};
    bool is_history = r->has_stack || tells_history(label);
    bool is_labelled = usp_cut_suffix(&label, ":") || is_history;
    uint64_t thread = is_history ? 0 : r->thread;
    if (is_labelled || usp_text_has(label, " of size "))
        find_thread(label, &thread);
    usp_draft_start_stack(draft, thread, is_labelled ? usp_draft_keep(draft, label) : NULL);
    draft->stack.is_history = is_history || r->is_quoted;
    draft->stack.has_crashed = !draft->stack.is_history;
    if (r->is_quoted && !is_history) {
        draft->stack.has_thrown = true;
        draft->stack.name = "where the sanitizer found the error";
    }
    r->has_stack = true;
    r->previous[0] = '\0';
}

/* What the lines between the headline and the first frame add to it. */
static void read_detail(reader *r, usp_bytes line) {
    usp_snapshot *snapshot = r->draft->snapshot;
    bool is_read = usp_text_has(line, "READ ");
    uint64_t size = 0;
    if (usp_text_has(line, "dereference of a high value address")) {
        snapshot->facts.exception.flags = SENT_BY_KERNEL;
    } else if (!is_read && !usp_text_has(line, "WRITE ")) {
        return;
    } else if (usp_scan_through(&line, " of size ", NULL) && usp_scan_decimal(&line, &size)) {
        find_thread(line, &r->thread);
        usp_draft_add_message(r->draft, usp_bytes_of_string(usp_snapshot_format(
                                            snapshot, "(%s of size %llu)",
                                            is_read ? "READ" : "WRITE", (unsigned long long)size)));
    } else if (usp_text_has(line, " memory access")) {
        usp_draft_add_message(r->draft, usp_bytes_of_string(is_read ? "(READ)" : "(WRITE)"));
    }
}

static void read_body(reader *r, usp_bytes line) {
    usp_draft *draft = r->draft;
    usp_reported_frame frame = {0};
    usp_bytes prefix;
    usp_bytes tool;
    usp_bytes message = line;
    if (parse_frame(line, &prefix, &frame)) {
        if (frame.number == 0 || !r->has_stack)
            start_stack(r, prefix);
        usp_draft_add_frame(draft, &frame);
    } else if (scan_finding(&line, "SUMMARY:", &prefix, &tool)) {
        read_summary(r, tool, line);
        r->is_finished = r->has_stack;
    } else if (usp_scan_log_prefix(&message, r->prefix) && message.size) {
        if (r->has_headline && !r->has_stack)
            read_detail(r, line);
        else if (usp_text_has(line, " = 0x"))
            usp_draft_read_registers(draft, message);
        usp_format(r->previous, sizeof r->previous, "%.*s", (int)usp_min(line.size, LABEL_SIZE),
                   (const char *)line.data);
    }
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)err;
    reader r = {.draft = draft};
    draft->has_everyday_paths = true;
    for (usp_bytes line; usp_lines_next(&draft->lines, &line);) {
        usp_bytes prefix;
        usp_bytes tool;
        usp_reported_call source = {0};
        if (scan_headline(&line, &prefix, &tool)) {
            if (start_report(&r, false))
                read_headline(&r, prefix, tool, line);
        } else if (scan_undefined_behaviour(&line, &source)) {
            if (start_report(&r, true))
                read_undefined_behaviour(&r, source, line);
        } else if (!r.is_finished) {
            read_body(&r, line);
        }
    }
    /* UndefinedBehaviorSanitizer prints a stack only on request. */
    if (draft->frames.count == 0 && r.source.line) {
        usp_draft_start_stack(draft, 0, NULL);
        draft->stack.has_crashed = true;
        usp_draft_add_frame(
            draft, &(usp_reported_frame){.place.kind = USP_ADDRESS_OF_STOP, .call = r.source});
    }
    return USP_OK;
}

static bool is_about(usp_bytes prefix, uint64_t pid) {
    uint64_t named = 0;
    return usp_cut_suffix(&prefix, "==") && usp_cut_decimal(&prefix, "==", &named) && named == pid;
}

void usp_add_quoted_sanitizer_report(usp_draft *draft, usp_lines lines) {
    reader r = {.draft = draft, .is_quoted = true};
    for (usp_bytes line, prefix, tool; !r.is_finished && usp_lines_next(&lines, &line);) {
        if (!scan_headline(&line, &prefix, &tool)) {
            if (r.has_headline)
                read_body(&r, line);
        } else if (r.has_headline) {
            r.is_finished = true;
        } else if (is_about(prefix, draft->snapshot->pid)) {
            r.has_headline = true;
            read_headline(&r, prefix, tool, line);
        }
    }
}

/* A debugger's frames look like a sanitizer's named frames, so only a frame with a module and an
 * offset shows a report by itself. */
static bool shows_report(void *state, usp_bytes line) {
    (void)state;
    usp_reported_frame frame = {0};
    usp_bytes prefix;
    usp_bytes tool;
    return scan_headline(&line, &prefix, &tool) ||
           scan_finding(&line, "SUMMARY:", &prefix, &tool) ||
           scan_undefined_behaviour(&line, &frame.call) ||
           (parse_frame(line, &prefix, &frame) && frame.module.path.size);
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"Sanitizer:", "runtime", "+0x", NULL};
    return usp_has_line(file, keys, shows_report, NULL);
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_sanitizer_report = {recognise, load};
