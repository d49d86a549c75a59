#include "unwind/undo.h"

usp_undo usp_undo_start(usp_rule *rule, const usp_arch *arch) {
    usp_rule_init(rule, usp_location_value(arch->sp, 0));
    return (usp_undo){.rule = rule, .arch = arch, .sp.base = arch->sp};
}

static int32_t narrow(usp_undo *undo, int64_t offset) {
    if (offset >= INT32_MIN && offset <= INT32_MAX)
        return (int32_t)offset;
    undo->failure = "the frame is larger than 2 GiB";
    return 0;
}

void usp_undo_release(usp_undo *undo, int64_t size) {
    if (undo->sp_is_loaded && size != 0)
        undo->sp_is_lost = "the frame lies behind a saved stack pointer";
    undo->sp.offset = narrow(undo, undo->sp.offset + size);
}

void usp_undo_load_at(usp_undo *undo, unsigned number, usp_stack_place place) {
    usp_rule_set(undo->rule, number, usp_location_saved(place.base, narrow(undo, place.offset)));
}

void usp_undo_load(usp_undo *undo, unsigned number, int64_t offset) {
    if (undo->sp_is_lost || undo->sp_is_loaded)
        usp_rule_set(undo->rule, number, usp_location_undefined());
    else
        usp_undo_load_at(undo, number, (usp_stack_place){undo->sp.base, undo->sp.offset + offset});
}

void usp_undo_load_sp(usp_undo *undo, usp_stack_place place) {
    if (undo->sp_is_loaded)
        undo->sp_is_lost = "the frame lies behind a saved stack pointer";
    undo->sp = place;
    undo->sp_is_loaded = true;
}

void usp_undo_set_sp(usp_undo *undo, unsigned number, int64_t offset) {
    undo->sp = (usp_stack_place){number, 0};
    undo->sp_is_lost = NULL;
    undo->sp_is_loaded = false;
    if (usp_rule_describes(undo->rule, number)) {
        usp_location saved = undo->rule->registers[number];
        usp_undo_load_sp(undo, (usp_stack_place){saved.base, saved.offset});
        if (saved.kind != USP_LOCATION_SAVED)
            undo->sp_is_lost = "the frame's base register is lost";
    }
    usp_undo_release(undo, offset);
}

/* Slots relative to the CFA are the shape that the walker is fastest with. */
static void measure_from_cfa(usp_undo *undo) {
    usp_rule *rule = undo->rule;
    for (uint64_t left = rule->described; left; left &= left - 1) {
        usp_location *location = &rule->registers[usp_lowest_bit(left)];
        if (usp_location_is(*location, USP_LOCATION_SAVED, undo->sp.base))
            *location =
                usp_location_saved(USP_BASE_CFA, narrow(undo, location->offset - undo->sp.offset));
    }
}

usp_status usp_undo_finish(usp_undo *undo, usp_error *err) {
    usp_rule *rule = undo->rule;
    const usp_arch *arch = undo->arch;
    rule->cfa = usp_location_value(undo->sp.base, narrow(undo, undo->sp.offset));
    if (undo->sp_is_loaded)
        rule->cfa.kind = USP_LOCATION_SAVED;
    else
        measure_from_cfa(undo);
    if (!usp_rule_describes(rule, arch->pc))
        usp_rule_return_through(rule, arch, arch->link);

    /* An undefined pc would claim that this is the root. */
    if (rule->registers[arch->pc].kind == USP_LOCATION_UNDEFINED)
        undo->failure = "the return address lies where no rule can reach";
    const char *why = undo->sp_is_lost ? undo->sp_is_lost : undo->failure;
    return why ? usp_fail(err, USP_E_UNSUPPORTED, why) : USP_OK;
}
