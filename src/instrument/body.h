/* Copies a function's body, adding polls for the profiler and a record of its calls. Nothing that
 * is added leaves a value on the stack, so the original code keeps its types. It keeps its labels
 * too, except within the short loops that are unrolled. */
#ifndef USP_INSTRUMENT_BODY_H
#define USP_INSTRUMENT_BODY_H

#include "instrument/emitter.h"

/* Writes the body without its size. The plan has checked that the original decodes. */
void usp_emit_instrumented_body(usp_emitter *e, uint32_t function);

#endif
