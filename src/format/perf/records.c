#include "format/perf/records.h"

enum {
    SAMPLE_IP = 1 << 0,
    SAMPLE_TID = 1 << 1,
    SAMPLE_TIME = 1 << 2,
    SAMPLE_ADDR = 1 << 3,
    SAMPLE_READ = 1 << 4,
    SAMPLE_CALLCHAIN = 1 << 5,
    SAMPLE_ID = 1 << 6,
    SAMPLE_CPU = 1 << 7,
    SAMPLE_PERIOD = 1 << 8,
    SAMPLE_STREAM_ID = 1 << 9,
    SAMPLE_RAW = 1 << 10,
    SAMPLE_BRANCH_STACK = 1 << 11,
    SAMPLE_REGS_USER = 1 << 12,
    SAMPLE_STACK_USER = 1 << 13,
    SAMPLE_IDENTIFIER = 1 << 16,
    SAMPLE_CGROUP = 1 << 21,
    /* Weights, sources of data, transactions, more registers and physical addresses. */
    SAMPLES_BEFORE_CGROUP = 1 << 14 | 1 << 15 | 1 << 17 | 1 << 18 | 1 << 19 | 1 << 24,
    SAMPLE_AUX = 1 << 20,
};
enum {
    FORMAT_TIME_ENABLED = 1 << 0,
    FORMAT_TIME_RUNNING = 1 << 1,
    FORMAT_ID = 1 << 2,
    FORMAT_GROUP = 1 << 3,
    FORMAT_LOST = 1 << 4,
};
enum { BRANCH_CALL_STACK = 1 << 11, BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum {
    FLAG_INHERIT = 1 << 1,
    FLAG_EXCLUDE_USER = 1 << 4,
    FLAG_EXCLUDE_KERNEL = 1 << 5,
    FLAG_FREQUENCY = 1 << 10,
    FLAG_SAMPLE_ID_ALL = 1 << 18,
    FLAG_USE_CLOCK = 1 << 25,
};
enum { MISC_MMAP_DATA = 1 << 13, MISC_EXEC = 1 << 13, MISC_MMAP_BUILD_ID = 1 << 14 };
enum { MISC_EXACT_IP = 1 << 14, MISC_DROPPED_BY_FILTER = 1 << 15 };
enum { LINUX_MONOTONIC_CLOCK = 1 };
enum { SOFTWARE_TASK_CLOCK = 1 }; /* after the CPU clock */
enum { WORD = 8, FIRST_ATTRIBUTES_SIZE = 64, BUILD_ID_SIZE = 20, BRANCH_SIZE = 3 * WORD };

/* In a call chain, these negative numbers say whose addresses follow. */
enum {
    CONTEXT_KERNEL = -128,
    CONTEXT_USER = -512,
    CONTEXT_USER_DEFERRED = -640,
    CONTEXT_LOWEST = -4095
};

void usp_perf_read_attributes(usp_cursor *c, usp_perf_attributes *attributes) {
    *attributes = (usp_perf_attributes){.type = usp_cursor_u32(c)};
    uint32_t size = usp_cursor_u32(c);
    size = size ? size : FIRST_ATTRIBUTES_SIZE;
    if (size < FIRST_ATTRIBUTES_SIZE)
        usp_cursor_fail(c, "an event's attributes are too short");
    /* Fields that an old version lacks read as 0. */
    usp_cursor fields = usp_cursor_split(c, size - 8);
    attributes->config = usp_cursor_u64(&fields);
    uint64_t period_or_frequency = usp_cursor_u64(&fields);
    attributes->sample_type = usp_cursor_u64(&fields);
    attributes->read_format = usp_cursor_u64(&fields);
    uint64_t flags = usp_cursor_u64(&fields);
    usp_cursor_skip(&fields, 3 * WORD); /* wake-up, breakpoint or further configuration */
    attributes->branch_sample_type = usp_cursor_u64(&fields);
    attributes->user_registers = usp_cursor_u64(&fields);
    attributes->stack_copy_size = usp_cursor_u32(&fields);
    attributes->has_monotonic_times =
        (flags & FLAG_USE_CLOCK) && usp_cursor_u32(&fields) == LINUX_MONOTONIC_CLOCK;
    if (attributes->type == USP_PERF_TYPE_HARDWARE || attributes->type == USP_PERF_TYPE_CACHE) {
        attributes->core_kind = (uint32_t)(attributes->config >> 32);
        attributes->config = (uint32_t)attributes->config;
    }
    bool is_clock =
        attributes->type == USP_PERF_TYPE_SOFTWARE && attributes->config <= SOFTWARE_TASK_CLOCK;
    bool is_cycles = attributes->type == USP_PERF_TYPE_HARDWARE && attributes->config == 0;
    if (!(flags & FLAG_FREQUENCY))
        attributes->interval_ns = is_clock ? period_or_frequency : 0;
    else if ((is_clock || is_cycles) && period_or_frequency)
        attributes->interval_ns = 1000000000 / period_or_frequency;
    attributes->counts_nanoseconds = is_clock;
    if (is_clock)
        attributes->period = attributes->interval_ns;
    else if (!(flags & FLAG_FREQUENCY))
        attributes->period = period_or_frequency;
    attributes->excludes_kernel = flags & FLAG_EXCLUDE_KERNEL;
    attributes->excludes_user = flags & FLAG_EXCLUDE_USER;
    attributes->counts_each_thread =
        (flags & FLAG_INHERIT) && (attributes->sample_type & SAMPLE_TID);
    attributes->has_sample_id = flags & FLAG_SAMPLE_ID_ALL;
    attributes->samples_trace = attributes->sample_type & SAMPLE_AUX;
}

static size_t count_bits(uint64_t bits) {
    return (size_t)__builtin_popcountll(bits);
}

/* Reads a word such as a record's id or time. In a sample, the word follows the fields of `before`.
 * Any other record ends with the word and then the fields of `after`. */
static bool read_identifying_word(const usp_perf_record *record,
                                  const usp_perf_attributes *attributes, uint64_t before,
                                  uint64_t after, uint64_t *word) {
    usp_cursor c = usp_perf_record_body(record);
    if (record->type == USP_PERF_SAMPLE) {
        usp_cursor_skip(&c, WORD * count_bits(attributes->sample_type & before));
    } else {
        size_t from_end = WORD * (1 + count_bits(attributes->sample_type & after));
        if (!attributes->has_sample_id || from_end > usp_cursor_remaining(&c))
            return false;
        usp_cursor_seek(&c, c.size - from_end);
    }
    *word = usp_cursor_u64(&c);
    return !c.failure;
}

bool usp_perf_record_id(const usp_perf_record *record, const usp_perf_attributes *any_event,
                        uint64_t *id) {
    if (any_event->sample_type & SAMPLE_IDENTIFIER)
        return read_identifying_word(record, any_event, 0, 0, id);
    return (any_event->sample_type & SAMPLE_ID) &&
           read_identifying_word(record, any_event,
                                 SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR,
                                 SAMPLE_STREAM_ID | SAMPLE_CPU, id);
}

bool usp_perf_record_time(const usp_perf_record *record, const usp_perf_attributes *attributes,
                          uint64_t *time) {
    return (attributes->sample_type & SAMPLE_TIME) &&
           read_identifying_word(record, attributes, SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID,
                                 SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_IDENTIFIER,
                                 time);
}

usp_perf_origin usp_perf_record_origin(const usp_perf_record *record,
                                       const usp_perf_attributes *attributes) {
    const uint64_t before_thread = SAMPLE_IDENTIFIER | SAMPLE_IP;
    const uint64_t between = SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID;
    usp_perf_origin origin = {0, USP_PERF_NO_ID, USP_PERF_NO_ID, USP_PERF_NO_ID};
    uint64_t word = 0;
    if (usp_perf_record_time(record, attributes, &word) && word != UINT64_MAX)
        origin.time = word;
    if ((attributes->sample_type & SAMPLE_TID) &&
        read_identifying_word(record, attributes, before_thread,
                              between | SAMPLE_CPU | SAMPLE_IDENTIFIER, &word)) {
        origin.pid = (uint32_t)word;
        origin.tid = (uint32_t)(word >> 32);
    }
    if ((attributes->sample_type & SAMPLE_CPU) &&
        read_identifying_word(record, attributes,
                              before_thread | SAMPLE_TID | SAMPLE_ADDR | between, SAMPLE_IDENTIFIER,
                              &word))
        origin.cpu = (uint32_t)word;
    return origin;
}

/* A group's times come before its counts, and a lone event's between its count and its id. */
static size_t size_before_id(uint64_t format) {
    uint64_t times = format & (FORMAT_TIME_ENABLED | FORMAT_TIME_RUNNING);
    return WORD * (1 + (format & FORMAT_GROUP ? 0 : count_bits(times)));
}

static usp_bytes read_counts(usp_cursor *c, uint64_t format) {
    uint64_t count = 1;
    if (format & FORMAT_GROUP) {
        count = usp_cursor_u64(c);
        usp_cursor_skip(c, WORD * count_bits(format & (FORMAT_TIME_ENABLED | FORMAT_TIME_RUNNING)));
    }
    size_t size = size_before_id(format) + WORD * count_bits(format & (FORMAT_ID | FORMAT_LOST));
    usp_bytes counts = usp_cursor_array(c, count, size);
    return format & FORMAT_ID ? counts : (usp_bytes){0};
}

bool usp_perf_next_count(usp_cursor *c, const usp_perf_attributes *attributes,
                         usp_perf_count *count) {
    count->total = usp_cursor_u64(c);
    usp_cursor_skip(c, size_before_id(attributes->read_format) - WORD);
    count->id = usp_cursor_u64(c);
    if (attributes->read_format & FORMAT_LOST)
        usp_cursor_skip(c, WORD);
    return !c->failure;
}

/* Returns the branches if they are a call stack, rather than merely the latest that were taken. */
static usp_bytes read_branches(usp_cursor *c, uint64_t branch_type) {
    uint64_t count = usp_cursor_u64(c);
    if (branch_type & BRANCH_HW_INDEX)
        usp_cursor_skip(c, WORD);
    usp_bytes branches = usp_cursor_array(c, count, BRANCH_SIZE);
    if (branch_type & BRANCH_COUNTERS)
        usp_cursor_array(c, count, WORD);
    return branch_type & BRANCH_CALL_STACK ? branches : (usp_bytes){0};
}

/* The parts of guests and hypervisors are dropped: they are in no address space that we know. */
static void split_chain(usp_bytes chain, usp_perf_mode mode, usp_perf_sample *sample) {
    usp_bytes dropped = {0};
    usp_bytes *part = mode == USP_PERF_MODE_KERNEL ? &sample->kernel_chain : &sample->user_chain;
    *part = (usp_bytes){chain.data, 0};
    for (size_t at = 0; at < chain.size; at += WORD) {
        int64_t entry = (int64_t)usp_load_le64(chain.data + at);
        if (entry >= 0 || entry < CONTEXT_LOWEST) {
            part->size += WORD;
            continue;
        }
        if (entry == CONTEXT_USER_DEFERRED && chain.size - at == 2 * (size_t)WORD) {
            sample->chain_cookie = usp_load_le64(chain.data + at + WORD);
            return;
        }
        if (entry == CONTEXT_KERNEL)
            part = &sample->kernel_chain;
        else
            part = entry == CONTEXT_USER ? &sample->user_chain : &dropped;
        if (part->size) /* a marker within a part is only garbage from a broken chain */
            part = &dropped;
        *part = (usp_bytes){chain.data + at + WORD, 0};
    }
}

static void read_user_state(usp_cursor *c, const usp_perf_attributes *attributes,
                            usp_perf_sample *sample) {
    if (attributes->sample_type & SAMPLE_REGS_USER) {
        sample->abi = usp_cursor_u64(c);
        sample->register_mask = attributes->user_registers;
        if (sample->abi != USP_PERF_ABI_NONE)
            sample->registers = usp_cursor_array(c, count_bits(attributes->user_registers), WORD);
    }
    if (attributes->sample_type & SAMPLE_STACK_USER) {
        usp_bytes reserved = usp_cursor_bytes(c, usp_cursor_u64(c));
        if (reserved.size)
            sample->stack = usp_bytes_clip(reserved, 0, usp_cursor_u64(c));
    }
}

usp_status usp_perf_read_sample(const usp_perf_record *record,
                                const usp_perf_attributes *attributes, usp_perf_sample *sample,
                                usp_error *err) {
    uint64_t type = attributes->sample_type;
    usp_cursor c = usp_perf_record_body(record);
    *sample = (usp_perf_sample){.period = usp_max(attributes->period, 1),
                                .is_precise = record->misc & MISC_EXACT_IP};
    if (type & SAMPLE_IDENTIFIER)
        usp_cursor_skip(&c, WORD);
    if (type & SAMPLE_IP)
        sample->ip = usp_cursor_u64(&c);
    if (type & SAMPLE_TID) {
        sample->pid = usp_cursor_u32(&c);
        sample->tid = usp_cursor_u32(&c);
    }
    usp_cursor_skip(
        &c, WORD * count_bits(type & (SAMPLE_TIME | SAMPLE_ADDR | SAMPLE_ID | SAMPLE_STREAM_ID)));
    if (type & SAMPLE_CPU)
        sample->processor = (uint32_t)usp_cursor_u64(&c);
    if (type & SAMPLE_PERIOD)
        sample->period = usp_cursor_u64(&c);
    if (type & SAMPLE_READ)
        sample->counts = read_counts(&c, attributes->read_format);
    if (type & SAMPLE_CALLCHAIN)
        split_chain(usp_cursor_array(&c, usp_cursor_u64(&c), WORD), usp_perf_record_mode(record),
                    sample);
    if (type & SAMPLE_RAW)
        usp_cursor_skip(&c, usp_cursor_u32(&c));
    if (type & SAMPLE_BRANCH_STACK)
        sample->open_calls = read_branches(&c, attributes->branch_sample_type);
    read_user_state(&c, attributes, sample);
    if ((type & SAMPLE_CGROUP) && !(type & SAMPLES_BEFORE_CGROUP))
        sample->cgroup = usp_cursor_u64(&c);
    return usp_cursor_check(&c, err);
}

usp_status usp_perf_read_deferred_chain(const usp_perf_record *record,
                                        usp_perf_deferred_chain *chain, usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    chain->cookie = usp_cursor_u64(&c);
    chain->addresses = usp_cursor_array(&c, usp_cursor_u64(&c), WORD);
    return usp_cursor_check(&c, err);
}

static void read_file_identity(usp_cursor *c, uint16_t misc, usp_perf_mapping *mapping) {
    if (misc & MISC_MMAP_BUILD_ID) {
        uint8_t size = usp_cursor_u8(c);
        usp_cursor_skip(c, 3);
        mapping->build_id = usp_bytes_clip(usp_cursor_bytes(c, BUILD_ID_SIZE), 0, size);
        return;
    }
    uint64_t major = usp_cursor_u32(c);
    mapping->device = major << 32 | usp_cursor_u32(c);
    mapping->inode = usp_cursor_u64(c);
    mapping->generation = usp_cursor_u64(c);
}

usp_status usp_perf_read_mapping(const usp_perf_record *record, usp_perf_mapping *mapping,
                                 usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    *mapping = (usp_perf_mapping){.pid = usp_cursor_u32(&c)};
    usp_cursor_skip(&c, 4); /* the thread */
    mapping->start = usp_cursor_u64(&c);
    mapping->size = usp_cursor_u64(&c);
    mapping->file_offset = usp_cursor_u64(&c);
    mapping->is_executable = !(record->misc & MISC_MMAP_DATA);
    if (record->type == USP_PERF_MMAP2) {
        read_file_identity(&c, record->misc, mapping);
        usp_cursor_skip(&c, 4 + 4); /* protection and flags */
    }
    mapping->path = usp_cursor_string(&c);
    return usp_cursor_check(&c, err);
}

usp_status usp_perf_read_task(const usp_perf_record *record, usp_perf_task *task, usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    *task = (usp_perf_task){.pid = usp_cursor_u32(&c), .is_exec = record->misc & MISC_EXEC};
    if (record->type != USP_PERF_COMM)
        task->parent_pid = usp_cursor_u32(&c);
    task->tid = usp_cursor_u32(&c);
    if (record->type == USP_PERF_COMM)
        task->name = usp_cursor_string(&c);
    else
        task->parent_tid = usp_cursor_u32(&c);
    return usp_cursor_check(&c, err);
}

usp_status usp_perf_read_lost(const usp_perf_record *record, uint64_t *count, usp_error *err) {
    usp_cursor c = usp_perf_record_body(record);
    if (record->type == USP_PERF_LOST)
        usp_cursor_skip(&c, WORD); /* the event */
    *count = usp_cursor_u64(&c);
    if (record->type == USP_PERF_LOST_SAMPLES && (record->misc & MISC_DROPPED_BY_FILTER))
        *count = 0;
    return usp_cursor_check(&c, err);
}
