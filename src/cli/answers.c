#include "cli/answers.h"

#include "base/text.h"
#include "module/binary_elf.h"
#include "module/binary_wasm.h"
#include "module/context.h"
#include "os/workers.h"
#include "output/parts.h"

enum {
    READ_SIZE = 256 << 10,
    MAX_LINE_SIZE = 64 << 10, /* a longer line may be broken between words */
    MANY_WAITING = 512,
    MAX_WAITING = 1 << 17,
    ANSWERS_PER_PART = 256,
    OUTPUT_BUFFER_SIZE = 16 << 10, /* small, so that most of a part bypasses it */
};

usp_status cli_target_init(cli_target *target, const cli_answers *answers, usp_module *module,
                           usp_error *err) {
    const usp_binary *file = usp_module_file_with_layout(module);
    uint32_t flags = USP_SYMBOLIZER_PARALLEL |
                     (answers->wants_source_names ? 0 : USP_SYMBOLIZER_LINKER_NAMES) |
                     (answers->keeps_mangling ? USP_SYMBOLIZER_NO_DEMANGLING : 0) |
                     (answers->omits_parameters ? USP_SYMBOLIZER_NO_PARAMETERS : 0);
    *target = (cli_target){
        .module = module,
        .batch = usp_symbol_batch_create(module, flags, false),
        .link_base = usp_module_link_base(module),
        .relative_base = usp_binary_wasm(file) ? usp_binary_wasm(file)->code_offset : 0,
        .word_size = file ? file->word_size : 0,
        .file = file,
    };
    if (target->batch)
        return USP_OK;
    cli_target_close(target);
    return usp_fail_memory(err);
}

usp_status cli_target_open(cli_target *target, const cli_answers *answers, usp_context *context,
                           const char *path, usp_cpu cpu, usp_error *err) {
    usp_module *module = NULL;
    USP_TRY(usp_module_open(context, path, cpu, &module, err));
    return cli_target_init(target, answers, module, err);
}

void cli_target_close(cli_target *target) {
    usp_symbol_batch_destroy(target->batch);
    usp_module_release(target->module);
    *target = (cli_target){0};
}

void cli_target_close_at_exit(cli_target *target) {
    static volatile cli_target left_open; /* keeps the target reachable for leak checkers */
    if (!target->module || left_open.module ||
        usp_module_context(target->module)->disk_cache.has_had_writers)
        cli_target_close(target);
    else
        left_open = *target;
}

usp_status cli_target_choose_section(cli_target *target, const char *name, usp_error *err) {
    USP_TRY(usp_module_find_section(target->module, name, &target->section_offset,
                                    &target->section_size, err));
    target->has_section = true;
    return USP_OK;
}

bool cli_parse_address(usp_bytes word, uint64_t *address) {
    size_t sign_size = usp_bytes_start_with(word, "+", 1) ? 1 : 0;
    return usp_parse_hex(usp_bytes_clip(word, sign_size, UINT64_MAX), address);
}

uint64_t cli_answers_base(const cli_answers *answers, const cli_target *target) {
    if (target->has_section)
        return answers->adjustment - target->section_offset;
    return (answers->is_relative ? target->relative_base : target->link_base) + answers->adjustment;
}

static void add_request(cli_answers *answers, const cli_target *target, uint64_t address,
                        uint64_t offset) {
    uint64_t base = address - offset;
    if (target != answers->target || base != answers->base || answers->offsets.count == MAX_WAITING)
        cli_answers_flush(answers);
    answers->target = target;
    answers->base = base;
    if (!usp_vector_push(NULL, &answers->offsets, offset))
        answers->exit_status = cli_fail_memory();
    if (answers->offsets.count == MANY_WAITING)
        usp_symbol_batch_expect_many(target->batch, offset);
}

/* Each section of an object file counts from 0. As in GNU's and LLVM's tools, an address is in the
 * first section of code that is large enough. */
static uint64_t offset_in_object(const usp_elf *object, uint64_t address) {
    for (size_t i = 0; i < object->sections.count; i++) {
        usp_elf_section section = usp_elf_section_at(object, i);
        if ((section.flags & USP_SHF_EXECINSTR) && address < section.size)
            return section.address + address;
    }
    return USP_NO_OFFSET;
}

void cli_answers_add(cli_answers *answers, const cli_target *target, uint64_t address) {
    const usp_elf *elf = target->file ? usp_binary_elf(target->file) : NULL;
    uint64_t offset = address - cli_answers_base(answers, target);
    if (target->has_section && offset - target->section_offset >= target->section_size)
        offset = USP_NO_OFFSET;
    else if (!target->has_section && elf && elf->type == USP_ET_REL)
        offset = offset_in_object(elf, offset);
    add_request(answers, target, address, offset);
}

void cli_answers_add_offset(cli_answers *answers, const cli_target *target, uint64_t offset) {
    add_request(answers, target, cli_answers_base(answers, target) + offset, offset);
}

static void put_answer(usp_printer *out, const cli_answers *answers, usp_named_address named) {
    usp_symbol only;
    if (answers->inlines != CLI_INLINES_ALL && named.count > 1) {
        only = named.symbols[0];
        if (answers->inlines == CLI_INLINES_AS_OUTERMOST) {
            only.function = named.symbols[named.count - 1].function;
            only.function_offset = named.symbols[named.count - 1].function_offset;
        }
        named.symbols = &only;
        named.count = 1;
    }
    usp_put_symbols(out, &answers->style, &named);
}

typedef struct waiting_answers {
    const cli_answers *answers;
    bool has_results;
} waiting_answers;

static bool print_part(void *context, size_t worker, size_t part, usp_printer *out) {
    (void)worker;
    const waiting_answers *waiting = context;
    const cli_answers *answers = waiting->answers;
    const cli_target *target = answers->target;
    usp_named_address named = {.module_name = usp_module_path(target->module),
                               .base = answers->base,
                               .word_size = target->word_size};
    size_t end = (size_t)usp_min((part + 1) * ANSWERS_PER_PART, answers->offsets.count);
    for (size_t i = part * ANSWERS_PER_PART; i < end; i++) {
        named.address = named.base + answers->offsets.items[i];
        if (waiting->has_results) {
            usp_symbol_batch_prefetch(target->batch, i);
            named.symbols = usp_symbol_batch_result(target->batch, i, &named.count);
        }
        put_answer(out, answers, named);
    }
    return true;
}

void cli_answers_flush(cli_answers *answers) {
    size_t count = answers->offsets.count;
    if (count == 0)
        return;
    waiting_answers waiting = {
        answers, usp_symbol_batch_run(answers->target->batch, answers->offsets.items, count)};
    usp_parts parts = {(count + ANSWERS_PER_PART - 1) / ANSWERS_PER_PART, usp_worker_count(),
                       &waiting, print_part, NULL};
    if (!usp_write_parts(answers->out, &parts, NULL) || !waiting.has_results)
        answers->exit_status = cli_fail_memory();
    answers->offsets.count = 0;
}

static void end_lines_at_lone_returns(uint8_t *text, size_t size) {
    for (uint8_t *at = text; (at = memchr(at, '\r', size - (size_t)(at - text))); at++)
        if (at + 1 < text + size && at[1] != '\n' && at[1] != '\r')
            *at = '\n';
}

/* How much of `text` can be handled now. Less than MAX_LINE_SIZE is left over, so a longer line is
 * broken, between words if possible. */
static size_t size_of_whole_lines(const uint8_t *text, size_t size) {
    size_t after_blank = 0;
    size_t end = size;
    for (; size - end < MAX_LINE_SIZE; end--) {
        if (end == 0 || text[end - 1] == '\n')
            return end;
        if (!after_blank && (text[end - 1] == ' ' || text[end - 1] == '\t'))
            after_blank = end;
    }
    return after_blank ? after_blank : size;
}

/* Returns the size of the unfinished line, which it moves to the start of the buffer. */
static size_t take_lines(uint8_t *buffer, size_t size, bool is_last,
                         void (*take)(void *context, usp_bytes line), void *context) {
    end_lines_at_lone_returns(buffer, size);
    size_t finished = is_last ? size : size_of_whole_lines(buffer, size);
    usp_bytes lines = {buffer, finished};
    for (usp_bytes line; usp_take_line(&lines, &line);) {
        line = usp_without_byte_order_mark(line);
        take(context, line);
    }
    memmove(buffer, buffer + finished, size - finished);
    return size - finished;
}

static usp_status read_input(cli_answers *answers, void (*take)(void *context, usp_bytes line),
                             void *context, usp_error *err) {
    static uint8_t buffer[MAX_LINE_SIZE + READ_SIZE];
    usp_file input;
    usp_file_stamp stamp;
    USP_TRY(usp_file_open_standard_input(&input, err));
    bool may_block = usp_file_describe(input, &stamp) != USP_FILE_REGULAR;
    usp_status status = USP_OK;
    size_t kept = 0;
    for (size_t count = 1; count > 0 && !ferror(answers->out);) {
        status = usp_file_read(input, buffer + kept, READ_SIZE, &count, err);
        kept = take_lines(buffer, kept + count, count == 0, take, context);
        if (may_block) {
            cli_answers_flush(answers);
            fflush(answers->out);
        }
    }
    usp_file_close(input);
    return status;
}

int cli_answers_run(cli_answers *answers, FILE *out, const cli_words *operands,
                    void (*take)(void *context, usp_bytes line), void *context) {
    static char output_buffer[OUTPUT_BUFFER_SIZE];
    answers->out = out;
    setvbuf(out, output_buffer, _IOFBF, sizeof output_buffer);
    for (size_t i = 0; i < operands->count; i++)
        take(context, usp_bytes_of_string(operands->items[i]));
    usp_error err;
    if (operands->count == 0 && read_input(answers, take, context, &err) != USP_OK) {
        usp_error_add_subject(&err, "standard input");
        answers->exit_status = cli_fail(&err);
    }
    cli_answers_flush(answers);
    usp_vector_deinit(NULL, &answers->offsets);
    return answers->exit_status;
}
