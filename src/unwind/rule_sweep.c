#include "unwind/rule_sweep.h"

#include "runtime/table.h"
#include "unwind/code_rule.h"
#include "unwind/find_rule.h"

static bool has_only_cfi(usp_module *module, const usp_arch *arch) {
    const usp_binary *file = usp_module_file_with_layout(module);
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    if (!runtimes || !file || file->format != &usp_format_elf || file->cpu != arch->cpu ||
        arch->cpu == USP_CPU_ARM)
        return false;
    for (size_t i = 0; i < runtimes->count; i++)
        if (runtimes->items[i].kind->rule_sources || runtimes->items[i].kind->amend_rule)
            return false;
    return !usp_module_file(module, USP_ROLE_BREAKPAD) &&
           !(arch->cpu == USP_CPU_X86 && usp_module_file(module, USP_ROLE_PDB));
}

void usp_rule_sweep_init(usp_rule_sweep *sweep, usp_module *module, const usp_arch *arch,
                         usp_allowance *analysis_allowance) {
    *sweep = (usp_rule_sweep){
        .query = {.module = module, .arch = arch, .analysis_allowance = analysis_allowance},
        .remembers = has_only_cfi(module, arch),
        .of_entry = {.method = USP_METHOD_TABLE, .failure = USP_END_NO_RULE},
    };
}

static usp_rule_query query_at(const usp_rule_sweep *sweep, uint64_t pc, bool is_exact) {
    usp_rule_query query = sweep->query;
    query.pc = pc;
    query.is_exact = is_exact;
    return query;
}

static uint64_t next_fde(usp_rule_sweep *sweep, uint64_t offset) {
    if (offset < sweep->fde_asked_at || offset >= sweep->next_fde) {
        sweep->fde_asked_at = offset;
        sweep->next_fde = usp_dwarf_cfi_next_start(sweep->query.module, offset);
    }
    return sweep->next_fde;
}

static void ask_tables(usp_rule_sweep *sweep, uint64_t offset) {
    usp_rule_query query = query_at(sweep, offset, true);
    usp_status status = usp_find_table_entry(&query, &sweep->entry, &sweep->of_entry.source, NULL);
    sweep->has_entry = status == USP_OK;
    sweep->start = offset;
    sweep->end = offset + 1;
    sweep->is_conclusive[false] = sweep->is_conclusive[true] = false;
    if (!sweep->remembers)
        return;
    if (status == USP_E_MISSING)
        sweep->end = usp_max(next_fde(sweep, offset), sweep->end);
    if (!sweep->has_entry)
        return;
    sweep->end = usp_max(usp_min(sweep->entry.row_end, next_fde(sweep, offset)), sweep->end);
    sweep->is_conclusive[true] = !usp_needs_code(&query, &sweep->entry);
    query.is_exact = false;
    sweep->is_conclusive[false] = !usp_needs_code(&query, &sweep->entry);
    sweep->of_entry.rule = sweep->entry.rule;
    sweep->entry_number++;
}

const usp_table_entry *usp_rule_sweep_entry(usp_rule_sweep *sweep, uint64_t offset) {
    if (offset < sweep->start || offset >= sweep->end)
        ask_tables(sweep, offset);
    return sweep->has_entry ? &sweep->entry : NULL;
}

const usp_found_rule *usp_rule_sweep_find(usp_rule_sweep *sweep, uint64_t pc, bool is_exact,
                                          bool is_thumb, uint64_t *number) {
    /* A return address at the end of its entry may be a trampoline's. */
    if (sweep->remembers && usp_rule_sweep_entry(sweep, is_exact ? pc : pc - 1) &&
        sweep->is_conclusive[is_exact] && pc < sweep->entry.end) {
        *number = sweep->entry_number;
        return &sweep->of_entry;
    }
    *number = 0;
    usp_rule_query query = query_at(sweep, pc, is_exact);
    query.is_thumb = is_thumb;
    return usp_find_rule(&query, &sweep->found) ? &sweep->found : NULL;
}
