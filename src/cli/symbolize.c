#include "base/text.h"
#include "cli/cli.h"
#include "machine/arch.h"
#include "module/module.h"
#include "output/symbols.h"

#include <stdlib.h>

typedef struct job {
    usp_module *module;
    usp_symbolizer *symbolizer;
    uint64_t base;
    bool wants_json;
    int status;
} job;

static void answer(job *j, usp_bytes line) {
    if (usp_bytes_start_with(line, "\xef\xbb\xbf", 3))
        line = usp_bytes_clip(line, 3, UINT64_MAX);
    for (usp_bytes word; (word = usp_take_word(&line)).size;) {
        usp_error err;
        usp_named_address named = {.module_name = usp_module_path(j->module), .base = j->base};
        if (!usp_parse_hex(word, &named.address)) {
            cli_warn("'%.*s' is not a hexadecimal address", (int)word.size, word.data);
            j->status = CLI_EXIT_FAILURE;
            continue;
        }
        if (usp_symbolizer_lookup(j->symbolizer, j->module, named.address - j->base, &named.count,
                                  &err) != USP_OK)
            j->status = cli_fail(&err);
        named.symbols = usp_symbolizer_result(j->symbolizer, 0);
        (j->wants_json ? usp_write_symbols_json : usp_write_symbols_text)(stdout, &named);
    }
}

static int run(cli_call *call) {
    const char *path = NULL;
    const char *arch_name = NULL;
    bool is_relative = false;
    job j = {0};
    const cli_option options[] = {
        {"--exe", 'e', .value = &path},
        {"--relative", .flag = &is_relative},
        {"--arch", .value = &arch_name},
        {"--json", .flag = &j.wants_json},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (!path)
        return cli_fail_usage(call, "name a binary or debug file with -e");
    usp_cpu cpu = arch_name ? usp_cpu_from_name(arch_name) : USP_CPU_UNKNOWN;
    if (arch_name && cpu == USP_CPU_UNKNOWN)
        return cli_fail_usage(call, "unknown CPU '%s'", arch_name);
    usp_error err;
    if (usp_module_open(call->context, path, cpu, &j.module, &err) ||
        usp_symbolizer_create(call->context, NULL, &j.symbolizer, &err)) {
        usp_module_release(j.module);
        return cli_fail(&err);
    }
    const usp_binary *file = usp_module_file(j.module, USP_ROLE_CODE);
    if (!file)
        file = usp_module_file(j.module, USP_ROLE_DWARF);
    j.base = file && !is_relative ? file->link_base : 0;
    for (size_t i = 0; i < call->operands.count; i++)
        answer(&j, usp_bytes_of_string(call->operands.items[i]));
    char *text = NULL;
    size_t capacity = 0;
    while (call->operands.count == 0 && getline(&text, &capacity, stdin) > 0) {
        usp_bytes rest = usp_bytes_of_string(text);
        for (usp_bytes line; usp_take_line(&rest, &line);)
            answer(&j, line);
        fflush(stdout);
    }
    free(text);
    usp_symbolizer_destroy(j.symbolizer);
    usp_module_release(j.module);
    return j.status;
}

const cli_command cli_symbolize = {
    .name = "symbolize",
    .summary = "name the functions, files and lines at addresses",
    .help = "Usage: unspool symbolize -e FILE [--relative] [--arch CPU] [--json] [ADDRESS...]\n",
    .run = run,
};
