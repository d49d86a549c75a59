/* Streams a perf.data recording, from a file or a pipe, through a session, in bounded memory. */
#ifndef USP_SOURCE_PERF_READER_H
#define USP_SOURCE_PERF_READER_H

#include "source/perf/session.h"
#include "source/pt/recording.h"

/* A `path` of "-" is standard input. If the recording is cut short, the samples before the cut are
 * delivered and `cut` says where it is; else its status is USP_OK. Errors name the file. */
usp_status usp_perf_read(usp_perf_session *session, const char *path, usp_error *cut,
                         usp_error *err);

/* The same, unless the recording is of a processor trace: that is not delivered, but indexed in
 * `trace`. */
usp_status usp_perf_read_or_index(usp_perf_session *session, const char *path,
                                  usp_pt_recording *trace, usp_error *cut, usp_error *err);

#endif
