#include "format/jitdump.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    FLAG_COUNTS_TICKS = 1,
    /* `perf inject` wraps each function in an ELF file, and V8 adds the size of that file's header
     * to the addresses of its lines. */
    V8_LINE_ADDRESS_EXCESS = 64,
};

static const uint32_t v8_padding = 0xdeadbeef;

static usp_status fail_not_whole(usp_error *err) {
    return usp_fail(err, USP_E_MISSING, "ends within a record");
}

usp_status usp_jitdump_take_header(usp_bytes *bytes, usp_jitdump_header *header, usp_error *err) {
    usp_cursor c = usp_cursor_over("jitdump", *bytes);
    uint32_t magic = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* version */
    uint32_t size = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* CPU */
    header->is_from_v8 = usp_cursor_u32(&c) == v8_padding;
    header->pid = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 8); /* a time, which V8 takes from another clock than its records' */
    header->counts_ticks = usp_cursor_u64(&c) & FLAG_COUNTS_TICKS;
    if (c.failure)
        return fail_not_whole(err);
    if (magic != MAGIC || size < HEADER_SIZE)
        return usp_fail(err, USP_E_MALFORMED, "is not a little-endian jitdump file");
    if (size > bytes->size)
        return fail_not_whole(err);
    *bytes = usp_bytes_clip(*bytes, size, UINT64_MAX);
    return USP_OK;
}

usp_status usp_jitdump_take_record(usp_bytes *bytes, usp_jitdump_record *record, usp_error *err) {
    usp_cursor c = usp_cursor_over("jitdump", *bytes);
    record->kind = usp_cursor_u32(&c);
    uint32_t size = usp_cursor_u32(&c);
    record->time = usp_cursor_u64(&c);
    if (!c.failure && size < RECORD_HEADER_SIZE)
        return usp_fail(err, USP_E_MALFORMED, "has a record of an impossible size");
    if (c.failure || size > bytes->size)
        return fail_not_whole(err);
    record->body = usp_cursor_split(&c, size - RECORD_HEADER_SIZE);
    *bytes = usp_bytes_clip(*bytes, size, UINT64_MAX);
    return USP_OK;
}

bool usp_jitdump_read_code(usp_jitdump_record record, usp_jitdump_code *code) {
    usp_cursor *c = &record.body;
    usp_cursor_skip(c, 4 + 4 + 8); /* process, thread, and the address once more */
    if (record.kind == USP_JITDUMP_MOVE)
        usp_cursor_skip(c, 8); /* the old address */
    code->start = usp_cursor_u64(c);
    code->size = usp_cursor_u64(c);
    code->serial = usp_cursor_u64(c);
    code->name = record.kind == USP_JITDUMP_LOAD ? usp_cursor_string(c) : NULL;
    return !c->failure;
}

uint64_t usp_jitdump_start_lines(usp_cursor *body, uint64_t *code_start) {
    *code_start = usp_cursor_u64(body);
    return usp_cursor_u64(body);
}

usp_jitdump_line usp_jitdump_next_line(usp_cursor *body, const usp_jitdump_header *header) {
    usp_jitdump_line line;
    line.address = usp_cursor_u64(body) - (header->is_from_v8 ? V8_LINE_ADDRESS_EXCESS : 0);
    line.line = usp_cursor_u32(body);
    usp_cursor_skip(body, 4); /* a column or a discriminator, as the JIT sees fit */
    line.file = usp_cursor_string(body);
    return line;
}

/* The specification puts .eh_frame_hdr first, but perf and the JITs that it reads put it last. */
usp_bytes usp_jitdump_eh_frame(usp_cursor body) {
    uint64_t size = usp_cursor_u64(&body);
    uint64_t header_size = usp_cursor_u64(&body);
    usp_cursor_skip(&body, 8); /* how much of it the process has mapped */
    usp_bytes data = usp_cursor_bytes(&body, size);
    return header_size < data.size ? usp_bytes_clip(data, 0, size - header_size) : (usp_bytes){0};
}

/* The specification is silent. perf places the section after the code, aligned to 8 bytes. */
uint64_t usp_jitdump_eh_frame_address(uint64_t code_start, uint64_t code_size) {
    return code_start + (code_size + 7) / 8 * 8;
}
