#include "crash/report.h"

#include "self/cpu.h"

enum {
    ADDRESS_DIGITS = 2 * sizeof(void *),
    REGISTERS_PER_LINE = 4,
    REGISTER_NAME_WIDTH = 3,
    INDEX_WIDTH = 4,
};

void usp_report_add_thread(usp_safe_text *text, const usp_registers *registers, uint64_t pid,
                           uint64_t thread) {
    const usp_arch *arch = &USP_OWN_ARCH;
    for (unsigned i = 0; i < arch->register_count; i++) {
        const char *name = arch->register_names[i];
        usp_safe_add(text, i % REGISTERS_PER_LINE ? "  " : "\n  ");
        usp_safe_add(text, strlen(name) < REGISTER_NAME_WIDTH ? " " : "");
        usp_safe_add(text, name);
        usp_safe_add_hex(text, " 0x", registers->values[i], ADDRESS_DIGITS);
    }
    usp_safe_add_decimal(text, "\n\nThread ", thread, 0);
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
