/* Rewrites a WebAssembly module so that a profiler can sample it in any engine. Types, functions
 * and globals are only appended, and no import or export changes, so hosts see no difference. */
#ifndef USP_INSTRUMENT_INSTRUMENT_H
#define USP_INSTRUMENT_INSTRUMENT_H

#include "instrument/plan.h"

/* The file appears whole or not at all. A guest that `expects_profiler` waits seconds for one when
 * it starts; any other waits a tenth of a second or less. */
usp_status usp_wasm_instrument(const usp_wasm_plan *plan, bool expects_profiler, const char *path,
                               usp_error *err);

#endif
