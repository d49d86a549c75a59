#include "source/report/apple.h"

#include "source/reason.h"
#include "source/report/machine_state.h"

#include <ctype.h>

enum {
    CPU_NAME_SIZE = 16,
    EXC_BAD_ACCESS = 1,
    EXC_SOFTWARE = 5,
    EXC_SOFT_ABORT = 0x10002,
};

/* printf's "%#018llx" writes zero without its "0x". */
static bool is_address(usp_bytes word) {
    return usp_bytes_start_with(word, "0x", 2) || usp_text_is(word, "0000000000") ||
           usp_text_is(word, "000000000000000000");
}

/* Leaves what follows the address, and gives the words before it. */
static bool scan_address(usp_bytes *line, usp_bytes *before, uint64_t *address) {
    for (usp_bytes rest = *line; rest.size;) {
        *before = usp_trim_blanks(usp_text_before(*line, rest));
        usp_bytes word = usp_take_word(&rest);
        if (is_address(word) && usp_parse_hex(word, address)) {
            *line = rest;
            return true;
        }
    }
    return false;
}

static bool split_number_and_image(usp_bytes words, uint64_t expected, usp_bytes *prefix,
                                   usp_reported_frame *frame) {
    bool is_found = false;
    bool is_likely = false;
    for (usp_bytes rest = words; rest.size;) {
        usp_bytes word = usp_take_word(&rest);
        usp_bytes digits = word;
        usp_cut_after_last(&word, ">", &digits); /* a quotation's mark may touch the number */
        uint64_t number = 0;
        if (!usp_parse_decimal(digits, &number) || rest.size == 0)
            continue;
        if (is_likely && number != expected && number != 0)
            continue;
        is_found = true;
        is_likely = number == expected || number == 0;
        *prefix = usp_bytes_clip(words, 0, (size_t)(digits.data - words.data));
        frame->number = number;
        frame->module.path = rest;
    }
    return is_found;
}

/* Xcode ends a frame in "(FILE:-1)" or "(:-1)" where it knows no line. */
static void cut_source(usp_bytes *text, usp_reported_call *call) {
    usp_bytes rest = *text;
    usp_bytes group;
    if (usp_cut_group(&rest, &group) &&
        (usp_cut_decimal(&group, ":", &call->line) || usp_cut_suffix(&group, ":-1"))) {
        call->file = group;
        *text = rest;
    }
    rest = *text;
    if (usp_cut_group(&rest, &group) && usp_scan_phrase(&group, "in "))
        *text = rest;
}

/* Where no function is known, the distance counts from the image's name or address. */
static bool parse_call(usp_bytes text, usp_reported_frame *frame) {
    usp_reported_place *place = &frame->place;
    usp_cut_suffix(&text, "[inlined]");
    cut_source(&text, &frame->call);
    place->has_distance = usp_cut_decimal(&text, "+", &place->distance);
    uint64_t base = 0;
    bool is_base = (usp_bytes_start_with(text, "0", 1) && usp_parse_hex(text, &base)) ||
                   (text.size && text.size == frame->module.path.size &&
                    memcmp(text.data, frame->module.path.data, text.size) == 0);
    if (is_base && place->has_distance) {
        place->offset_kind = USP_OFFSET_INTO_MODULE;
        place->offset = place->distance;
    } else if (!is_base && !usp_text_is(text, "???")) {
        frame->call.function = text;
    }
    return place->has_distance || frame->call.line || usp_text_is(text, "???");
}

bool usp_apple_parse_frame(usp_bytes line, uint64_t expected, usp_bytes *prefix,
                           usp_reported_frame *frame) {
    usp_bytes before;
    line = usp_trim_blanks(line);
    *frame = (usp_reported_frame){.place.has_address = true};
    if (!scan_address(&line, &before, &frame->place.address) ||
        usp_text_has(before, "LEVELS OF RECURSION THROUGH") ||
        !split_number_and_image(before, expected, prefix, frame))
        return false;
    bool is_whole = parse_call(line, frame);
    if (usp_text_is(frame->module.path, "???"))
        frame->module.path = (usp_bytes){0};
    return is_whole || (line.size && frame->number == expected);
}

bool usp_apple_scan_uuid(usp_bytes *text, usp_identity *identity) {
    uint8_t uuid[USP_GUID_SIZE];
    if (usp_scan_hex_bytes(text, uuid, sizeof uuid) != sizeof uuid)
        return false;
    usp_identity_set_uuid(identity, uuid);
    return true;
}

usp_cpu usp_apple_cpu(usp_bytes name) {
    char plain[CPU_NAME_SIZE] = "";
    name = usp_bytes_clip(usp_trim_blanks(name), 0, sizeof plain - 1);
    for (size_t i = 0; i < name.size; i++)
        plain[i] = (char)tolower(name.data[i]);
    return usp_starts_with(plain, "arm-64") ? USP_CPU_AARCH64 : usp_cpu_from_name(plain);
}

void usp_apple_set_system(usp_draft *draft, usp_bytes text) {
    usp_bytes version = text;
    while (version.size && !isdigit(version.data[0]))
        version = usp_bytes_clip(version, 1, UINT64_MAX);
    usp_bytes name = usp_trim_blanks(usp_text_before(text, version));
    if (usp_text_is(name, "iPhone OS") || usp_text_is(name, "iPadOS"))
        draft->os_name = "iOS";
    else if (!usp_text_has(name, "macOS") && !usp_text_has(name, "Mac OS"))
        draft->os_name = usp_draft_keep(draft, name);
    draft->snapshot->system.os_version = usp_draft_keep(draft, version);
}

void usp_apple_read_codes(usp_draft *draft, usp_apple_exception *exception, usp_bytes text) {
    uint32_t kind = exception->type ? usp_macos_exception_kind(exception->type) : 0;
    uint64_t subcode = 0;
    bool has_address = false;
    if (usp_scan_phrase(&text, "0x")) {
        exception->has_code = usp_scan_hex(&text, &exception->code);
        has_address =
            kind == EXC_BAD_ACCESS && usp_scan_phrase(&text, ",") && usp_scan_hex(&text, &subcode);
    } else {
        uint32_t code = 0;
        const char *name = usp_draft_keep(draft, usp_take_word(&text));
        if (name && usp_macos_exception_code(kind, name, &code)) {
            exception->has_code = true;
            exception->code = code;
        }
        has_address = usp_scan_phrase(&text, "at 0x") && usp_scan_hex(&text, &subcode);
    }
    if (has_address)
        usp_draft_set_crash_address(draft, subcode);
}

/* EXC_CRASH stands for any signal that ends a process. Breakpad has a code of its own for abort. */
void usp_apple_set_exception(usp_draft *draft, const usp_apple_exception *exception) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_minidump_exception *facts = &snapshot->facts.exception;
    if (!exception->type)
        return;
    bool is_signal = strcmp(exception->type, "EXC_CRASH") == 0;
    facts->code = usp_macos_exception_kind(exception->type);
    facts->flags = (uint32_t)exception->code;
    snapshot->facts.has_exception = facts->code != 0;
    if (facts->code && exception->has_code && !is_signal)
        snapshot->crash.reason = usp_macos_reason(snapshot, facts);
    else if (exception->signal)
        snapshot->crash.reason =
            usp_snapshot_format(snapshot, "%s / %s", exception->type, exception->signal);
    else
        snapshot->crash.reason = exception->type;
    if (is_signal && exception->signal && strcmp(exception->signal, "SIGABRT") == 0) {
        facts->code = EXC_SOFTWARE;
        facts->flags = EXC_SOFT_ABORT;
    }
}

void usp_apple_start_throw(usp_draft *draft, uint64_t thread_id, const char *label) {
    usp_draft_start_stack(draft, thread_id, label);
    draft->stack.is_history = draft->stack.has_thrown = true;
}

void usp_apple_add_information(usp_draft *draft, usp_bytes line) {
    line = usp_trim_blanks(line);
    bool is_routine = usp_text_is(line, "abort() called") || usp_text_is(line, "dyld2 mode") ||
                      usp_text_is(line, "dyld3 mode") || usp_text_has(line, "CoreSimulator ") ||
                      usp_text_has(line, "dyld: launch, ");
    if (!is_routine)
        usp_draft_add_message(draft, line);
}
