/* What backtrace_symbols and backtrace_symbols_fd print, with glibc or on macOS. Such lines have no
 * heading, and every address looks like a return address.
 * Specification: glibc's debug/backtracesyms.c. */
#include "source/report/apple.h"
#include "source/report/load.h"

#include <ctype.h>

enum {
    LOWEST_CODE_ADDRESS = 0x8000,
    LEAST_PLAIN_FRAMES = 3, /* that have only an address, as an index into an array does too */
};

typedef struct reader {
    usp_draft *draft;
    usp_log_prefix prefix;
    size_t plain_count; /* of the stack's frames that have only an address */
    bool has_paths;     /* which a static program does not print */
    bool is_finished, is_in_other_stack;
} reader;

/* "([FUNCTION]+0xDISTANCE)" or "()". Without a function, it is an address of the file's own. */
static bool cut_symbol(usp_bytes *text, usp_reported_frame *frame) {
    usp_reported_place *place = &frame->place;
    usp_bytes inside;
    if (!usp_cut_suffix(text, ")"))
        return true;
    if (!usp_cut_after_last(text, "(", &inside))
        return false;
    if (inside.size == 0 || !usp_cut_hex(&inside, "+", &place->distance))
        return inside.size == 0;
    place->has_distance = true;
    frame->call.function = inside;
    place->offset_kind = inside.size ? USP_OFFSET_NONE : USP_OFFSET_AS_LINKED;
    place->offset = inside.size ? 0 : place->distance;
    return true;
}

/* "PATH[(SYMBOL)] [0xADDRESS]". A static program prints only the address. */
static bool parse_glibc_frame(usp_bytes line, usp_bytes *prefix, usp_reported_frame *frame) {
    *frame =
        (usp_reported_frame){.place = {.has_address = true, .offset_kind = USP_OFFSET_AS_LINKED}};
    usp_reported_place *place = &frame->place;
    usp_bytes after;
    bool stands_apart = usp_text_has(line, " [0x");
    if (!usp_cut_after_last(&line, "[0x", &after) || !usp_scan_hex(&after, &place->address) ||
        !usp_scan_phrase(&after, "]") || (after.size && !isblank(after.data[0])))
        return false;
    place->offset = place->address;
    size_t size = line.size;
    if (!cut_symbol(&line, frame))
        return false;
    *prefix = line;
    usp_bytes last_word = line;
    if (!usp_cut_after_last(prefix, " ", &last_word))
        *prefix = (usp_bytes){0};
    if (line.size < size || !stands_apart || usp_text_has(last_word, "/"))
        frame->module.path = last_word;
    else
        *prefix = line;
    return place->has_distance || (after.size == 0 && place->address >= LOWEST_CODE_ADDRESS);
}

static bool parse_frame(usp_bytes line, uint64_t number, usp_bytes *prefix,
                        usp_reported_frame *frame, bool *is_apple) {
    *is_apple = false;
    if (parse_glibc_frame(line, prefix, frame)) {
        frame->number = number;
        return true;
    }
    *is_apple = true;
    return usp_apple_parse_frame(line, number, prefix, frame) && frame->place.has_distance;
}

static bool is_stack(const reader *r) {
    size_t count = r->draft->stack.frame_count;
    return count > r->plain_count || count >= LEAST_PLAIN_FRAMES;
}

static void end_stack(reader *r) {
    r->is_finished = is_stack(r);
    if (!r->is_finished) {
        usp_draft_empty_stack(r->draft);
        r->plain_count = 0;
        r->has_paths = false;
    }
}

static void read_frame(reader *r, usp_bytes prefix, usp_reported_frame *frame) {
    usp_draft *draft = r->draft;
    if (draft->stack.frame_count == 0)
        r->prefix = usp_log_prefix_of(prefix);
    r->has_paths |= frame->module.path.size > 0;
    if (!r->has_paths && draft->only_named_file)
        frame->module.path = usp_bytes_of_string(draft->only_named_file);
    r->plain_count += !frame->place.has_distance;
    usp_draft_add_frame(draft, frame);
    if (usp_text_is(frame->call.function, "_start"))
        end_stack(r);
}

/* Any other words of the same writer end the stack. */
static void read_other_line(reader *r, usp_bytes line) {
    if (usp_scan_log_prefix(&line, r->prefix) && line.size)
        end_stack(r);
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)err;
    reader r = {.draft = draft};
    draft->has_everyday_paths = draft->hides_interruptions = true;
    usp_draft_start_stack(draft, 0, NULL);
    draft->stack.has_crashed = true;
    for (usp_bytes line; usp_lines_next(&draft->lines, &line);) {
        usp_bytes prefix;
        usp_reported_frame frame;
        bool is_apple = false;
        bool is_frame = parse_frame(line, draft->stack.next_number, &prefix, &frame, &is_apple);
        if (is_frame && is_apple && frame.number < draft->stack.next_number)
            end_stack(&r);
        if (r.is_finished) {
            draft->other_report_count +=
                is_frame && frame.place.has_distance && !r.is_in_other_stack;
            r.is_in_other_stack = is_frame && (r.is_in_other_stack || frame.place.has_distance);
        } else if (is_frame) {
            draft->os = is_apple ? USP_OS_MACOS : USP_OS_LINUX;
            read_frame(&r, prefix, &frame);
        } else {
            read_other_line(&r, line);
        }
    }
    return USP_OK;
}

typedef struct search {
    size_t plain_count;
    uint64_t next_number; /* after a frame of macOS; else 0 */
} search;

static bool shows_stack(void *state, usp_bytes line) {
    search *seen = state;
    usp_bytes prefix;
    usp_reported_frame frame;
    bool is_apple = false;
    if (!parse_frame(line, seen->next_number, &prefix, &frame, &is_apple)) {
        *seen = (search){0};
        return false;
    }
    if (is_apple) {
        bool follows = seen->next_number > 0 && frame.number == seen->next_number;
        seen->next_number = frame.number + 1;
        return follows;
    }
    bool is_path =
        usp_text_has(frame.module.path, "/") || (!frame.module.path.size && !prefix.size);
    seen->plain_count = is_path ? seen->plain_count + 1 : 0;
    return frame.place.has_distance || seen->plain_count >= LEAST_PLAIN_FRAMES;
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"[0x", "+", NULL};
    return usp_has_line(file, keys, shows_stack, &(search){0});
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_backtrace_symbols = {recognise, load};
