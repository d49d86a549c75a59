/* Samples the threads of processes whose language keeps its frames on the heap, where they can be
 * read only while the thread is at rest. Each such thread is traced, and a trigger of its own stops
 * it for a sample. Those samples replace the thread's ordinary samples in user code; its ordinary
 * samples in the kernel are kept. No other process is traced, and none if BPF copies the frames. */
#ifndef USP_SOURCE_PERF_LINUX_TRACER_H
#define USP_SOURCE_PERF_LINUX_TRACER_H

#include "source/perf/linux/attachment.h"
#include "source/perf/linux/stops.h"
#include "source/process/linux/stack_copy.h"

typedef struct usp_tracer {
    usp_source *source;
    usp_perf_session *session;
    usp_tracees tracees;
    usp_stops stops;
    bool can_trigger; /* the event can stop a thread */
    bool is_closing;  /* nothing more is to be seized */
    uint32_t frequency;
    usp_thread_ids candidates; /* the processes that may have threads to be seized */

    usp_sample sample; /* of the thread that its trigger has stopped */
    usp_stack_copy stack;

    const char *language; /* of the first process that was stopped; NULL before that */
    uint64_t unproved_kernel_samples;
} usp_tracer;

/* `tracer` is zeroed. All else is borrowed. */
void usp_tracer_init(usp_tracer *tracer, usp_source *source, usp_perf_session *session,
                     const usp_attachment *attachment, usp_lookout *lookout);
void usp_tracer_deinit(usp_tracer *tracer);

/* Takes an ordinary sample of a process that the lookout has examined. `*is_kept` says whether the
 * sample counts; it may have been changed. */
usp_status usp_tracer_judge(usp_tracer *tracer, usp_process *process, usp_sample *sample,
                            bool *is_kept, usp_error *err);

/* After a drain: acts on the processes that the lookout has seen map code. While the tracing thread
 * runs, it alone may call this, and the candidates are then seized. */
usp_status usp_tracer_review(usp_tracer *tracer, usp_error *err);

/* For the tracing thread: finds a thread that has stopped, and then samples it and lets it go on.
 * The rings have to be drained between the two calls, so that the sample meets the mappings of its
 * moment. */
bool usp_tracer_peek(usp_tracer *tracer, usp_thread_stop *stop);
usp_status usp_tracer_take(usp_tracer *tracer, const usp_thread_stop *stop, usp_error *err);

/* For the tracing thread: stops sampling. Returns whether the tracing thread can end without harm
 * to any thread; if not, take more stops and ask again. */
bool usp_tracer_close(usp_tracer *tracer, bool is_late);

void usp_tracer_give_account(const usp_tracer *tracer);

#endif
