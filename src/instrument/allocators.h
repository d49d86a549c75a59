/* Recognises a module's allocators, by their names and types. */
#ifndef USP_INSTRUMENT_ALLOCATORS_H
#define USP_INSTRUMENT_ALLOCATORS_H

#include "instrument/plan_data.h"

void usp_wasm_plan_allocators(usp_wasm_plan *plan);

#endif
