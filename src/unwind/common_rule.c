/* A fast path, which equals find_rule.c and packed_rule.c wherever it answers. It declines whatever
 * a runtime could correct, and whatever code_rule.c would check against the instructions. */
#include "unwind/common_rule.h"

#include "runtime/table.h"
#include "unwind/table.h"

typedef struct common_tables {
    usp_cpu cpu; /* USP_CPU_UNKNOWN if the fast path does not serve the module */
    uint64_t link_base;
    usp_cfi_section section;
    usp_cfi_header header;
} common_tables;

static bool init_tables(void *index, usp_module *module) {
    common_tables *tables = index;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    if (!binary || binary->format != &usp_format_elf)
        return true;
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    if (!runtimes)
        return false;
    for (size_t i = 0; i < runtimes->count; i++)
        if (runtimes->items[i].kind->rule_sources || runtimes->items[i].kind->amend_rule)
            return true;
    tables->cpu = binary->cpu;
    tables->link_base = binary->link_base;
    return usp_dwarf_cfi_eh_frame(module, &tables->section, &tables->header);
}

/* The depths of a common row always fit a packed rule's slots, so only the CFA is checked. */
static bool pack(const usp_common_row *row, const usp_arch *arch, usp_packed_rule *packed) {
    unsigned base = row->cfa_register == arch->hot[0]   ? 1
                    : row->cfa_register == arch->hot[1] ? 2
                                                        : 0;
    if ((base == 0 && row->cfa_register != arch->sp) || row->cfa_offset % USP_PACKED_UNIT ||
        row->cfa_offset / USP_PACKED_UNIT > UINT16_MAX)
        return false;
    uint32_t first = row->hot_depths[0] ? row->hot_depths[0] : row->return_depth;
    uint32_t second = row->hot_depths[1] ? row->hot_depths[1] : row->return_depth;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
    *packed = (usp_packed_rule){.action = USP_PACKED_LOAD,
                                .base = base,
                                .cfa_offset = row->cfa_offset / USP_PACKED_UNIT,
                                .return_slot = -(int)(row->return_depth / USP_PACKED_UNIT),
                                .first_hot_slot = -(int)(first / USP_PACKED_UNIT),
                                .second_hot_slot = -(int)(second / USP_PACKED_UNIT),
                                .keeps_first_hot = row->hot_depths[0] == 0,
                                .keeps_second_hot = row->hot_depths[1] == 0};
#pragma GCC diagnostic pop
    return true;
}

bool usp_read_common_rule(const usp_cfi_section *section, uint64_t offset,
                          const usp_rule_query *query, uint64_t *start, usp_packed_rule *packed) {
    const usp_arch *arch = query->arch;
    usp_common_row row;
    if ((query->is_exact && arch->has_loose_cfi) ||
        !usp_cfi_read_common_row(section, offset, arch, usp_query_address(query), query->is_exact,
                                 &row))
        return false;
    *start = row.start;
    uint32_t leaf_size = arch->link == USP_NO_REGISTER ? arch->word_size : 0;
    bool returns_to_leaf =
        !query->is_exact && row.cfa_register == arch->sp && row.cfa_offset == leaf_size;
    return query->pc < row.end && !returns_to_leaf && pack(&row, arch, packed);
}

bool usp_find_common_rule(const usp_rule_query *query, usp_packed_rule *packed) {
    static const usp_index_type type = {sizeof(common_tables), init_tables, NULL};
    const common_tables *tables = usp_module_index(query->module, &type);
    if (!tables || tables->cpu != query->arch->cpu)
        return false;
    usp_rule_query in_file = *query;
    in_file.pc += tables->link_base;
    uint64_t listed_start = 0;
    uint64_t start = 0;
    uint64_t fde_address = 0;
    return usp_cfi_header_search(&tables->header, usp_query_address(&in_file), &listed_start,
                                 &fde_address) &&
           usp_read_common_rule(&tables->section, fde_address - tables->section.address, &in_file,
                                &start, packed) &&
           start == listed_start && start >= tables->link_base;
}
