/* The records that the kernel's perf events produce, in a file or in a ring buffer. Borrows the
 * bytes and allocates nothing. Specification: perf_event_open(2).
 * A record does not say which fields it has: its event's attributes do. Little-endian only. */
#ifndef USP_FORMAT_PERF_RECORDS_H
#define USP_FORMAT_PERF_RECORDS_H

#include "base/cursor.h"

enum {
    USP_PERF_MMAP = 1,
    USP_PERF_LOST,
    USP_PERF_COMM,
    USP_PERF_EXIT,
    USP_PERF_THROTTLE,
    USP_PERF_FORK = 7,
    USP_PERF_SAMPLE = 9,
    USP_PERF_MMAP2,
    USP_PERF_AUX,
    USP_PERF_ITRACE_START,
    USP_PERF_LOST_SAMPLES,
    USP_PERF_SWITCH,
    USP_PERF_SWITCH_CPU_WIDE,
    USP_PERF_CALLCHAIN_DEFERRED = 22,

    /* These are the perf tool's own. */
    USP_PERF_HEADER_ATTR = 64,
    USP_PERF_HEADER_TRACING_DATA = 66,
    USP_PERF_HEADER_BUILD_ID,
    USP_PERF_FINISHED_ROUND,
    USP_PERF_AUXTRACE_INFO = 70,
    USP_PERF_AUXTRACE,
    USP_PERF_EVENT_UPDATE = 78,
    USP_PERF_TIME_CONV,
    USP_PERF_HEADER_FEATURE,
    USP_PERF_COMPRESSED,
    USP_PERF_COMPRESSED2 = 83,
};

enum { USP_PERF_RECORD_HEADER_SIZE = 8, USP_PERF_LARGEST_RECORD = UINT16_MAX };

typedef enum usp_perf_mode {
    USP_PERF_MODE_UNKNOWN,
    USP_PERF_MODE_KERNEL,
    USP_PERF_MODE_USER,
    USP_PERF_MODE_HYPERVISOR,
    USP_PERF_MODE_GUEST_KERNEL,
    USP_PERF_MODE_GUEST_USER,
} usp_perf_mode;

typedef struct usp_perf_record {
    uint32_t type;
    uint16_t misc;
    usp_bytes bytes; /* with the header; its size is the header's word for it */
} usp_perf_record;

/* `header` holds at least a header. */
static inline usp_perf_record usp_perf_record_at(const uint8_t *header) {
    return (usp_perf_record){
        usp_load_le32(header), usp_load_le16(header + 4), {header, usp_load_le16(header + 6)}};
}

static inline usp_cursor usp_perf_record_body(const usp_perf_record *record) {
    return usp_cursor_at("record", record->bytes, USP_PERF_RECORD_HEADER_SIZE);
}

/* False for a header that neither the kernel nor perf nor simpleperf can have written. Each of them
 * has room for types that are yet to come. */
static inline bool usp_perf_record_is_possible(const usp_perf_record *record) {
    enum { TYPES_WITH_ROOM = 128, FIRST_TYPE_OF_SIMPLEPERF = 32768 };
    bool is_known_range = (record->type > 0 && record->type < TYPES_WITH_ROOM) ||
                          record->type - FIRST_TYPE_OF_SIMPLEPERF < TYPES_WITH_ROOM;
    return is_known_range && record->bytes.size >= USP_PERF_RECORD_HEADER_SIZE;
}

/* How many bytes follow a record without being counted in its size. */
static inline uint64_t usp_perf_trailing_size(const usp_perf_record *record) {
    usp_cursor c = usp_perf_record_body(record);
    if (record->type == USP_PERF_AUXTRACE)
        return usp_cursor_u64(&c);
    return record->type == USP_PERF_HEADER_TRACING_DATA ? usp_cursor_u32(&c) : 0;
}

static inline usp_perf_mode usp_perf_record_mode(const usp_perf_record *record) {
    return (usp_perf_mode)(record->misc & 7);
}

enum { USP_PERF_TYPE_HARDWARE, USP_PERF_TYPE_SOFTWARE, USP_PERF_TYPE_CACHE = 3 };

/* What matters to us of a perf_event_attr. */
typedef struct usp_perf_attributes {
    uint32_t type;
    /* On a CPU with several kinds of core, a hardware or cache event is opened once for each kind.
     * This is the kind's PMU type, taken out of the upper half of `config`; else it is 0. */
    uint32_t core_kind;
    uint64_t config;
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    uint32_t stack_copy_size;
    uint64_t period;      /* how many events a sample stands for; 0 if that varies */
    uint64_t interval_ns; /* between samples; 0 if they do not come by time */
    bool counts_nanoseconds;
    bool excludes_kernel, excludes_user;
    bool counts_each_thread;  /* the counts in samples are their thread's own */
    bool has_monotonic_times; /* rather than those of perf's own clock */
    bool has_sample_id;       /* on records that are no samples */
    bool samples_trace;       /* each sample carries a piece of a hardware trace */
} usp_perf_attributes;

/* Passes over the whole struct, of whichever version. */
void usp_perf_read_attributes(usp_cursor *c, usp_perf_attributes *attributes);

/* The id of a record's event. Its place is the same for all events of a recording. */
bool usp_perf_record_id(const usp_perf_record *record, const usp_perf_attributes *any_event,
                        uint64_t *id);
bool usp_perf_record_time(const usp_perf_record *record, const usp_perf_attributes *attributes,
                          uint64_t *time);

#define USP_PERF_NO_ID UINT32_MAX

/* When and where a record was made. A time that was not recorded is 0, the rest USP_PERF_NO_ID. */
typedef struct usp_perf_origin {
    uint64_t time;
    uint32_t pid, tid, cpu;
} usp_perf_origin;

usp_perf_origin usp_perf_record_origin(const usp_perf_record *record,
                                       const usp_perf_attributes *attributes);

enum { USP_PERF_ABI_NONE, USP_PERF_ABI_32, USP_PERF_ABI_64 };

typedef struct usp_perf_sample {
    uint64_t ip;
    uint32_t pid, tid;
    uint32_t processor;
    uint64_t cgroup;                    /* its id; 0 if it is not known */
    uint64_t period;                    /* how many events it stands for */
    usp_bytes kernel_chain, user_chain; /* 64-bit addresses, innermost first */
    /* If this is not 0, the user chain comes later, in the thread's record with this cookie. */
    uint64_t chain_cookie;
    usp_bytes open_calls; /* the CPU's call stack (LBR): perf_branch_entry structs, latest first */
    usp_bytes counts;     /* for usp_perf_next_count; empty unless they say whose they are */
    bool is_precise;      /* `ip` is that of the instruction that caused the event */
    uint64_t abi;
    uint64_t register_mask;
    usp_bytes registers; /* 64 bits for each bit of the mask */
    usp_bytes stack;     /* from sp upwards; only the part that the kernel could copy */
} usp_perf_sample;

/* What one event of a group had counted in all, when a sample was taken. */
typedef struct usp_perf_count {
    uint64_t id, total;
} usp_perf_count;

/* The user part of the chains of all samples that a thread took in one stay in the kernel. */
typedef struct usp_perf_deferred_chain {
    uint64_t cookie;
    usp_bytes addresses;
} usp_perf_deferred_chain;

typedef struct usp_perf_mapping {
    uint32_t pid;
    uint64_t start, size, file_offset;
    bool is_executable;
    uint64_t device, inode, generation; /* 0 if not recorded */
    usp_bytes build_id;
    const char *path;
} usp_perf_mapping;

/* From a COMM, FORK or EXIT record. */
typedef struct usp_perf_task {
    uint32_t pid, tid, parent_pid, parent_tid;
    const char *name;
    /* For COMM: the process runs a new program. For FORK: perf made the record up for a process
     * that already ran, whose mappings are not its parent's. */
    bool is_exec;
} usp_perf_task;

usp_status usp_perf_read_sample(const usp_perf_record *record,
                                const usp_perf_attributes *attributes, usp_perf_sample *sample,
                                usp_error *err);
/* `c` is over a sample's `counts`. False after the last. */
bool usp_perf_next_count(usp_cursor *c, const usp_perf_attributes *attributes,
                         usp_perf_count *count);
usp_status usp_perf_read_deferred_chain(const usp_perf_record *record,
                                        usp_perf_deferred_chain *chain, usp_error *err);
usp_status usp_perf_read_mapping(const usp_perf_record *record, usp_perf_mapping *mapping,
                                 usp_error *err);
usp_status usp_perf_read_task(const usp_perf_record *record, usp_perf_task *task, usp_error *err);
/* From a LOST or LOST_SAMPLES record. Samples that the user's filter dropped are not lost. */
usp_status usp_perf_read_lost(const usp_perf_record *record, uint64_t *count, usp_error *err);

#endif
