#include "cli/wasm.h"

#include "cli/profiling.h"
#include "instrument/instrument.h"

static const char help[] =
    "Usage: unspool wasm record [OPTION]... MODULE -- COMMAND [ARGUMENT]...\n"
    "       unspool wasm instrument MODULE -o OUT\n\n"
    "Profiles a WebAssembly guest in any engine: C, C++, Rust, Go or CPython. MODULE is always "
    "the\n"
    "original. In COMMAND, {} stands for an instrumented copy; a host that loads the module by\n"
    "itself is given the output of 'instrument'. The exit status is the command's.\n\n"
    "Examples:\n"
    "  unspool wasm record app.wasm -- wasmer run {}\n"
    "  unspool wasm record --alloc -o heap.pb.gz app.wasm -- node run.js {}\n"
    "  unspool wasm instrument app.wasm -o site/app.wasm\n"
    "  unspool wasm record --http :6060 app.wasm -- node site/server.js\n\n"
    "Options of record:\n"
    "  -o, --output FILE        write the profile; may be repeated (default: profile.html)\n"
    "  -F, --frequency HZ       samples for each second of CPU time (default: 1000)\n"
    "  --alloc                  profile allocations instead of CPU time\n"
    "  --alloc-interval BYTES   bytes for each sample; 1 sees every allocation (default: 65536)\n"
    "  --http [HOST]:PORT       serve /debug/pprof/profile, allocs and heap; on loopback unless\n"
    "                           a HOST is given\n"
    "  --no-inline              leave inlined calls out\n" CLI_VIEW_HELP CLI_OUTPUT_FORMATS_HELP;

usp_status cli_wasm_open(const cli_call *call, const char *path, usp_module **module,
                         usp_wasm_plan *plan, usp_error *err) {
    USP_TRY(usp_module_open(call->context, path, USP_CPU_UNKNOWN, module, err));
    USP_TRY(usp_wasm_plan_init(plan, *module, err));
    if (plan->runtime && !plan->runtime->has_readable_stacks)
        cli_warn("%s: the stacks of %s cannot be read, so profiles will show WebAssembly functions",
                 path, plan->runtime->version);
    return USP_OK;
}

static int instrument(cli_call *call) {
    const char *output = NULL;
    const cli_option options[] = {{"--output", 'o', .value = &output}};
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count != 1 || !output)
        return cli_fail_usage(call, "name one module, and an output with -o");
    usp_error err;
    usp_module *module = NULL;
    usp_wasm_plan plan = {0};
    usp_status status = cli_wasm_open(call, call->operands.items[0], &module, &plan, &err);
    if (status == USP_OK)
        status = usp_wasm_instrument(&plan, false, output, &err);
    usp_wasm_plan_deinit(&plan);
    usp_module_release(module);
    return status == USP_OK ? CLI_EXIT_OK : cli_fail(&err);
}

static int run(cli_call *call) {
    const char *action = call->argument_count ? call->arguments[0] : "";
    bool records = strcmp(action, "record") == 0;
    if (!records && strcmp(action, "instrument") != 0) {
        bool may_want_help = action[0] == '-';
        if (may_want_help && !cli_start(call, NULL, 0))
            return call->exit_status;
        return cli_fail_usage(call, "'wasm' is followed by 'record' or 'instrument'");
    }
    call->arguments++;
    call->argument_count--;
    return records ? cli_wasm_record(call) : instrument(call);
}

const cli_command cli_wasm = {.name = "wasm",
                              .summary = "profile a WebAssembly guest in any engine",
                              .help = help,
                              .run = run};
