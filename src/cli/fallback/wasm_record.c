#include "cli/wasm.h"

int cli_wasm_record(cli_call *call) {
    (void)call;
    usp_error err;
    usp_fail(&err, USP_E_UNSUPPORTED, "'wasm record' runs only on Linux");
    return cli_fail(&err);
}
