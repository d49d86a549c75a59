/* The common shapes of rule, reduced to the pc, sp and the CPU's hot registers, in 8 bytes. */
#ifndef USP_UNWIND_PACKED_RULE_H
#define USP_UNWIND_PACKED_RULE_H

#include "module/rule_query.h"

typedef enum usp_packed_action {
    USP_PACKED_GENERAL, /* the rule has another shape: take a general step */
    USP_PACKED_LOAD,    /* the return address is on the stack */
    USP_PACKED_LINK,    /* the link register has it, and no hot register is saved */
    USP_PACKED_ROOT,
} usp_packed_action;

/* Sizes and offsets count units of this many bytes. Slots are relative to the CFA. */
enum { USP_PACKED_UNIT = 4 };

typedef struct usp_packed_rule {
    unsigned action : 2;
    unsigned base : 2; /* 0 for sp, else 1 + the index of a hot register */
    unsigned cfa_offset : 16;
    signed return_slot : 12;

    /* A register that keeps its value gets the return slot, so that loading needs no branch. */
    signed first_hot_slot : 11;
    signed second_hot_slot : 10;
    unsigned keeps_first_hot : 1;
    unsigned keeps_second_hot : 1;
    unsigned parameter_size : 5;
    unsigned is_after_parameters : 1;
    unsigned is_by_analysis : 1;
    unsigned is_assumed : 1;
    unsigned is_absent : 1; /* with USP_PACKED_GENERAL: there is no rule of any shape */
} usp_packed_rule;

_Static_assert(sizeof(usp_packed_rule) == 8, "a cache entry should take 16 bytes");

usp_packed_rule usp_rule_pack(const usp_found_rule *found, const usp_arch *arch);

#endif
