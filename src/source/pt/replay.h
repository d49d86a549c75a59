/* Plays a traced recording back: its streams take turns in time order, so that each thread's blocks
 * come in the order in which they ran, whichever CPU ran them, and meet the mappings of their
 * time. */
#ifndef USP_SOURCE_PT_REPLAY_H
#define USP_SOURCE_PT_REPLAY_H

#include "source/pt/flow.h"

typedef struct usp_pt_thread {
    usp_process *process;
    uint32_t tid;
    const char *name; /* NULL if it is not known; lasts as long as the session */
} usp_pt_thread;

typedef struct usp_pt_sink {
    void *state;
    usp_status (*run)(void *state, const usp_pt_thread *thread, const usp_pt_batch *batch,
                      usp_error *err);
    /* Some of what the thread ran next is missing. `module` is the module whose missing binary
     * caused that, or NULL. */
    usp_status (*gap)(void *state, uint32_t tid, usp_pt_gap gap, usp_module *module,
                      usp_error *err);
    /* The thread may have run during a gap that was reported for another. */
    usp_status (*doubt)(void *state, uint32_t tid, usp_pt_gap gap, usp_error *err);
    /* `type` is USP_PERF_FORK, USP_PERF_COMM or USP_PERF_EXIT. */
    usp_status (*task)(void *state, uint32_t type, const usp_perf_task *task, usp_error *err);
} usp_pt_sink;

/* Call this once, after the recording has been read. */
usp_status usp_pt_replay(usp_pt_recording *recording, usp_pt_code *code, const usp_pt_sink *sink,
                         usp_error *err);

#endif
