#include "source/perf/linux/sleep_log.h"

#include "source/perf/linux/event.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct switch_record {
    struct perf_event_header header;
    uint64_t time;
} switch_record;

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* A ring that is mapped without the right to write is overwritten, and the mapping keeps the event
 * alive. */
void usp_sleep_log_open(usp_sleep_log *log, uint32_t tid) {
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TIME,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .sample_id_all = 1,
                                    .context_switch = 1,
                                    .write_backward = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
    int descriptor = log->control ? -1 : usp_event_open(event, tid, USP_ANY_CPU);
    if (descriptor < 0)
        return;
    void *start = mmap(NULL, 2 * page_size(), PROT_READ, MAP_SHARED, descriptor, 0);
    log->control = start == MAP_FAILED ? NULL : start;
    close(descriptor);
}

void usp_sleep_log_close(usp_sleep_log *log) {
    if (log->control)
        munmap(log->control, 2 * page_size());
    log->control = NULL;
}

/* The head counts down from 0, and the newest record is at the head. */
uint64_t usp_sleep_log_last_sleep(const usp_sleep_log *log, unsigned stop_count) {
    if (!log->control)
        return 0;
    const uint8_t *data = (const uint8_t *)log->control + page_size();
    uint64_t head = __atomic_load_n(&log->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t at = 0; at < usp_min(0 - head, page_size()); at += sizeof(switch_record)) {
        switch_record record;
        memcpy(&record, data + (head + at) % page_size() / sizeof record * sizeof record,
               sizeof record);
        if (record.header.type != PERF_RECORD_SWITCH || record.header.size != sizeof record)
            break;
        bool is_sleep = (record.header.misc & PERF_RECORD_MISC_SWITCH_OUT) &&
                        !(record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
        if (is_sleep && stop_count-- == 0)
            return record.time;
    }
    return 0;
}
