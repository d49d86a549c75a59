/* What the source of WebAssembly guests tells beyond what every source does. */
#ifndef USP_SOURCE_WASM_GUEST_H
#define USP_SOURCE_WASM_GUEST_H

#include "source/wasm/guest_options.h"

/* The source gives samples of two measures, for CPU time and for allocations. */
const usp_measure *usp_guest_cpu_measure(const usp_source *source);
const usp_measure *usp_guest_allocation_measure(const usp_source *source);

/* How many instrumented instances have been seen. */
uint64_t usp_guest_instance_count(const usp_source *source);

#endif
