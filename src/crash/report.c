#include "crash/report.h"

#include "self/cpu.h"
#include "self/host.h"

enum {
    REPORT_VERSION = 2,
    RETURNS_PER_LINE = 4,
    ADDRESS_DIGITS = 2 * sizeof(void *),
    REGISTERS_PER_LINE = 4,
    REGISTER_NAME_WIDTH = 3,
    INDEX_WIDTH = 4,
};

void usp_report_add_registers(usp_safe_text *text, const usp_registers *registers) {
    const usp_arch *arch = &USP_OWN_ARCH;
    for (unsigned i = 0; i < arch->register_count; i++) {
        const char *name = arch->register_names[i];
        usp_safe_add(text, i % REGISTERS_PER_LINE ? "  " : "\n  ");
        usp_safe_add(text, strlen(name) < REGISTER_NAME_WIDTH ? " " : "");
        usp_safe_add(text, name);
        usp_safe_add_hex(text, " 0x", registers->values[i], ADDRESS_DIGITS);
    }
    usp_safe_add(text, "\n");
}

static void add_frame_addresses(usp_safe_text *text, const usp_own_walk *walk) {
    size_t returns_on_line = 0;
    for (size_t i = 0, previous = 0; i < walk->count;
         previous = i, i = usp_backtrace_next_shown(i, walk->count)) {
        bool is_exact = walk->frames[i].flags & USP_FRAME_EXACT;
        if (is_exact || i != previous + 1 || returns_on_line == RETURNS_PER_LINE)
            returns_on_line = 0;
        if (returns_on_line == 0) {
            usp_safe_add_decimal(text, is_exact ? "\n  at      " : "\n  returns ", i, 0);
            usp_safe_add(text, ":");
        }
        usp_safe_add_hex(text, " 0x", walk->frames[i].pc, ADDRESS_DIGITS);
        returns_on_line += !is_exact;
    }
    usp_safe_add(text, "\n  end     ");
    usp_safe_add(text, usp_end_name(walk->end));
}

/* Spells the ids as symbol stores do. usp_identity_debug_id and usp_identity_code_id use stdio, so
 * a signal handler cannot call them. */
static void add_identity(usp_safe_text *text, const usp_identity *identity) {
    usp_safe_add(text, identity->build_id_size ? " build-id " : "");
    for (size_t i = 0; i < identity->build_id_size; i++)
        usp_safe_add_hex(text, "", identity->build_id[i], 2);
    if (identity->has_guid && !identity->build_id_size) {
        const uint8_t *guid = identity->guid;
        usp_safe_add_hex(text, " debug-id ", usp_load_le32(guid), 8);
        usp_safe_add_hex(text, "", usp_load_le16(guid + 4), 4);
        usp_safe_add_hex(text, "", usp_load_le16(guid + 6), 4);
        usp_safe_add_hex(text, "", __builtin_bswap64(usp_load_le64(guid + 8)), 16);
        usp_safe_add_hex(text, "", identity->age, 0);
    }
    if (identity->image_size) {
        usp_safe_add_hex(text, " code-id ", identity->timestamp, 8);
        usp_safe_add_hex(text, "", identity->image_size, 0);
    }
}

static void add_module(usp_safe_text *text, const usp_image *image) {
    usp_identity identity;
    char path[USP_PATH_SIZE];
    usp_image_identify(image, &identity, path);
    usp_safe_add_hex(text, "\n  module  0x", image->start, ADDRESS_DIGITS);
    usp_safe_add_hex(text, " size 0x", image->end - image->start, 0);
    add_identity(text, &identity);
    usp_safe_add(text, " path ");
    usp_safe_add_name(text, path[0] ? path : "?");
    usp_bytes debug_file = usp_image_debug_file(image);
    usp_safe_add(text, debug_file.size ? "\n  debug-file " : "");
    usp_safe_add_name_bytes(text, debug_file);
}

static bool is_first_frame_in(const usp_image *image, const usp_own_walk *walk, size_t index) {
    for (size_t i = 0; i < index; i = usp_backtrace_next_shown(i, walk->count))
        if (usp_image_holds(image, (uintptr_t)usp_frame_lookup_address(&walk->frames[i])))
            return false;
    return true;
}

void usp_report_add_addresses(usp_safe_text *text, const usp_own_walk *walk, uint64_t time) {
    usp_safe_add_decimal(text, "\nReport ", REPORT_VERSION, 0);
    usp_safe_add(text, " for \"unspool stack\": ");
    usp_safe_add(text, usp_own_os == USP_OS_WINDOWS ? "windows " : "linux ");
    usp_safe_add(text, usp_cpu_name(USP_OWN_ARCH.cpu));
    if (time)
        usp_safe_add_decimal(text, ", time ", time, 0);
    add_frame_addresses(text, walk);
    for (size_t i = 0; i < walk->count; i = usp_backtrace_next_shown(i, walk->count)) {
        usp_image image;
        if (usp_image_find((uintptr_t)usp_frame_lookup_address(&walk->frames[i]), &image) &&
            is_first_frame_in(&image, walk, i))
            add_module(text, &image);
    }
    usp_safe_add(text, "\n");
}

void usp_report_add_annotations(usp_safe_text *text, const usp_annotation_copy *annotations) {
    for (size_t i = 0; i < annotations->count; i++) {
        usp_safe_add(text, "  note    ");
        usp_safe_add_name(text, annotations->items[i].key);
        usp_safe_add(text, "=");
        usp_safe_add_name(text, annotations->items[i].value);
        usp_safe_add(text, "\n");
    }
}

void usp_report_add_heading(usp_safe_text *text, uint64_t pid, uint64_t thread) {
    usp_safe_add_decimal(text, "\nThread ", thread, 0);
    usp_safe_add_decimal(text, " of process ", pid, 0);
    usp_safe_add(text, "\n");
}

void usp_report_add_record(usp_safe_text *text, const usp_own_walk *walk, uint64_t pid) {
    usp_backtrace_head head = {.cpu = USP_OWN_ARCH.cpu, .end = walk->end, .pid = pid};
    usp_backtrace_record_add_head(text, &head, walk->frames, walk->count);
    usp_placed_frame placed = {0};
    for (size_t position = 0;
         usp_backtrace_next_frame(walk->frames, walk->count, &position, &placed);)
        usp_backtrace_record_add_frame(text, &placed);
}

void usp_report_add_unnamed(usp_safe_text *text, usp_bytes record) {
    usp_backtrace_head head;
    usp_placed_frame placed;
    if (!usp_backtrace_record_take_head(&record, &head))
        return;
    for (size_t next = 0; usp_backtrace_record_take_frame(&record, &placed);
         next = placed.index + 1) {
        if (placed.index > next) {
            usp_safe_add_decimal(text, "      [", placed.index - next, 0);
            usp_safe_add(text, " frames are left out]\n");
        }
        usp_safe_add_decimal(text, "", placed.index, INDEX_WIDTH);
        usp_safe_add_hex(text, "  0x", placed.frame.pc, ADDRESS_DIGITS);
        usp_safe_add(text, placed.load_address ? "  " : "  in no module");
        usp_safe_add(text, placed.path);
        if (placed.load_address)
            usp_safe_add_hex(text, "+0x", placed.frame.pc - placed.load_address, 0);
        usp_safe_add(text, "\n");
    }
    if (head.end != USP_END_ROOT) {
        usp_safe_add(text, "      [incomplete: ");
        usp_safe_add(text, usp_end_name(head.end));
        usp_safe_add(text, "]\n");
    }
}
