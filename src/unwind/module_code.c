#include "unwind/module_code.h"

#include "module/module_symbols.h"
#include "unwind/call_targets.h"
#include "unwind/code_rule.h"

static bool read_binary(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_module_code *code = context;
    usp_bytes bytes = usp_binary_bytes_at(code->binary, address);
    if (bytes.size < size)
        return false;
    memcpy(buffer, bytes.data, size);
    return true;
}

/* GCC moves a function's rare paths to NAME.cold, and jumps there with the frame in place. Clang's
 * NAME.cold.1 is called like any function. */
static bool is_cold_part(const usp_module_code *code, const char *name) {
    return name && !code->binary->format->calls_cold_parts && strstr(name, ".cold");
}

static bool find_function(void *context, uint64_t address, usp_function_bounds *function) {
    const usp_module_code *code = context;
    uint64_t link_base = code->binary->link_base;
    const usp_symbol_table *symbols =
        usp_module_symbols_for(code->query->module, address - link_base);
    usp_function_symbol symbol;
    if (!symbols || !usp_symbol_table_find(symbols, address - link_base, &symbol))
        return false;
    *function = (usp_function_bounds){
        .range = {link_base + symbol.start, link_base + symbol.start + symbol.size},
        .may_hold_others = symbol.size_is_limit,
        .is_fragment = is_cold_part(code, symbol.name)};
    return symbol.rank != USP_RANK_LABEL || !symbol.name || !symbol.size_is_limit;
}

static uint64_t find_called(void *context, uint64_t lowest, uint64_t address) {
    const usp_module_code *code = context;
    return usp_last_call_target(code->query->module, lowest, address);
}

static bool describe_call(void *context, uint64_t return_address, usp_rule *rule) {
    const usp_module_code *code = context;
    usp_rule_query query = *code->query;
    query.is_exact = false;
    query.is_thumb = return_address & query.arch->thumb_bit;
    query.pc = return_address - query.is_thumb - code->binary->link_base;
    usp_table_entry entry;
    const char *source = NULL;
    if (usp_find_table_entry(&query, &entry, &source, NULL) != USP_OK ||
        entry.coverage == USP_COVERS_NOTHING)
        return false;
    *rule = entry.rule;
    return true;
}

void usp_module_code_init(usp_module_code *code, const usp_rule_query *query,
                          const usp_binary *binary, const usp_table_entry *entry) {
    const usp_arch *arch = query->arch;
    uint64_t link_base = binary->link_base;
    code->query = query;
    code->binary = binary;
    code->memory = (usp_memory){.read = read_binary, .context = code};
    const usp_segment *segment =
        usp_binary_segment_at(binary, link_base + usp_query_address(query));
    if (segment) {
        code->memory.window_address = segment->address;
        code->memory.window = segment->bytes.data;
        code->memory.window_size = segment->bytes.size;
    }
    code->request = (usp_analysis_request){
        .arch = arch,
        .convention = usp_arch_convention(arch, binary->format->uses_windows_convention),
        .code = &code->memory,
        .pc = link_base + query->pc + query->is_thumb,
        .is_exact = query->is_exact,
        .allowance = query->analysis_allowance,
        .context = code,
        .find_function = find_function,
        .find_called = arch->call_opcode ? find_called : NULL,
        .describe_call = describe_call,
    };
    usp_request_set_entry(&code->request, entry, link_base);
}
