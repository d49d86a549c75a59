/* llvm-symbolizer's protocol: a request is [CODE|DATA|FRAME] [MODULE] ADDRESS. */
#include "base/text.h"
#include "cli/llvm_options.h"
#include "cli/other_tools.h"
#include "machine/arch.h"
#include "output/text.h"
#include "symbol/demangle.h"
#include "symbol/elf_symbols.h"

#include <inttypes.h>

typedef enum request_kind {
    CODE,
    DATA,
    FRAME,
} request_kind;

typedef struct known_module {
    struct known_module *next;
    cli_target target; /* has no module if it cannot be opened */
    usp_error problem;
    bool is_build_id;
    char name[];
} known_module;

typedef struct job {
    cli_llvm_options options;
    bool is_addr2line;
    usp_context *context;
    known_module *modules;
    const known_module *only_module;
    size_t listed_count;
} job;

static usp_status open_by_build_id(job *j, known_module *known, usp_error *err) {
    usp_module_spec spec = {.path = known->name};
    if (!usp_identity_parse_code_id(&spec.identity, USP_OS_LINUX, usp_bytes_of_string(known->name)))
        return usp_fail(err, USP_E_ARG, "a build ID must be pairs of hexadecimal digits");
    usp_module *module = NULL;
    USP_TRY(usp_module_declare(j->context, &spec, &module, err));
    return cli_target_init(&known->target, &j->options.answers, module, err);
}

/* "FILE:CPU" picks an image of a fat file. */
static usp_status open_by_path(job *j, known_module *known, usp_error *err) {
    char path[USP_PATH_SIZE];
    if (!usp_format(path, sizeof path, "%s", known->name))
        return usp_fail(err, USP_E_LIMIT, "a path is too long");
    char *colon = strrchr(path, ':');
    usp_cpu cpu = colon ? usp_cpu_from_name(colon + 1) : USP_CPU_UNKNOWN;
    if (cpu != USP_CPU_UNKNOWN)
        *colon = '\0';
    USP_TRY(cli_target_open(&known->target, &j->options.answers, j->context, path,
                            cpu != USP_CPU_UNKNOWN ? cpu : j->options.cpu, err));
    const usp_binary *code = usp_module_file(known->target.module, USP_ROLE_CODE);
    if (j->options.is_relative && code && code->format == &usp_format_pe)
        known->target.link_base = 0;
    return USP_OK;
}

/* NULL when memory runs out. */
static const known_module *find_module(job *j, usp_bytes name, bool is_build_id) {
    for (const known_module *known = j->modules; known; known = known->next)
        if (known->is_build_id == is_build_id && usp_text_is(name, known->name))
            return known;
    known_module *known = usp_alloc(NULL, 1, sizeof *known + name.size + 1);
    if (!known)
        return NULL;
    memcpy(known->name, name.data, name.size);
    known->is_build_id = is_build_id;
    known->next = j->modules;
    j->modules = known;
    if ((is_build_id ? open_by_build_id : open_by_path)(j, known, &known->problem) != USP_OK)
        cli_fail(&known->problem);
    return known;
}

/* Takes the module's name off the line. NULL if the line names no module. */
static const known_module *take_module(job *j, usp_bytes *line) {
    while (usp_take_prefix(line, " "))
        continue;
    bool is_build_id = usp_take_prefix(line, "BUILDID:");
    usp_take_prefix(line, "FILE:");
    usp_bytes name = {0};
    if (line->size && (line->data[0] == '"' || line->data[0] == '\'')) {
        const uint8_t *end = memchr(line->data + 1, line->data[0], line->size - 1);
        if (end) {
            name = (usp_bytes){line->data + 1, (size_t)(end - line->data) - 1};
            *line = usp_bytes_clip(*line, name.size + 2, UINT64_MAX);
        }
    } else {
        name = usp_take_word(line);
    }
    return name.size && line->size ? find_module(j, name, is_build_id) : NULL;
}

static void write_json_start(const known_module *known, uint64_t address) {
    printf("{\"Address\":\"0x%" PRIx64 "\",\"ModuleName\":", address);
    usp_write_json_string(stdout, known ? known->name : "", false);
}

static void write_json_error(const known_module *known, uint64_t address) {
    char message[2 * sizeof known->problem.subject];
    write_json_start(known, address);
    fputs(",\"Error\":{\"Message\":", stdout);
    usp_write_json_string(stdout,
                          known && !known->target.module
                              ? usp_error_format(&known->problem, message, sizeof message)
                              : "the request is not understood",
                          false);
    fputs("}}", stdout);
}

static void write_data(const cli_answers *answers, const known_module *known, uint64_t address) {
    usp_variable found = {0};
    usp_arena text = {0};
    uint64_t base = known ? cli_answers_base(answers, &known->target) : 0;
    if (known && known->target.module &&
        usp_find_variable(known->target.module, address - base, &found)) {
        found.start += base;
        found.name = answers->keeps_mangling ? found.name : usp_demangle(found.name, true, &text);
    }
    if (answers->style.layout == USP_LAYOUT_LLVM_JSON) {
        write_json_start(known, address);
        fputs(",\"Data\":{\"Name\":", stdout);
        usp_write_json_string(stdout, found.name ? found.name : "", false);
        printf(",\"Size\":\"0x%" PRIx64 "\",\"Start\":\"0x%" PRIx64 "\"}}", found.size,
               found.start);
    } else {
        usp_write_plain(stdout, found.name ? found.name : "??", "");
        printf("\n%" PRIu64 " %" PRIu64 "\n??:?\n", found.start, found.size);
    }
    usp_arena_deinit(&text);
}

/* Local variables are not read, so the answer to FRAME lists none. */
static void write_data_or_frame(const cli_answers *answers, request_kind kind,
                                const known_module *known, uint64_t address) {
    bool is_json = answers->style.layout == USP_LAYOUT_LLVM_JSON;
    if (!is_json && answers->style.shows_address)
        printf("0x%" PRIx64 "%s", address, answers->style.is_pretty ? ": " : "\n");
    if (kind == DATA) {
        write_data(answers, known, address);
    } else if (is_json) {
        write_json_start(known, address);
        fputs(",\"Frame\":[]}", stdout);
    } else {
        fputs("??\n", stdout);
    }
    if (answers->style.layout == USP_LAYOUT_LLVM)
        putchar('\n');
}

static void take_request(void *context, usp_bytes line) {
    job *j = context;
    cli_answers *answers = &j->options.answers;
    usp_take_prefix(&line, "CODE ");
    request_kind kind = usp_take_prefix(&line, "DATA ") ? DATA : CODE;
    kind = usp_take_prefix(&line, "FRAME ") ? FRAME : kind;
    const known_module *known = j->only_module ? j->only_module : take_module(j, &line);
    const cli_target *target = known && known->target.module ? &known->target : NULL;
    usp_bytes word = usp_take_word(&line);
    uint64_t address = 0;
    uint64_t offset = 0;
    bool is_number = (j->is_addr2line ? cli_parse_address : cli_parse_c_number)(word, &address);
    bool is_name = !is_number && target && cli_find_named_offset(target, word, &offset);
    bool has_address = is_number || is_name;
    if (is_name)
        address = cli_answers_base(answers, target) + offset;
    if (target && has_address && kind == CODE) {
        if (is_name)
            cli_answers_add_offset(answers, target, offset);
        else
            cli_answers_add(answers, target, address);
        return;
    }
    cli_answers_flush(answers);
    usp_symbol_style style = answers->style;
    style.shows_address &= has_address;
    if (style.layout == USP_LAYOUT_LLVM_JSON && !(target && has_address))
        write_json_error(known, has_address ? address : 0);
    else if (kind != CODE && has_address)
        write_data_or_frame(answers, kind, known, address);
    else
        usp_write_symbols(stdout, &style, &(usp_named_address){.address = address});
    if (style.layout == USP_LAYOUT_LLVM_JSON && !style.is_in_list)
        putchar('\n');
}

/* In JSON, the requests of the command line are answered as one list. */
static void take_listed_request(void *context, usp_bytes line) {
    job *j = context;
    putchar(j->listed_count++ == 0 ? '[' : ',');
    take_request(j, line);
    cli_answers_flush(&j->options.answers);
    if (j->listed_count == j->options.operands.count)
        puts("]");
}

static int serve(job *j) {
    cli_llvm_options *options = &j->options;
    usp_error err;
    if (cli_create_context(NULL, &options->places, CLI_MODULE_BUDGET, &j->context, &err) != USP_OK)
        return cli_fail(&err);
    const char *name = options->build_id ? options->build_id : options->path;
    if (name) {
        j->only_module = find_module(j, usp_bytes_of_string(name), options->build_id != NULL);
        if (!j->only_module || !j->only_module->target.module)
            return CLI_EXIT_FAILURE;
    }
    usp_symbol_style *style = &options->answers.style;
    style->is_in_list = style->layout == USP_LAYOUT_LLVM_JSON && options->operands.count > 0;
    return cli_answers_run(&options->answers, stdout, &options->operands,
                           style->is_in_list ? take_listed_request : take_request, j);
}

int cli_run_llvm_symbolizer(int argument_count, char **arguments, bool is_addr2line) {
    job j = {.is_addr2line = is_addr2line};
    int status = cli_llvm_options_parse(&j.options, argument_count, arguments, is_addr2line)
                     ? serve(&j)
                     : j.options.answers.exit_status;
    while (j.modules) {
        known_module *next = j.modules->next;
        cli_target_close_at_exit(&j.modules->target);
        usp_free(NULL, j.modules);
        j.modules = next;
    }
    usp_vector_deinit(NULL, &j.options.places);
    usp_context_destroy(j.context);
    return status;
}
