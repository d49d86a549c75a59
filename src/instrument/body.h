/* Copies a function's body, adding polls for the profiler and a record of its calls. Nothing that
 * is added leaves a value on the stack or encloses the original's code, so that keeps its types
 * and labels. */
#ifndef USP_INSTRUMENT_BODY_H
#define USP_INSTRUMENT_BODY_H

#include "instrument/emitter.h"

/* Without its size. The plan has checked that it decodes. */
void usp_emit_instrumented_body(usp_emitter *e, uint32_t function);

#endif
