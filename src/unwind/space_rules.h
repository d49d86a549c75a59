/* The step's environment for a target that has an address space: rules and code come from its
 * modules' files, and else from its memory. */
#ifndef USP_UNWIND_SPACE_RULES_H
#define USP_UNWIND_SPACE_RULES_H

#include "module/address_space.h"
#include "unwind/packed_rule.h"
#include "unwind/target.h"

extern const usp_step_environment usp_space_environment;

/* The `look_up_rule` of usp_space_environment. Of the target it needs only `arch` and `space`. */
void usp_space_look_up_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                            usp_rule_lookup *lookup);

/* The same rule in packed form, if unwind/common_rule.h can find it. The rule may be cached while
 * the space's generation lasts. */
bool usp_space_find_common_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                                usp_packed_rule *packed);

#endif
