#include "base/text.h"
#include "cli/answers.h"
#include "cli/destination.h"

enum {
    MAX_QUOTED_SIZE = 80,
    MAX_COMPLAINTS = 10,
};

typedef struct job {
    cli_answers answers;
    cli_target target;
    size_t line_number;
    size_t complaints;
} job;

static void complain(job *j, usp_bytes line, usp_bytes word) {
    j->answers.exit_status = CLI_EXIT_FAILURE;
    if (j->complaints++ >= MAX_COMPLAINTS)
        return;
    cli_answers_flush(&j->answers);
    if (memchr(word.data, '\0', word.size) || (line.size && line.data[0] == '\0'))
        cli_warn("line %zu is not plain text; if it is UTF-16, save it as UTF-8", j->line_number);
    else
        cli_warn("line %zu: '%.*s' is not a hexadecimal address", j->line_number,
                 (int)usp_min(word.size, MAX_QUOTED_SIZE), (const char *)word.data);
}

static void take_line(void *context, usp_bytes line) {
    job *j = context;
    j->line_number++;
    for (usp_bytes word; (word = usp_take_word(&line)).size;) {
        uint64_t address = 0;
        if (cli_parse_address(word, &address))
            cli_answers_add(&j->answers, &j->target, address);
        else
            complain(j, line, word);
    }
}

static int run(cli_call *call) {
    const char *path = NULL;
    const char *cpu_name = NULL;
    const char *section = NULL;
    bool wants_json = false;
    cli_destination to = {0};
    job j = {0};
    const cli_option options[] = {
        {"--exe", 'e', .value = &path},       {"--relative", .flag = &j.answers.is_relative},
        {"--arch", .value = &cpu_name},       {"--json", .flag = &wants_json},
        {"--output", 'o', .value = &to.path}, {"--section", 'j', .value = &section},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (!path)
        return cli_fail_usage(call, "name a binary or debug file with -e");
    usp_cpu cpu = USP_CPU_UNKNOWN;
    if (cli_parse_cpu(call, cpu_name, &cpu) != CLI_EXIT_OK)
        return CLI_EXIT_USAGE;
    for (size_t i = 0; i < call->operands.count; i++) {
        uint64_t address = 0;
        if (!cli_parse_address(usp_bytes_of_string(call->operands.items[i]), &address))
            return cli_fail_usage(call, "'%s' is not a hexadecimal address",
                                  call->operands.items[i]);
    }
    j.answers.style.layout = wants_json ? USP_LAYOUT_JSON : USP_LAYOUT_TEXT;

    usp_error err;
    if (cli_destination_open(&to, &err) != USP_OK)
        return cli_fail(&err);
    if (cli_target_open(&j.target, &j.answers, call->context, path, cpu, &err) != USP_OK ||
        (section && cli_target_choose_section(&j.target, section, &err) != USP_OK)) {
        cli_target_close(&j.target);
        return cli_destination_close(&to, false, cli_fail(&err));
    }
    int status = cli_answers_run(&j.answers, to.stream, &call->operands, take_line, &j);
    if (j.complaints > MAX_COMPLAINTS)
        cli_warn("%zu more words are not addresses", j.complaints - MAX_COMPLAINTS);
    cli_warn_of_problems(j.target.module);
    cli_target_close_at_exit(&j.target);
    return cli_destination_close(&to, true, status);
}

const cli_command cli_symbolize = {
    .name = "symbolize",
    .summary = "name the functions, files and lines at addresses",
    .help =
        "Usage: unspool symbolize -e FILE [OPTION]... [ADDRESS]...\n\n"
        "Prints the function, file, line and inlined calls at each hexadecimal address. With\n"
        "no ADDRESS, reads them from standard input.\n\n"
        "  -e, --exe FILE   a binary or debug file: ELF, PE, Mach-O, dSYM, PDB, .sym, wasm\n"
        "  --relative       addresses are offsets from the load address, as they always are\n"
        "                   for a PDB or .sym file; otherwise they are the file's own. In wasm\n"
        "                   they are offsets in the file, as engines print them\n"
        "  -j, --section NAME\n"
        "                   addresses are offsets into that section, as of a kernel module\n"
        "  --arch CPU       the image to take from a file that holds several\n"
        "  --json           a line of JSON for each address, in llvm-symbolizer's shape\n"
        "  -o, --output FILE\n"
        "                   write there instead of to standard output\n\n"
        "Examples:\n"
        "  unspool symbolize -e server 0x4f21a0 0x4f2230\n"
        "  unspool symbolize -e app.exe --relative --symbols pdbs/ 1a2b0\n"
        "  unspool symbolize -e App.dSYM --arch arm64 --json < addresses.txt\n",
    .run = run,
};
