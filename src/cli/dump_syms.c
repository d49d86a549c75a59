#include "base/text.h"
#include "cli/cli.h"
#include "locate/places.h"
#include "machine/arch.h"
#include "module/context.h"
#include "os/folder.h"
#include "os/output_file.h"
#include "output/sym.h"

typedef struct destination {
    const char *path;
    const char *store;
} destination;

static usp_status write_to_path(const char *path, const usp_sym_subject *subject,
                                usp_sym_counts *counts, usp_error *err) {
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    usp_status status = usp_write_sym(file.stream, subject, counts, err);
    if (status == USP_OK)
        return usp_output_file_commit(&file, err);
    usp_output_file_discard(&file);
    return status;
}

static usp_status write_to(const destination *to, const usp_sym_subject *subject,
                           usp_sym_counts *counts, usp_error *err) {
    if (to->path)
        return write_to_path(to->path, subject, counts, err);
    if (!to->store)
        return usp_write_sym(stdout, subject, counts, err);
    char path[USP_PATH_SIZE];
    if (!usp_format(path, sizeof path, "%s/%s", to->store, subject->store_key))
        return usp_fail(err, USP_E_LIMIT, "the store's path is too long");
    USP_TRY(usp_folder_create_above(path, USP_FOLDER_SHARED, err));
    return write_to_path(path, subject, counts, err);
}

static void warn_of_gaps(const usp_sym_subject *subject, const usp_sym_counts *counts) {
    const char *path = usp_module_path(subject->module);
    cli_warn_of_problems(subject->module);
    if (counts->lines == 0 && !usp_module_file(subject->module, USP_ROLE_DWARF) &&
        !usp_module_file(subject->module, USP_ROLE_PDB))
        cli_warn("%s: no debug file was found, so there are no lines; try --symbols", path);
    if (counts->is_code_too_large)
        cli_warn("%s: claims more code than a file of its size describes, so the stack rules stop "
                 "early",
                 path);
    if (counts->is_analysis_cut_short)
        cli_warn("%s: needs more instruction analysis than code of its size may have, so some of "
                 "it has only the rules of its tables",
                 path);
    if (counts->stack_records == 0)
        cli_warn("%s: there are no stack rules%s", path,
                 subject->has_code ? "" : ", since they are in the binary; name that instead");
}

static usp_status write_subject(const usp_sym_subject *subject, const destination *to,
                                usp_error *err) {
    usp_sym_counts counts = {0};
    USP_TRY(write_to(to, subject, &counts, err));
    warn_of_gaps(subject, &counts);
    return USP_OK;
}

/* A store has room for every image of a universal file. */
static usp_status dump_other_images(const usp_sym_subject *first, const destination *to,
                                    usp_error *err) {
    const char *path = usp_module_path(first->module);
    usp_status status = USP_OK;
    for (size_t i = 0; i < USP_NATIVE_CPU_COUNT && status == USP_OK; i++) {
        usp_cpu cpu = usp_native_cpus[i];
        usp_module *module = NULL;
        usp_sym_subject other;
        bool is_other = cpu != first->file->cpu &&
                        usp_module_open(usp_module_context(first->module), path, cpu, &module,
                                        NULL) == USP_OK &&
                        usp_sym_subject_init(&other, module, NULL) == USP_OK &&
                        other.file->cpu == cpu;
        if (is_other && to->store)
            status = write_subject(&other, to, err);
        else if (is_other)
            cli_warn("%s: its %s image was left out; use --arch or --store", path,
                     usp_arch_of(cpu)->name);
        usp_module_release(module);
    }
    return status;
}

static usp_status dump(usp_context *context, const char *path, usp_cpu cpu, const destination *to,
                       usp_error *err) {
    usp_module *module = NULL;
    USP_TRY(usp_module_open(context, path, cpu, &module, err));
    usp_sym_subject subject;
    usp_status status = usp_sym_subject_init(&subject, module, err);
    if (status == USP_OK)
        status = write_subject(&subject, to, err);
    if (status == USP_OK && cpu == USP_CPU_UNKNOWN && subject.file->format == &usp_format_macho)
        status = dump_other_images(&subject, to, err);
    usp_module_release(module);
    return status;
}

static int run(cli_call *call) {
    destination to = {0};
    const char *cpu_name = NULL;
    const cli_option options[] = {
        {"--output", 'o', .value = &to.path},
        {"--store", .value = &to.store},
        {"--arch", .value = &cpu_name},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count != 1)
        return cli_fail_usage(call, "name one binary or debug file");
    if (to.path && to.store)
        return cli_fail_usage(call, "give either -o or --store");
    usp_cpu cpu = USP_CPU_UNKNOWN;
    if (cli_parse_cpu(call, cpu_name, &cpu) != CLI_EXIT_OK)
        return CLI_EXIT_USAGE;

    /* An earlier output must not become an input. */
    usp_places_ignore_role(call->context->locator.state, USP_ROLE_BREAKPAD);
    usp_error err;
    usp_status status = dump(call->context, call->operands.items[0], cpu, &to, &err);
    return status == USP_OK ? CLI_EXIT_OK : cli_fail(&err);
}

const cli_command cli_dump_syms = {
    .name = "dump-syms",
    .summary = "write a Breakpad symbol file",
    .help = "Usage: unspool dump-syms [OPTION]... FILE\n\n"
            "Writes the functions, lines, inlined calls and stack rules of an ELF, PE, Mach-O,\n"
            "dSYM or PDB file as a Breakpad symbol file. Name the binary if you have it: its\n"
            "debug file is looked for, and the stack rules come from its code.\n\n"
            "  -o, --output FILE  write there instead of to standard output\n"
            "  --store DIR        write to DIR/NAME/ID/NAME.sym, as a symbol store has it\n"
            "  --arch CPU         the image to take from a file that holds several; by default\n"
            "                     the first, and with --store all\n\n"
            "Examples:\n"
            "  unspool dump-syms server > server.sym\n"
            "  unspool dump-syms --symbols pdbs/ --store symbols/ app.exe\n",
    .run = run,
};
