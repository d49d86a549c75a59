/* The step's environment for this process's own stack: rules come from the tables and code that are
 * in memory, and every page is tested before it is read. Async-signal-safe. It neither scans nor
 * analyses generated code, which would take much time and stack at every walk. */
#ifndef USP_SELF_ENVIRONMENT_H
#define USP_SELF_ENVIRONMENT_H

#include "self/rules.h"
#include "unwind/target.h"

/* Extends `stack` over a range, unless that range cannot be read. */
bool usp_own_stack_cover(usp_own_stack *stack, uintptr_t address, size_t size);
/* A usp_memory over `stack`. A read beyond its known part tests the pages, and extends it. */
usp_memory usp_own_stack_memory(usp_own_stack *stack);

usp_walk_target usp_own_target(const usp_memory *stack);

/* `pc` has its Thumb bit. */
usp_rule_query usp_own_query(uintptr_t pc, bool is_exact);

/* As the environment's look_up_rule, for a caller that knows the image; NULL for generated code. */
void usp_own_look_up_rule(const usp_image *image, const usp_rule_query *query,
                          usp_rule_lookup *lookup);
/* The look-up for a pc from which no instruction could be fetched. */
void usp_own_look_up_wild_jump(usp_rule_lookup *lookup);

#endif
