/* The processes of a recording, kept up to date by its records in time order. */
#ifndef USP_SOURCE_PERF_PROCESSES_H
#define USP_SOURCE_PERF_PROCESSES_H

#include "base/interner.h"
#include "format/perf/records.h"
#include "source/process/mapper.h"
#include "source/sample.h"

/* A thread is sampled on its way out even after its EXIT record, so this many of the processes
 * that ended last are kept. */
enum { USP_LINGERING_PROCESSES = 256 };

typedef struct usp_processes {
    usp_mapper mapper;
    bool are_live;
    usp_map by_pid;
    usp_map threads; /* by tid: 1 + the number of its name in `text`, above its pid */
    usp_interner text;
    uint32_t ended[USP_LINGERING_PROCESSES]; /* a ring of pids */
    size_t ended_count;
} usp_processes;

void usp_processes_init(usp_processes *processes, usp_context *context, bool are_live);
void usp_processes_deinit(usp_processes *processes);

/* One that was never announced starts with no mappings, and its pid for a name. */
usp_status usp_processes_get(usp_processes *processes, uint32_t pid, const usp_process **process,
                             usp_error *err);

/* NULL if it is not known. */
const char *usp_processes_thread_name(usp_processes *processes, uint32_t tid);

usp_status usp_processes_fork(usp_processes *processes, const usp_perf_task *task, usp_error *err);
usp_status usp_processes_rename(usp_processes *processes, const usp_perf_task *task,
                                usp_error *err);
void usp_processes_exit(usp_processes *processes, const usp_perf_task *task);
usp_status usp_processes_map(usp_processes *processes, uint32_t pid,
                             const usp_process_mapping *mapping, usp_error *err);

/* Whether some process still runs a Windows program that is not one of Wine's own services. */
bool usp_processes_has_windows_program(usp_processes *processes);
/* Whether this process ran a Windows program, and has ended. */
bool usp_processes_has_left_wine(usp_processes *processes, uint32_t pid);

/* Each learns from /proc about what is already running. */
usp_status usp_processes_adopt_thread(usp_processes *processes, uint32_t pid, uint32_t tid,
                                      usp_error *err);
/* `maps` is the text of /proc/PID/maps, and replaces all that was mapped. */
usp_status usp_processes_adopt_maps(usp_processes *processes, uint32_t pid, usp_bytes maps,
                                    usp_error *err);
usp_status usp_processes_adopt(usp_processes *processes, uint32_t pid, usp_error *err);

#endif
