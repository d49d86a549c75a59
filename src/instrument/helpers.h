/* The code that is new in an instrumented module: the guest's side of format/wasm/mailbox.h. */
#ifndef USP_INSTRUMENT_HELPERS_H
#define USP_INSTRUMENT_HELPERS_H

#include "instrument/emitter.h"

/* The bodies of all the helpers, each with its size. At its start the guest spins `start_patience`
 * times for a profiler. */
void usp_emit_helpers(usp_emitter *e, uint32_t start_patience);

/* A body for an allocator that reports on the original, which has become function `original`. */
void usp_emit_allocator_wrapper(usp_emitter *e, uint32_t function, uint32_t original);

#endif
