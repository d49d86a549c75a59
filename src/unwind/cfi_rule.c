#include "unwind/cfi_rule.h"

static usp_status fail_no_entry(usp_error *err) {
    return usp_fail(err, USP_E_MISSING, "no FDE covers the address");
}

/* A return address that is saved outside the frame is in a block of saved registers, as where a
 * system call dispatcher changes stacks. The caller is then resumed as an interrupted one is, even
 * if the CIE does not say so. */
static bool saves_pc_outside_frame(const usp_rule *rule, const usp_arch *arch) {
    return usp_rule_describes(rule, arch->pc) &&
           rule->registers[arch->pc].kind == USP_LOCATION_SAVED &&
           rule->registers[arch->pc].base != USP_BASE_CFA;
}

/* A PLT pushes the return address before it jumps to the loader, whose CFI in glibc for aarch64
 * leaves that push out of the frame. The caller's sp is then above the slot. */
static void take_in_pushed_return(usp_rule *rule, const usp_arch *arch) {
    usp_location slot = rule->registers[arch->pc];
    if (arch->link != USP_NO_REGISTER && !(rule->flags & USP_RULE_SIGNAL_FRAME) &&
        usp_rule_describes(rule, arch->pc) && !usp_rule_describes(rule, arch->sp) &&
        usp_location_is(slot, USP_LOCATION_SAVED, USP_BASE_CFA) && slot.offset == arch->word_size)
        usp_rule_set(rule, arch->sp, usp_location_value(USP_BASE_CFA, 2 * arch->word_size));
}

usp_status usp_cfi_translate(const usp_cfi_section *section, const usp_fde *fde, uint64_t base,
                             const usp_rule_query *query, usp_table_entry *entry, usp_error *err) {
    uint64_t address = base + usp_query_address(query);
    uint64_t start = fde->start & ~(uint64_t)query->arch->thumb_bit;
    uint64_t size = fde->end - fde->start;
    if (address - start >= size)
        return fail_no_entry(err);
    entry->start = start - base;
    entry->end = entry->start + size;
    if (entry->needs_only_bounds)
        return USP_OK;
    bool is_for_calls_only = false;
    USP_TRY(usp_cfi_make_rule(section, fde, query->arch, address, &entry->rule,
                              query->is_exact ? &is_for_calls_only : NULL, &entry->row_end, err));
    entry->row_end -= base;
    if (saves_pc_outside_frame(&entry->rule, query->arch))
        entry->rule.flags |= USP_RULE_SIGNAL_FRAME;
    take_in_pushed_return(&entry->rule, query->arch);
    entry->coverage = is_for_calls_only            ? USP_COVERS_BODY
                      : query->arch->has_loose_cfi ? USP_COVERS_ALL_BUT_EPILOGUES
                                                   : USP_COVERS_INSTRUCTION;
    return USP_OK;
}

static bool find_fde(const usp_cfi_section *section, const usp_cfi_header *header, uint64_t address,
                     usp_fde *fde) {
    uint64_t start = 0;
    uint64_t at = 0;
    if (header && header->count)
        return usp_cfi_header_search(header, address, &start, &at) &&
               usp_cfi_read_fde(section, at - section->address, fde, NULL, NULL) == USP_OK &&
               address < fde->end;
    for (uint64_t next = 0; at < section->bytes.size; at = next)
        if (usp_cfi_read_fde(section, at, fde, &next, NULL) == USP_OK && fde->start <= address &&
            address < fde->end)
            return true;
    return false;
}

usp_status usp_cfi_find_entry(const usp_cfi_section *section, const usp_cfi_header *header,
                              const usp_rule_query *query, usp_table_entry *entry, usp_error *err) {
    usp_fde fde;
    /* Some assemblers leave the Thumb bit in an FDE's start. */
    if (!find_fde(section, header, usp_query_address(query) | query->arch->thumb_bit, &fde))
        return fail_no_entry(err);
    return usp_cfi_translate(section, &fde, 0, query, entry, err);
}
