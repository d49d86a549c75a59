/* compare_analysis [--no-symbols] FILE: compares what the analyser finds, with no help from tables,
 * with the rules of the file's tables.
 *
 * Each line of input is an address in hex, with its Thumb bit, and `exact` or `return`. Each line
 * of output is the address, a verdict, the analyser's trust, and the two frame addresses. */
#include "unwind/find_rule.h"
#include "unwind/module_code.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_same(usp_location a, usp_location b) {
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static const char *compare(const usp_analysis_request *request, const usp_rule *table,
                           const usp_rule *analysed) {
    if (table->cfa.kind != analysed->cfa.kind || table->cfa.base != analysed->cfa.base)
        return "other-base";
    if (table->cfa.offset != analysed->cfa.offset)
        return "wrong-frame";
    /* A register that has been saved but not changed is in both places. */
    uint64_t both = table->described & analysed->described &
                    (request->convention->preserved | usp_bit(request->arch->pc));
    for (; both; both &= both - 1) {
        usp_location a = table->registers[usp_lowest_bit(both)];
        usp_location b = analysed->registers[usp_lowest_bit(both)];
        if (a.base == USP_BASE_CFA && b.base == USP_BASE_CFA && !is_same(a, b))
            return "wrong-slot";
    }
    return "same";
}

static void check(const usp_rule_query *query, const usp_binary *binary, bool has_symbols) {
    usp_table_entry entry;
    const char *source = NULL;
    if (usp_find_table_entry(query, &entry, &source, NULL) != USP_OK ||
        entry.coverage == USP_COVERS_NOTHING || entry.rule.flags ||
        usp_rule_is_root(&entry.rule, query->arch) ||
        (query->is_exact && entry.coverage == USP_COVERS_BODY))
        return;
    usp_module_code code;
    usp_module_code_init(&code, query, binary, NULL);
    code.request.describe_call = NULL;
    if (!has_symbols)
        code.request.find_function = NULL;
    usp_rule rule = {0};
    usp_trust trust = usp_analyse(&code.request, &rule);
    printf("%" PRIx64 " %s %d r%d%+d r%d%+d\n", code.request.pc,
           trust == USP_TRUST_NONE ? "none" : compare(&code.request, &entry.rule, &rule), trust,
           entry.rule.cfa.base, entry.rule.cfa.offset, rule.cfa.base, rule.cfa.offset);
}

int main(int count, char **arguments) {
    usp_context *context = NULL;
    usp_module *module = NULL;
    if (count < 2 || usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_module_open(context, arguments[count - 1], USP_CPU_UNKNOWN, &module, NULL) != USP_OK)
        return 1;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    const usp_arch *arch = binary ? usp_arch_of(binary->cpu) : NULL;
    char line[64];
    while (arch && fgets(line, sizeof line, stdin)) {
        uint64_t address = strtoull(line, NULL, 16);
        bool is_thumb = address & arch->thumb_bit;
        usp_rule_query query = {
            module,   arch, address - is_thumb - binary->link_base, strstr(line, "exact") != NULL,
            is_thumb, NULL};
        check(&query, binary, count == 2);
    }
    usp_module_release(module);
    usp_context_destroy(context);
    return arch ? 0 : 1;
}
