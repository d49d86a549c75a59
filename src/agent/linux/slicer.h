/* The sink of an agent's source. It walks the samples and counts them in slices: stretches of time
 * that each own their text, so that another thread can name one while the next is filled. It reads
 * no debug data. Not thread-safe. */
#ifndef USP_AGENT_LINUX_SLICER_H
#define USP_AGENT_LINUX_SLICER_H

#include "agent/linux/options.h"
#include "profile/aggregator.h"
#include "profile/sample_walker.h"

/* A slice owns its text, but borrows the source's measure and kernel. */
typedef struct usp_slice {
    usp_aggregator *aggregator;
    usp_interner text; /* names, and arrays of usp_label */
    usp_account account;
} usp_slice;

typedef struct usp_slicer {
    const usp_agent_options *options;
    usp_sample_walker walker;
    usp_slice *open;
    uint64_t dropped_samples; /* since the open slice has been full */
    USP_VECTOR(usp_label) labels;
} usp_slicer;

/* `slicer` is zeroed and stays in place. Deinitialise it before the source, and after a failure
 * too. */
usp_status usp_slicer_init(usp_slicer *slicer, const usp_agent_options *options, usp_error *err);
void usp_slicer_deinit(usp_slicer *slicer);

usp_sample_sink usp_slicer_sink(usp_slicer *slicer);

/* Whether the open slice had better be cut. If it grows much more, samples are counted as lost. */
bool usp_slicer_is_large(const usp_slicer *slicer);

/* Ends the source's period, and hands over its slice, which the caller destroys. */
usp_status usp_slicer_cut(usp_slicer *slicer, usp_source *source, usp_slice **slice,
                          usp_error *err);
void usp_slice_destroy(usp_slice *slice);

#endif
