#include "format/perf/trace_records.h"

enum {
    TRACE_TYPE_INTEL_PT = 1,
    AUX_TRUNCATED = 1 << 0,
    MISC_SWITCH_OUT = 1 << 13,
    WORD = 8,
};

usp_perf_clock usp_perf_read_clock(const usp_perf_record *record) {
    usp_cursor c = usp_perf_record_body(record);
    usp_perf_clock clock = {.shift = usp_cursor_u64(&c)};
    clock.multiplier = usp_cursor_u64(&c);
    clock.zero = usp_cursor_u64(&c);
    return c.failure || clock.shift >= 64 ? (usp_perf_clock){0} : clock;
}

/* Multiplies in two parts, since the whole product would overflow. */
uint64_t usp_perf_clock_time(const usp_perf_clock *clock, uint64_t counter) {
    uint64_t whole = counter >> clock->shift;
    uint64_t fraction = counter - (whole << clock->shift);
    return clock->zero + whole * clock->multiplier + (fraction * clock->multiplier >> clock->shift);
}

/* Fields that an old version lacks read as 0. */
bool usp_perf_read_trace_info(const usp_perf_record *record, usp_perf_trace_info *info) {
    usp_cursor c = usp_perf_record_body(record);
    if (usp_cursor_u32(&c) != TRACE_TYPE_INTEL_PT)
        return false;
    usp_cursor_skip(&c, 4);
    *info = (usp_perf_trace_info){.event_type = usp_cursor_u64(&c)};
    info->clock.shift = usp_cursor_u64(&c);
    info->clock.multiplier = usp_cursor_u64(&c);
    info->clock.zero = usp_cursor_u64(&c);
    bool has_clock = usp_cursor_u64(&c);
    if (!has_clock || info->clock.shift >= 64)
        info->clock = (usp_perf_clock){0};
    info->tsc_mask = usp_cursor_u64(&c);
    usp_cursor_skip(&c, 2 * WORD); /* return compression's mask, and the kind of switch record */
    info->is_snapshot = usp_cursor_u64(&c);
    info->is_per_cpu = usp_cursor_u64(&c);
    usp_cursor_skip(&c, WORD); /* MTC's mask */
    info->mtc_period_mask = usp_cursor_u64(&c);
    info->tsc_ticks = (uint32_t)usp_cursor_u64(&c);
    info->crystal_ticks = (uint32_t)usp_cursor_u64(&c);
    usp_cursor_skip(&c, WORD); /* CYC's mask */
    info->nominal_ratio = (uint8_t)usp_cursor_u64(&c);
    return true;
}

usp_status usp_perf_read_chunk(const usp_perf_record *record, usp_perf_chunk *chunk,
                               usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    chunk->size = usp_cursor_u64(&c);
    chunk->offset = usp_cursor_u64(&c);
    chunk->counter = usp_cursor_u64(&c);
    usp_cursor_skip(&c, 4); /* the buffer's index */
    chunk->tid = usp_cursor_u32(&c);
    chunk->cpu = usp_cursor_u32(&c);
    return usp_cursor_check(&c, err);
}

bool usp_perf_read_trace_loss(const usp_perf_record *record, uint64_t *offset) {
    usp_cursor c = usp_perf_record_body(record);
    *offset = usp_cursor_u64(&c);
    *offset += usp_cursor_u64(&c);
    return usp_cursor_u64(&c) & AUX_TRUNCATED;
}

/* A CPU-wide record of a switch out names the next thread, and comes before any of its trace. */
bool usp_perf_read_switch(const usp_perf_record *record, usp_perf_origin *thread) {
    bool is_out = record->type != USP_PERF_ITRACE_START && (record->misc & MISC_SWITCH_OUT);
    if (record->type == USP_PERF_SWITCH && is_out)
        return false;
    usp_cursor c = usp_perf_record_body(record);
    if (record->type == USP_PERF_ITRACE_START || is_out) {
        thread->pid = usp_cursor_u32(&c);
        thread->tid = usp_cursor_u32(&c);
    }
    return !c.failure && thread->tid != USP_PERF_NO_ID;
}
