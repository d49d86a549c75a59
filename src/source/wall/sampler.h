/* Samples every thread of a process, and of the processes that it starts, by the clock: whether
 * the thread runs or waits. It needs no perf events, and reads stacks of any depth.
 * Use it from one thread only, which then traces the others for moments at a time. */
#ifndef USP_SOURCE_WALL_SAMPLER_H
#define USP_SOURCE_WALL_SAMPLER_H

#include "source/perf/recorder.h"

typedef struct usp_wall_sampler usp_wall_sampler;

/* The session must be live, and outlive the sampler. With `waits_for_exec`, the calling process
 * becomes the parent of the command's orphans, and the sampler reaps them. */
usp_status usp_wall_sampler_create(usp_perf_session *session, const usp_recorder_options *options,
                                   usp_wall_sampler **sampler, usp_error *err);
void usp_wall_sampler_destroy(usp_wall_sampler *sampler);

/* Takes and delivers one round of samples, and waits until the next is due. `has_ended` says
 * whether all that was followed has gone. */
usp_status usp_wall_sampler_poll(usp_wall_sampler *sampler, bool *has_ended, usp_error *err);

/* Waits for the threads that were asked to stop, and lets them go. One that stays in the kernel is
 * let go only when the calling thread ends. */
usp_status usp_wall_sampler_stop(usp_wall_sampler *sampler, usp_error *err);

#endif
