/* Applies one rule to one frame. Takes no locks and allocates nothing. */
#ifndef USP_UNWIND_APPLY_H
#define USP_UNWIND_APPLY_H

#include "machine/memory.h"
#include "machine/rule.h"
#include "module/address_space.h"

#include <unspool/walk.h>

/* What stays the same throughout a walk. */
typedef struct usp_walk_target {
    const usp_arch *arch;
    const usp_address_space *space;
    const usp_memory *memory;
    uint64_t pc_mask; /* the bits of a code address that are no signature */
    bool may_scan;
} usp_walk_target;

/* One frame, as the walk knows it. Its pc and sp are always valid; the pc has its Thumb bit. */
typedef struct usp_frame_state {
    usp_method method;
    bool is_exact;
    bool sp_is_uncertain; /* it is only a lower bound */
    uint32_t callee_parameter_size;
    usp_registers registers;
} usp_frame_state;

/* Fills all of `caller` but its method, or says why there is no caller. `bias` leads from the
 * addresses of the rule's file to the target's. */
bool usp_rule_apply(const usp_walk_target *target, const usp_rule *rule, uint64_t bias,
                    const usp_frame_state *callee, usp_frame_state *caller, usp_end *end);

#endif
