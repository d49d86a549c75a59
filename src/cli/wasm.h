/* The parts of `unspool wasm`. */
#ifndef USP_CLI_WASM_H
#define USP_CLI_WASM_H

#include "cli/cli.h"
#include "instrument/plan.h"

/* Runs `wasm record`, where the host allows it. */
int cli_wasm_record(cli_call *call);

/* Opens a module and plans its instrumentation, with a warning if its runtime's stacks cannot be
 * read. Release the module and deinitialise the plan, which start zeroed, after a failure too. */
usp_status cli_wasm_open(const cli_call *call, const char *path, usp_module **module,
                         usp_wasm_plan *plan, usp_error *err);

#endif
