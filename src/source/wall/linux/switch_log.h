/* Tells which of the watched threads have been on a CPU, from the kernel's records of their context
 * switches, so that a thread which stays asleep need not be asked. The kernel lets threads share a
 * buffer only if it belongs to one CPU, so a watch takes a perf event for each CPU. */
#ifndef USP_SOURCE_WALL_LINUX_SWITCH_LOG_H
#define USP_SOURCE_WALL_LINUX_SWITCH_LOG_H

#include "source/perf/linux/host.h"

/* A thread's perf events. All zero is no watch. */
typedef USP_VECTOR(int) usp_switch_watch;

typedef struct usp_switch_log {
    const usp_allocator *allocator;
    usp_host_cpus cpus;
    USP_VECTOR(struct usp_switch_buffer) buffers; /* one for each CPU */
} usp_switch_log;

/* Where perf events are forbidden the log has no buffers, and no thread can be watched. */
void usp_switch_log_init(usp_switch_log *log, const usp_allocator *allocator);
void usp_switch_log_deinit(usp_switch_log *log);

/* Each keeps `*spare_descriptors` up to date. A watch that cannot be started stays empty. */
void usp_switch_watch_start(usp_switch_watch *watch, const usp_switch_log *log, uint32_t tid,
                            size_t *spare_descriptors);
void usp_switch_watch_end(usp_switch_watch *watch, const usp_allocator *allocator,
                          size_t *spare_descriptors);

typedef void usp_switch_fn(void *context, uint32_t tid);

/* Calls `take` for each switch since the last reading. False if some switches may be missing. */
bool usp_switch_log_read(usp_switch_log *log, usp_switch_fn *take, void *context);

#endif
