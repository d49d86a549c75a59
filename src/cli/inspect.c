#include "base/text.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "module/code_mode.h"
#include "output/inspection.h"

typedef struct request {
    bool has_address, is_relative, is_return_address;
    uint64_t address;
} request;

static usp_status make_query(usp_module *module, const request *asked, uint64_t base,
                             usp_rule_query *query, usp_error *err) {
    const usp_binary *file = usp_module_given_file(module);
    const usp_arch *arch = usp_arch_of(file->cpu);
    if (!arch)
        return usp_fail(err, USP_E_UNSUPPORTED, "is for a CPU that cannot be unwound");
    uint64_t thumb_bit = asked->address & arch->thumb_bit;
    *query = (usp_rule_query){.module = module,
                              .arch = arch,
                              .pc = asked->address - thumb_bit - base,
                              .is_exact = !asked->is_return_address};
    uint64_t offset = usp_query_address(query);
    if (file->segments.count && !usp_binary_segment_at(file, file->link_base + offset))
        return usp_fail(err, USP_E_ARG,
                        "the address lies outside it; give --relative for an offset from its "
                        "load address");
    /* A return address may lie past its function's end, and a call takes at most 4 bytes. */
    uint64_t instruction = query->is_exact ? query->pc : query->pc - 4;
    query->is_thumb = thumb_bit || (arch->thumb_bit && usp_module_code_mode(module, instruction) ==
                                                           USP_ARM_MODE_THUMB);
    return USP_OK;
}

static usp_status inspect(FILE *out, usp_module *module, const request *asked, usp_error *err) {
    uint64_t base = asked->is_relative ? 0 : usp_module_given_file(module)->link_base;
    usp_rule_query query;
    if (asked->has_address && make_query(module, asked, base, &query, err) != USP_OK) {
        usp_error_add_subject(err, "%s", usp_module_path(module));
        return err->status;
    }
    usp_write_module_report(out, module);
    if (!asked->has_address)
        return USP_OK;
    putc('\n', out);
    return usp_write_rule_report(out, &query, base, err);
}

static int run(cli_call *call) {
    request asked = {0};
    cli_destination to = {0};
    const char *arch_name = NULL;
    const cli_option options[] = {
        {"--arch", .value = &arch_name},
        {"--output", 'o', .value = &to.path},
        {"--relative", .flag = &asked.is_relative},
        {"--return-address", .flag = &asked.is_return_address},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    const cli_words *operands = &call->operands;
    if (operands->count < 1 || operands->count > 2)
        return cli_fail_usage(call, "name one file, and at most one address");
    asked.has_address = operands->count == 2;
    if (asked.has_address &&
        !usp_parse_hex(usp_bytes_of_string(operands->items[1]), &asked.address))
        return cli_fail_usage(call, "'%s' is not a hexadecimal address", operands->items[1]);
    usp_cpu cpu = USP_CPU_UNKNOWN;
    if (cli_parse_cpu(call, arch_name, &cpu) != CLI_EXIT_OK)
        return CLI_EXIT_USAGE;

    usp_error err;
    if (cli_destination_open(&to, &err) != USP_OK)
        return cli_fail(&err);
    usp_module *module = NULL;
    usp_status status = usp_module_open(call->context, operands->items[0], cpu, &module, &err);
    if (status == USP_OK)
        status = inspect(to.stream, module, &asked, &err);
    usp_module_release(module);
    return cli_destination_close(&to, status == USP_OK,
                                 status == USP_OK ? CLI_EXIT_OK : cli_fail(&err));
}

const cli_command cli_inspect = {
    .name = "inspect",
    .summary = "show a file's identity, its unwind and debug data, and the rule at an address",
    .help =
        "Usage: unspool inspect [OPTION]... FILE [ADDRESS]\n"
        "\n"
        "Shows a file's identity, the unwind and debug data that it has, and where its debug\n"
        "files were looked for. With an ADDRESS, in hexadecimal and as the file was linked, it\n"
        "also shows the rule that leads from that instruction to its caller.\n"
        "\n"
        "Options:\n"
        "  --arch CPU         pick one image of a fat Mach-O file\n"
        "  --relative         ADDRESS is an offset from the load address\n"
        "  --return-address   ADDRESS is where a call returns to, as in all frames but the first\n"
        "  -o, --output FILE  write there instead of to standard output\n"
        "\n"
        "Examples:\n"
        "  unspool inspect /usr/bin/python3\n"
        "  unspool inspect --symbols pdbs/ --relative app.exe 0x1a2b\n"
        "  unspool inspect 'base.apk!/lib/arm64-v8a/libgame.so'\n",
    .run = run,
};
