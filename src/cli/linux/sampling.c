#include "cli/linux/sampling.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_DURATION = 1000000000, SHORTEST_SLICE_NS = 100000 };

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

static bool parse_frames(const char *text, usp_frame_choice *choice) {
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

int cli_parse_sampling_options(const cli_call *call, const cli_sampling_texts *given,
                               usp_thread_ids *pids, usp_source_options *source) {
    if (!cli_parse_number(given->frequency, INT32_MAX, &source->frequency))
        return cli_fail_usage(call, "-F takes a whole number of samples a second, such as %" PRIu32,
                              source->frequency);
    for (size_t i = 0; i < given->pids.count; i++) {
        uint32_t pid = 0;
        if (!cli_parse_number(given->pids.items[i], INT32_MAX, &pid))
            return cli_fail_usage(call, "--pid takes a process id");
        if (!usp_vector_push(NULL, pids, pid))
            return cli_fail_memory();
    }
    /* A round 64 KiB is accepted too, and the source cuts it down to the kernel's limit. */
    if (!cli_parse_number(given->stack_size, UINT16_MAX + 1, &source->stack_size))
        return cli_fail_usage(call, "--stack-size takes a number of bytes up to %d",
                              USP_LARGEST_STACK_COPY);
    if (!parse_frames(given->frames, &source->frames))
        return cli_fail_usage(call, "--frames takes mixed, native or language");
    return CLI_EXIT_OK;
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
