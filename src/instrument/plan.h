/* Plans how to instrument a module. The plan follows from the module's bytes alone, so a profiler
 * can make it again. */
#ifndef USP_INSTRUMENT_PLAN_H
#define USP_INSTRUMENT_PLAN_H

#include "instrument/plan_data.h"

/* Fails for a module that cannot be instrumented; errors name the module. Deinitialise the plan
 * even then. */
usp_status usp_wasm_plan_init(usp_wasm_plan *plan, usp_module *module, usp_error *err);
void usp_wasm_plan_deinit(usp_wasm_plan *plan);

/* The custom section that marks an instrumented module. */
#define USP_INSTRUMENTED_SECTION "unspool"

#endif
