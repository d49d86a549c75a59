#include "symbol/jit_log.h"

#include "base/text.h"

enum { RECORD_ALIGNMENT = 8 };

/* No machine has been up for 36 years, so a later time is one since 1970. */
static const uint64_t latest_monotonic_time = UINT64_C(1) << 60;

void usp_jit_log_init(usp_jit_log *log, const usp_allocator *allocator, usp_jit_format format,
                      usp_jit_clock clock) {
    *log = (usp_jit_log){.format = format,
                         .clock = clock,
                         .list.arena.allocator = allocator,
                         .code_by_serial.allocator = allocator};
}

void usp_jit_log_deinit(usp_jit_log *log) {
    usp_map_deinit(&log->code_by_serial);
    usp_jit_code_list_deinit(&log->list);
}

void usp_jit_log_restart(usp_jit_log *log) {
    usp_jit_code_list_forget(&log->list);
    usp_map_deinit(&log->code_by_serial);
    log->has_header = false;
    log->next = (usp_jit_code){0};
}

static bool is_range(uint64_t start, uint64_t size) {
    return start + size > start;
}

static const char *copy_text(usp_jit_log *log, const char *text) {
    return usp_arena_copy(&log->list.arena, text, strlen(text));
}

static bool add_map_line(usp_jit_log *log, usp_bytes line) {
    usp_jit_code code = {.moved_at = USP_NEVER};
    if (!usp_parse_hex(usp_take_word(&line), &code.start) ||
        !usp_parse_hex(usp_take_word(&line), &code.size) || !is_range(code.start, code.size) ||
        line.size == 0)
        return true;
    code.name = usp_arena_copy(&log->list.arena, line.data, line.size);
    return code.name && usp_jit_code_list_add(&log->list, &code);
}

static usp_status add_perf_map(usp_jit_log *log, usp_bytes *bytes, usp_error *err) {
    usp_bytes whole_lines = *bytes;
    while (whole_lines.size && whole_lines.data[whole_lines.size - 1] != '\n')
        whole_lines.size--;
    *bytes = usp_bytes_clip(*bytes, whole_lines.size, UINT64_MAX);
    for (usp_bytes line; usp_take_line(&whole_lines, &line);)
        if (!add_map_line(log, line))
            return usp_fail_memory(err);
    return USP_OK;
}

/* 0 if the record's time cannot be compared with a sample's. */
static uint64_t time_of(const usp_jit_log *log, const usp_jitdump_record *record) {
    uint64_t time = record->time - (uint64_t)log->clock.offset_ns;
    bool is_comparable = log->clock.is_monotonic && !log->header.counts_ticks && record->time &&
                         time < latest_monotonic_time;
    return is_comparable ? time : 0;
}

/* Some releases of V8 write stray memory for the names of files, which puts the rest of the record
 * out of step. So lines are believed only if they end where their record does. */
static bool are_lines_whole(const usp_jit_log *log, usp_cursor body, uint64_t count) {
    for (uint64_t i = 0; i < count && !body.failure; i++)
        usp_jitdump_next_line(&body, &log->header);
    return !body.failure && usp_cursor_remaining(&body) < RECORD_ALIGNMENT;
}

static bool keep_lines(usp_jit_log *log, usp_cursor body) {
    uint64_t count = usp_jitdump_start_lines(&body, &log->next.start);
    log->next.line_count = 0;
    if (count == 0 || !are_lines_whole(log, body, count))
        return true;
    usp_jit_line *lines = usp_arena_alloc(&log->list.arena, (size_t)count, sizeof *lines);
    if (!lines)
        return false;
    const char *file = "";
    for (size_t i = 0; i < count; i++) {
        usp_jitdump_line read = usp_jitdump_next_line(&body, &log->header);
        if (strcmp(read.file, file) != 0)
            file = copy_text(log, read.file);
        if (!file)
            return false;
        lines[i] = (usp_jit_line){read.address - log->next.start, file, read.line};
    }
    log->next.lines = lines;
    log->next.line_count = (size_t)count;
    return usp_sort_by_key(log->list.arena.allocator, lines, (size_t)count, sizeof *lines);
}

static bool keep_eh_frame(usp_jit_log *log, usp_cursor body) {
    usp_bytes section = usp_jitdump_eh_frame(body);
    if (section.size)
        section.data = usp_arena_copy(&log->list.arena, section.data, section.size);
    log->next.eh_frame = section.data ? section : (usp_bytes){0};
    return section.size == 0 || section.data;
}

static bool add_numbered(usp_jit_log *log, const usp_jit_code *code, uint64_t serial) {
    usp_map_value *latest = usp_map_insert(&log->code_by_serial, serial);
    if (latest)
        latest->pointer = usp_jit_code_list_add(&log->list, code);
    return latest && latest->pointer;
}

static bool add_load(usp_jit_log *log, const usp_jitdump_record *record) {
    usp_jit_code code = log->next;
    log->next = (usp_jit_code){0};
    usp_jitdump_code read;
    if (!usp_jitdump_read_code(*record, &read) || !is_range(read.start, read.size))
        return true;
    /* Lines that lie outside their function count from somewhere else than we think. */
    if (code.line_count &&
        (code.start != read.start || code.lines[code.line_count - 1].offset > read.size))
        code.line_count = 0;
    code.start = code.first_start = read.start;
    code.size = read.size;
    code.loaded_at = time_of(log, record);
    code.moved_at = USP_NEVER;
    code.name = copy_text(log, read.name);
    return code.name && add_numbered(log, &code, read.serial);
}

/* A move without a time leaves the function in both places, since samples may be from before. */
static bool add_move(usp_jit_log *log, const usp_jitdump_record *record) {
    usp_jitdump_code read;
    if (!usp_jitdump_read_code(*record, &read))
        return true;
    const usp_map_value *latest = usp_map_find(&log->code_by_serial, read.serial);
    usp_jit_code *old = latest ? latest->pointer : NULL;
    if (!old || read.size != old->size || !is_range(read.start, read.size))
        return true;
    usp_jit_code moved = *old;
    moved.start = read.start;
    moved.loaded_at = time_of(log, record);
    if (moved.loaded_at)
        old->moved_at = moved.loaded_at;
    return add_numbered(log, &moved, read.serial);
}

static bool add_record(usp_jit_log *log, const usp_jitdump_record *record) {
    switch (record->kind) {
    case USP_JITDUMP_LOAD:
        return add_load(log, record);
    case USP_JITDUMP_MOVE:
        return add_move(log, record);
    case USP_JITDUMP_LINES:
        return keep_lines(log, record->body);
    case USP_JITDUMP_UNWINDING:
        return keep_eh_frame(log, record->body);
    default:
        return true;
    }
}

/* Ends with USP_E_MISSING when the bytes run out. */
static usp_status add_records(usp_jit_log *log, usp_bytes *bytes, usp_error *err) {
    if (!log->has_header)
        USP_TRY(usp_jitdump_take_header(bytes, &log->header, err));
    log->has_header = true;
    for (;;) {
        usp_jitdump_record record;
        USP_TRY(usp_jitdump_take_record(bytes, &record, err));
        if (!add_record(log, &record))
            return usp_fail_memory(err);
    }
}

usp_status usp_jit_log_add(usp_jit_log *log, usp_bytes *bytes, usp_error *err) {
    if (log->format == USP_PERF_MAP)
        return add_perf_map(log, bytes, err);
    usp_status status = add_records(log, bytes, err);
    return status == USP_E_MISSING ? USP_OK : status;
}
