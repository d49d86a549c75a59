#include "unwind/packed_rule.h"

/* Converts bytes to units, and says whether the result lies in [least, most]. */
static bool to_units(int64_t bytes, int least, int most, int *units) {
    *units = (int)(bytes / USP_PACKED_UNIT);
    return bytes % USP_PACKED_UNIT == 0 && *units >= least && *units <= most;
}

/* Analysis and some tables place slots relative to the CFA's own base register. */
static bool to_slot(const usp_rule *rule, usp_location location, int bits, int *slot) {
    int64_t offset = location.offset;
    if (usp_location_is(location, USP_LOCATION_SAVED, rule->cfa.base))
        offset -= rule->cfa.offset;
    else if (!usp_location_is(location, USP_LOCATION_SAVED, USP_BASE_CFA))
        return false;
    return to_units(offset, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, slot);
}

static bool to_base(const usp_arch *arch, unsigned number, unsigned *base) {
    for (*base = USP_HOT_REGISTERS; *base > 0; --*base)
        if (number == arch->hot[*base - 1])
            return number != USP_NO_REGISTER;
    return number == arch->sp;
}

static bool pack_frame(const usp_rule *rule, const usp_arch *arch, usp_packed_rule *packed) {
    unsigned base = 0;
    int offset = 0;
    int parameters = 0;
    if (rule->cfa.kind != USP_LOCATION_VALUE || !to_base(arch, rule->cfa.base, &base) ||
        !to_units(rule->cfa.offset, 0, UINT16_MAX, &offset) ||
        !to_units(rule->parameter_size, 0, 31, &parameters))
        return false;
    packed->base = base & 3;
    packed->cfa_offset = (uint16_t)offset;
    packed->parameter_size = (unsigned)parameters & 31;
    packed->is_after_parameters = base == 0 && (rule->flags & USP_RULE_AFTER_PARAMETERS);
    packed->keeps_first_hot = !usp_rule_describes(rule, arch->hot[0]);
    packed->keeps_second_hot = !usp_rule_describes(rule, arch->hot[1]);
    return true;
}

static bool pack_slots(const usp_rule *rule, const usp_arch *arch, usp_packed_rule *packed) {
    usp_location pc = rule->registers[arch->pc];
    usp_location first = packed->keeps_first_hot ? pc : rule->registers[arch->hot[0]];
    usp_location second = packed->keeps_second_hot ? pc : rule->registers[arch->hot[1]];
    int slots[3];
    if (!to_slot(rule, pc, 12, &slots[0]) || !to_slot(rule, first, 11, &slots[1]) ||
        !to_slot(rule, second, 10, &slots[2]))
        return false;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion" /* the ranges were checked just above */
    packed->return_slot = slots[0];
    packed->first_hot_slot = slots[1];
    packed->second_hot_slot = slots[2];
#pragma GCC diagnostic pop
    return true;
}

usp_packed_rule usp_rule_pack(const usp_found_rule *found, const usp_arch *arch) {
    const usp_rule *rule = &found->rule;
    usp_packed_rule packed = {.action = USP_PACKED_GENERAL, .is_absent = !found->source};
    if (!found->source || !usp_rule_describes(rule, arch->pc) ||
        (rule->flags & ~(uint32_t)(USP_RULE_AFTER_PARAMETERS | USP_RULE_ASSUMED)))
        return packed;
    if (usp_rule_is_root(rule, arch))
        return (usp_packed_rule){.action = USP_PACKED_ROOT};
    if (usp_rule_describes(rule, arch->sp) || !pack_frame(rule, arch, &packed))
        return packed;

    packed.is_assumed = (rule->flags & USP_RULE_ASSUMED) != 0;
    packed.is_by_analysis = found->method == USP_METHOD_ANALYSIS;
    usp_location pc = rule->registers[arch->pc];
    if (usp_location_is(pc, USP_LOCATION_VALUE, arch->link) && pc.offset == 0) {
        if (packed.keeps_first_hot && packed.keeps_second_hot)
            packed.action = USP_PACKED_LINK;
    } else if (pack_slots(rule, arch, &packed)) {
        packed.action = USP_PACKED_LOAD;
    }
    return packed;
}
