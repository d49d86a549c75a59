/* Samples a command or a running process through perf_event_open, and streams what the kernel
 * writes through a session. Stacks are unwound where they lie in the ring buffers.
 * It follows all threads, and the processes that they start. */
#ifndef USP_SOURCE_PERF_RECORDER_H
#define USP_SOURCE_PERF_RECORDER_H

#include "source/perf/session.h"

enum { USP_LARGEST_STACK_COPY = 65528 };

typedef struct usp_recorder usp_recorder;

typedef struct usp_recorder_options {
    uint32_t frequency;  /* in Hz */
    uint32_t stack_size; /* bytes to copy with each sample; 0 suits it to the buffers */
    uint32_t pid;
    bool waits_for_exec; /* the process is a child of ours that has yet to start its program */
} usp_recorder_options;

/* Whether perf events are denied to us altogether, as in most containers. */
bool usp_recorder_is_forbidden(void);

/* The session must be live, and outlive the recorder. */
usp_status usp_recorder_create(usp_perf_session *session, const usp_recorder_options *options,
                               usp_recorder **recorder, usp_error *err);
void usp_recorder_destroy(usp_recorder *recorder);

/* Waits a few milliseconds for samples, less if a signal arrives, and delivers what there is.
 * `has_ended` says whether all that was followed has gone. */
usp_status usp_recorder_poll(usp_recorder *recorder, bool *has_ended, usp_error *err);

/* Stops sampling and delivers the rest. */
usp_status usp_recorder_stop(usp_recorder *recorder, usp_error *err);

#endif
