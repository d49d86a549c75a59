/* The functions in which Go's runtime moves between a goroutine's stack and its thread's. pclntab
 * gives their frame sizes as if they stayed on one stack. */
#ifndef USP_RUNTIME_GO_SWITCHES_H
#define USP_RUNTIME_GO_SWITCHES_H

#include "runtime/go/place.h"

/* Corrects the rule in a function that writes sp. `found` holds what analysis gave, and may be left
 * without a rule. */
void usp_go_cross_switch(const usp_go_place *place, usp_found_rule *found);

#endif
