#include "binary_driver.h"

#include "base/map.h"
#include "module/context.h"
#include "module/module_symbols.h"
#include "os/workers.h"
#include "output/inspection.h"
#include "output/sym.h"
#include "symbol/elf_symbols.h"
#include "symbol/source.h"
#include "unwind/find_rule.h"

#include "support/sweeps.h"

enum {
    MAX_SWEEP_STEPS = 256,
    STEPS_BETWEEN_PROBES = 8,
    PROBES_PER_GLANCE = 8,
    SWEPT_RULES = 64,
    SMALL_PART_SIZE = 64,
    /* Analysing instructions would take most of the time, so only some small inputs get that. */
    MAX_ANALYSED_SIZE = 512,
    INPUTS_PER_ANALYSED_ONE = 64,
};

static const char separator[] = "\n--companion--\n";

/* Inserting or erasing bytes spoils every offset in a binary, and much of one is padding. So most
 * changes stay within a small window, which starts at a byte that is not zero. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    enum { CHANGES_PER_FREE_ONE = 8, MAX_TRIES = 8, WINDOW_SIZE = 32 };
    if (size < WINDOW_SIZE || seed % CHANGES_PER_FREE_ONE == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    uint64_t chance = seed;
    uint8_t *window = NULL;
    for (int i = 0; i < MAX_TRIES && (!window || window[0] == 0); i++) {
        chance = usp_hash_u64(chance + 1);
        window = data + chance % (size - WINDOW_SIZE + 1);
    }
    LLVMFuzzerMutate(window, WINDOW_SIZE, WINDOW_SIZE);
    return size;
}

static void find_companion(void *path, const usp_searcher *searcher) {
    if (path)
        usp_searcher_offer(searcher, path, USP_EVIDENCE_NAME);
}

static void propose_companion(void *path, const usp_file_request *request, usp_offer_fn *offer,
                              void *offer_state) {
    (void)request;
    if (path)
        offer(offer_state, path);
}

void fuzz_binary_open(fuzz_binary *binary, const uint8_t *data, size_t size) {
    const char *companion = NULL;
    const uint8_t *end = size ? memmem(data, size, separator, strlen(separator)) : NULL;
    if (end) {
        const uint8_t *start = end + strlen(separator);
        companion = fuzz_file(start, (size_t)(data + size - start));
        size = (size_t)(end - data);
    }
    binary->context = fuzz_context_create();
    binary->usual_locator = binary->context->locator;
    binary->context->locator = (usp_locator){find_companion, propose_companion, (void *)companion};
    usp_error err;
    if (usp_module_open_memory(binary->context, "/nonexistent/input", data, size, &binary->module,
                               &err) != USP_OK)
        FUZZ_REQUIRE(err.status != USP_E_MEMORY && strstr(err.subject, "input"));
}

void fuzz_binary_close(fuzz_binary *binary) {
    usp_module_release(binary->module);
    binary->context->locator = binary->usual_locator;
    usp_context_destroy(binary->context);
}

static void symbolize(usp_module *module, uint64_t offset, uint32_t flags) {
    usp_symbolizer_options options = {.size = sizeof options, .flags = flags};
    usp_symbolizer *symbolizer = NULL;
    size_t count = 0;
    FUZZ_REQUIRE(usp_symbolizer_create(usp_module_context(module), &options, &symbolizer, NULL) ==
                 USP_OK);
    FUZZ_REQUIRE(usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL) == USP_OK);
    for (size_t i = 0; i < count; i++) {
        const usp_symbol *symbol = usp_symbolizer_result(symbolizer, i);
        fuzz_use_text(symbol->function);
        fuzz_use_text(symbol->file);
        fuzz_use_text(symbol->compile_unit);
    }
    usp_symbolizer_destroy(symbolizer);
}

/* A glance sees less of any damage to the DWARF, so only its symbols must be the same. */
static void glance(usp_module *module, uint64_t offset) {
    usp_symbol_query query = usp_symbol_query_with_flags(0, NULL);
    query.module = module;
    query.offset = offset;
    query.is_glance = true;
    FUZZ_REQUIRE(usp_symbol_query_run(&query));
    for (size_t i = 0; i < query.symbols.count; i++)
        fuzz_use_text(query.symbols.items[i].function);
    usp_function_symbol plain = {0};
    usp_function_symbol quick = {0};
    FUZZ_REQUIRE(usp_symbol_table_find(usp_module_symbol_table(module), offset, &plain) ==
                 usp_symbol_table_find(usp_symbol_query_table(&query), offset, &quick));
    FUZZ_REQUIRE(plain.start == quick.start && plain.size == quick.size &&
                 strcmp(plain.name ? plain.name : "", quick.name ? quick.name : "") == 0);
    usp_symbol_query_deinit(&query);
}

/* Successive probes ask in different ways. */
static void probe(usp_module *module, uint64_t offset, uint32_t number, bool analyses) {
    symbolize(module, offset, 0);
    symbolize(module, offset, number & (USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES));
    if (number % PROBES_PER_GLANCE == 1)
        glance(module, offset);
    usp_variable variable;
    if (usp_find_variable(module, offset, &variable))
        fuzz_use_text(variable.name);
    const usp_arch *arch = usp_arch_of(usp_module_given_file(module)->cpu);
    if (!arch)
        return;
    usp_rule_query query = {module, arch, offset & ~(uint64_t)arch->thumb_bit,
                            .is_exact = number & 1, .is_thumb = arch->thumb_bit && number & 2};
    usp_table_entry entry;
    const char *source = NULL;
    usp_find_table_entry(&query, &entry, &source, NULL);
    if (number % PROBES_PER_GLANCE == 0 && offset < UINT64_MAX - SWEPT_RULES)
        FUZZ_REQUIRE(compare_rule_sweep(module, arch, offset, offset + SWEPT_RULES) ==
                     USP_NO_OFFSET);
    if (analyses)
        FUZZ_REQUIRE(usp_write_rule_report(fuzz_sink(), &query, 0, NULL) == USP_OK);
}

/* Goes from each change of the answer to the next, and so finds the code of any format. */
static void sweep(usp_module *module, bool analyses) {
    usp_symbol_query query = usp_symbol_query_with_flags(0, NULL);
    query.module = module;
    query.wants_extent = true;
    for (uint32_t step = 0; step < MAX_SWEEP_STEPS && query.offset != UINT64_MAX; step++) {
        FUZZ_REQUIRE(usp_symbol_query_run(&query));
        FUZZ_REQUIRE(query.valid_until > query.offset);
        if (step % STEPS_BETWEEN_PROBES == 1)
            probe(module, query.offset, step / STEPS_BETWEEN_PROBES, analyses);
        query.offset = query.valid_until;
    }
    usp_symbol_query_deinit(&query);
    FUZZ_REQUIRE(compare_trail(module, 0, UINT64_MAX, MAX_SWEEP_STEPS, true) == USP_NO_OFFSET);
    FUZZ_REQUIRE(compare_line_machines(usp_module_file(module, USP_ROLE_DWARF)) == USP_NO_OFFSET);
}

static uint64_t size_of_code(const usp_binary *file) {
    uint64_t size = 0;
    for (size_t i = 0; i < file->segments.count; i++)
        if (file->segments.items[i].is_executable)
            size += usp_min(file->segments.items[i].size, UINT32_MAX);
    return size;
}

static void write_sym(usp_module *module, bool analyses) {
    usp_sym_subject subject;
    usp_sym_counts counts = {0};
    if (usp_sym_subject_init(&subject, module, NULL) != USP_OK)
        return;
    if (size_of_code(subject.file) <= MAX_ANALYSED_SIZE)
        subject.part_size = SMALL_PART_SIZE;
    usp_choose_worker_count(1); /* threads would blur the coverage */
    if (analyses && size_of_code(subject.file) <= MAX_ANALYSED_SIZE)
        FUZZ_REQUIRE(usp_write_sym(fuzz_sink(), &subject, &counts, NULL) == USP_OK);
    else
        FUZZ_REQUIRE(usp_write_sym_names(fuzz_sink(), &subject, &counts));
}

void fuzz_use_module(usp_module *module) {
    usp_bytes bytes = usp_module_given_file(module)->bytes;
    bool analyses = usp_hash_bytes(bytes.data, bytes.size) % INPUTS_PER_ANALYSED_ONE == 0;
    usp_write_module_report(fuzz_sink(), module);
    sweep(module, analyses);
    write_sym(module, analyses);
}

void fuzz_binary_of_format(const usp_binary_format *format, const uint8_t *data, size_t size) {
    if (!format->recognise((usp_bytes){data, size}))
        return;
    fuzz_binary binary;
    fuzz_binary_open(&binary, data, size);
    if (binary.module)
        fuzz_use_module(binary.module);
    fuzz_binary_close(&binary);
}
