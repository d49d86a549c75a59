#include "base/text.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "cli/process_dump.h"
#include "output/stacks.h"

static const char help[] =
    "Usage: unspool stack [--json] [--explain] [--max-frames N] FILE...\n"
    "       unspool stack [--json] [--explain] [--max-frames N] --pid PID\n"
    "       unspool stack --pid PID -o FILE.dmp\n\n"
    "Prints the stack of every thread in a minidump, a Breakpad microdump, an ELF core, a\n"
    "WebAssembly trap or coredump, or a running process. A FILE may be compressed with zstd, lz4,\n"
    "xz or gzip, and - is standard input.\n\n"
    "A FILE may also be a crash report in text, or a log that holds one: unspool's own, an "
    "Android\n"
    "tombstone, Apple's .ips or .crash, a sanitizer's, or the output of backtrace_symbols.\n\n"
    "Options:\n"
    "  --json             one line for each input, in rust-minidump's schema\n"
    "  --explain          say how each frame's caller was sought, and why methods were refused\n"
    "  --max-frames N     show at most N frames of a stack, half of them from each end\n"
    "  -p, --pid PID      stop this process for a moment, and print its stacks\n"
    "  -o, --output FILE  write there instead of to standard output; with --pid, a FILE that\n"
    "                     ends in .dmp becomes a minidump of the process\n\n"
    "Examples:\n"
    "  unspool stack core\n"
    "  unspool stack --symbols build/ crash.dmp\n"
    "  unspool stack --json --symbols symbols/ dumps/*.dmp > stacks.jsonl\n"
    "  unspool stack --symbols ./app --sysroot /usr/aarch64-linux-gnu qemu_app.core\n"
    "  adb logcat -d | unspool stack --symbols obj/ -\n"
    "  unspool stack --symbols app.wasm trap.txt\n"
    "  unspool stack --pid 1234\n"
    "  unspool stack --pid 1234 -o hung.dmp\n";

typedef struct printer {
    usp_stack_maker maker;
    cli_destination to;
    bool wants_json, wants_explanations;
    size_t max_frames, printed_count;
} printer;

static usp_status print(printer *p, const usp_snapshot *snapshot, usp_error *err) {
    cli_warn_of_snapshot(snapshot);
    usp_stacks stacks;
    usp_status status = usp_stacks_init(&stacks, &p->maker, snapshot, err);
    for (size_t i = 0; status == USP_OK && i < stacks.warnings.count; i++)
        cli_warn("%s: %s", snapshot->name, stacks.warnings.items[i]);
    stacks.max_frames = p->max_frames;
    FILE *out = p->to.stream;
    if (status == USP_OK && p->wants_json) {
        usp_write_stacks_json(out, &stacks);
    } else if (status == USP_OK) {
        if (p->printed_count > 0)
            putc('\n', out);
        usp_write_stacks_text(out, &stacks, cli_wants_colour(out));
    }
    p->printed_count += status == USP_OK;
    usp_stacks_deinit(&stacks);
    return status;
}

/* Prints a file, or the process if `path` is NULL. Returns the exit status. */
static int print_input(printer *p, const cli_call *call, const char *path, uint32_t pid) {
    usp_error err;
    usp_snapshot *snapshot = NULL;
    usp_status status = path ? usp_snapshot_open(call->context, path, &snapshot, &err)
                             : usp_snapshot_capture(call->context, pid, &snapshot, &err);
    if (status == USP_OK)
        status = print(p, snapshot, &err);
    usp_snapshot_destroy(snapshot);
    if (status == USP_OK)
        return CLI_EXIT_OK;
    /* With several files, each must have its line of JSON, even one that cannot be read. */
    if (p->wants_json && call->operands.count > 1)
        usp_write_stacks_failure_json(p->to.stream, path, &err);
    return cli_fail(&err);
}

static int print_inputs(printer *p, const cli_call *call, uint32_t pid) {
    p->maker.explains = p->wants_explanations;
    int status = pid ? print_input(p, call, NULL, pid) : CLI_EXIT_OK;
    for (size_t i = 0; i < call->operands.count; i++)
        if (print_input(p, call, call->operands.items[i], 0) != CLI_EXIT_OK)
            status = CLI_EXIT_FAILURE;
    return status;
}

static int run(cli_call *call) {
    printer p = {0};
    const char *pid_text = NULL;
    const char *max_frames_text = NULL;
    const cli_option options[] = {
        {"--json", .flag = &p.wants_json},           {"--explain", .flag = &p.wants_explanations},
        {"--max-frames", .value = &max_frames_text}, {"--pid", 'p', .value = &pid_text},
        {"--output", 'o', .value = &p.to.path},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if ((call->operands.count > 0) == (pid_text != NULL))
        return cli_fail_usage(call, "give either files or --pid");
    uint32_t pid = 0;
    if (!cli_parse_number(pid_text, INT32_MAX, &pid))
        return cli_fail_usage(call, "'%s' is not a process id", pid_text);
    uint32_t max_frames = 0;
    if (!cli_parse_number(max_frames_text, INT32_MAX, &max_frames))
        return cli_fail_usage(call, "--max-frames takes a number from 1 to %d, not '%s'", INT32_MAX,
                              max_frames_text);
    p.max_frames = max_frames;
    if (p.to.path && usp_ends_with(p.to.path, ".dmp")) {
        if (!pid)
            return cli_fail_usage(call, "only a running process can be written as a minidump: give "
                                        "--pid, or an output that does not end in .dmp");
        if (p.wants_json || p.wants_explanations || max_frames)
            return cli_fail_usage(call,
                                  "--json, --explain and --max-frames are for printed stacks: "
                                  "write the dump without them, and then read it");
        return cli_dump_process(call, pid, p.to.path);
    }

    usp_error err;
    if (cli_destination_open(&p.to, &err) != USP_OK)
        return cli_fail(&err);
    int status = usp_stack_maker_init(&p.maker, call->context, &err) == USP_OK
                     ? print_inputs(&p, call, pid)
                     : cli_fail(&err);
    usp_stack_maker_deinit(&p.maker);
    return cli_destination_close(&p.to, p.printed_count > 0, status);
}

const cli_command cli_stack = {.name = "stack",
                               .summary = "print the stacks in a dump, a core or a running process",
                               .help = help,
                               .run = run};
