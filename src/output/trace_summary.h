/* A profile's summary, as it is for a processor trace: with exact counts, and the gaps. */
#ifndef USP_OUTPUT_TRACE_SUMMARY_H
#define USP_OUTPUT_TRACE_SUMMARY_H

#include "profile/tracer.h"

#include <stdio.h>

void usp_write_trace_summary(FILE *out, const usp_traced_profile *trace, bool with_colour);

#endif
