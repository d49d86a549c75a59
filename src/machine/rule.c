#include "machine/rule.h"

void usp_rule_return_through(usp_rule *rule, const usp_arch *arch, unsigned number) {
    usp_location location =
        usp_rule_describes(rule, number) ? rule->registers[number] : usp_location_value(number, 0);
    usp_rule_keep(rule, number);
    usp_rule_set(rule, arch->pc, location);
}

void usp_rule_init_leaf(usp_rule *rule, const usp_arch *arch) {
    if (arch->link != USP_NO_REGISTER) {
        usp_rule_init(rule, usp_location_value(arch->sp, 0));
        usp_rule_return_through(rule, arch, arch->link);
    } else {
        usp_rule_init(rule, usp_location_value(arch->sp, arch->word_size));
        usp_rule_set(rule, arch->pc, usp_location_saved(USP_BASE_CFA, -arch->word_size));
    }
}

void usp_rule_init_frame_pointer(usp_rule *rule, const usp_arch *arch) {
    usp_rule_init(rule, usp_location_value(arch->fp, 2 * arch->word_size));
    usp_rule_set(rule, arch->fp, usp_location_saved(USP_BASE_CFA, -2 * arch->word_size));
    usp_rule_set(rule, arch->pc, usp_location_saved(USP_BASE_CFA, -arch->word_size));
}

void usp_rule_init_root(usp_rule *rule, const usp_arch *arch) {
    usp_rule_init(rule, usp_location_value(arch->sp, 0));
    usp_rule_set(rule, arch->pc, usp_location_undefined());
}
