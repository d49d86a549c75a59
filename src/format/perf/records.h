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

static inline usp_perf_mode usp_perf_record_mode(const usp_perf_record *record) {
    return (usp_perf_mode)(record->misc & 7);
}

/* What matters to us of a perf_event_attr. */
typedef struct usp_perf_attributes {
    uint32_t type;
    uint64_t config;
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    uint32_t stack_copy_size;
    uint64_t period;      /* how many events a sample stands for; 0 if that varies */
    uint64_t interval_ns; /* between samples; 0 if they do not come by time */
    bool counts_nanoseconds;
    bool excludes_kernel;
    bool has_sample_id; /* on records that are no samples */
    bool samples_trace; /* each sample carries a piece of a hardware trace */
} usp_perf_attributes;

/* Passes over the whole struct, of whichever version. */
void usp_perf_read_attributes(usp_cursor *c, usp_perf_attributes *attributes);

/* perf's name for the common events; NULL for others. */
const char *usp_perf_usual_name(const usp_perf_attributes *attributes);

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
    uint64_t period;                    /* how many events it stands for */
    usp_bytes kernel_chain, user_chain; /* 64-bit addresses, innermost first */
    uint64_t abi;
    usp_bytes registers; /* 64 bits for each bit of the attributes' mask */
    usp_bytes stack;     /* from sp upwards; only the part that the kernel could copy */
} usp_perf_sample;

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
usp_status usp_perf_read_mapping(const usp_perf_record *record, usp_perf_mapping *mapping,
                                 usp_error *err);
usp_status usp_perf_read_task(const usp_perf_record *record, usp_perf_task *task, usp_error *err);
/* From a LOST or LOST_SAMPLES record. Samples that the user's filter dropped are not lost. */
usp_status usp_perf_read_lost(const usp_perf_record *record, uint64_t *count, usp_error *err);

#endif
