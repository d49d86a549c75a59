#include "cli/linux/sampling.h"

#include "base/text.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_DURATION = 1000000000, SHORTEST_SLICE_NS = 100000 };

bool cli_parse_number(const char *text, uint32_t most, uint32_t *value) {
    uint64_t number = 0;
    if (!text)
        return true;
    if (!usp_parse_decimal(usp_bytes_of_string(text), &number) || number == 0 || number > most)
        return false;
    *value = (uint32_t)number;
    return true;
}

bool cli_parse_seconds(const char *text, uint64_t *ns) {
    if (!text)
        return true;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 1e-3 && seconds <= (double)LONGEST_DURATION))
        return false;
    *ns = (uint64_t)(seconds * 1e9);
    return true;
}

bool cli_parse_frames(const char *text, usp_frame_choice *choice) {
    static const char *const names[] = {
        [USP_FRAMES_MIXED] = "mixed",
        [USP_FRAMES_NATIVE] = "native",
        [USP_FRAMES_LANGUAGE] = "language",
    };
    for (size_t i = 0; text && i < USP_COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *choice = (usp_frame_choice)i;
            return true;
        }
    }
    return !text;
}

bool cli_parse_pids(const cli_words *texts, usp_thread_ids *pids) {
    for (; pids->count < texts->count; pids->count++)
        if (!cli_parse_number(texts->items[pids->count], INT32_MAX, &pids->items[pids->count]))
            return false;
    return true;
}

void cli_allow_more_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void cli_ask_to_wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = SHORTEST_SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}
