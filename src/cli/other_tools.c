#include "cli/other_tools.h"

#include "base/text.h"
#include "module/module_symbols.h"

/* Whether `program` is a name of the tool, as "x86_64-linux-gnu-addr2line" and "llvm-symbolizer-19"
 * are. */
static bool is_called(const char *program, const char *tool) {
    const char *found = strstr(program, tool);
    if (!found || (found != program && found[-1] != '-'))
        return false;
    const char *rest = found + strlen(tool);
    return rest[strspn(rest, "-.0123456789")] == '\0';
}

bool cli_run_as_other_tool(int argument_count, char **arguments, int *exit_status) {
    const char *program = usp_base_name(arguments[0]);
    if (is_called(program, "llvm-symbolizer"))
        *exit_status = cli_run_llvm_symbolizer(argument_count, arguments, false);
    else if (is_called(program, "llvm-addr2line"))
        *exit_status = cli_run_llvm_symbolizer(argument_count, arguments, true);
    else if (is_called(program, "addr2line"))
        *exit_status = cli_run_addr2line(argument_count, arguments);
    else if (is_called(program, "minidump-stackwalk"))
        *exit_status = cli_run_minidump_stackwalk(argument_count, arguments);
    else
        return false;
    return true;
}

bool cli_parse_c_number(usp_bytes word, uint64_t *value) {
    if (word.size < 2 || word.data[0] != '0')
        return usp_parse_decimal(word, value);
    if (word.data[1] == 'x' || word.data[1] == 'X')
        return usp_parse_hex(word, value);
    *value = 0;
    for (size_t i = 1; i < word.size; i++) {
        if (word.data[i] < '0' || word.data[i] > '7' || *value > UINT64_MAX / 8)
            return false;
        *value = *value * 8 + (uint64_t)(word.data[i] - '0');
    }
    return true;
}

bool cli_find_named_offset(const cli_target *target, usp_bytes word, uint64_t *found) {
    /* perf follows each address with a comma, which must not cost a search. */
    if (word.size == 0 || word.data[0] == ',' || memchr(word.data, '\0', word.size))
        return false;
    const uint8_t *plus = memchr(word.data, '+', word.size);
    size_t length = plus ? (size_t)(plus - word.data) : word.size;
    uint64_t offset = 0;
    if (plus && !cli_parse_c_number(usp_bytes_clip(word, length + 1, UINT64_MAX), &offset))
        return false;
    const usp_symbol_table *table = usp_module_symbol_table(target->module);
    for (size_t i = 0; table && i < table->symbols.count; i++) {
        const usp_function_symbol *symbol = &table->symbols.items[i];
        if (symbol->name && strncmp(symbol->name, (const char *)word.data, length) == 0 &&
            symbol->name[length] == '\0') {
            *found = symbol->start + offset;
            return true;
        }
    }
    return false;
}
