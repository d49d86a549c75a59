/* The rule: how to get from a frame's registers to its caller's. Every unwind format and the
 * instruction analyser are translated to it, and the walker knows nothing else.
 *
 * A rule first finds the canonical frame address (CFA), then each of the caller's registers, all
 * from the callee's values. Unless the rule describes them, the caller's sp is the CFA and the
 * other registers keep their values. Every rule describes the pc; an undefined pc marks the root.
 * The link register survives only an interruption, since any call overwrites it. */
#ifndef USP_MACHINE_RULE_H
#define USP_MACHINE_RULE_H

#include "machine/arch.h"

enum {
    USP_RULE_REGISTERS = 33, /* the most that any CPU has */
    USP_BASE_CFA = 0xff,
};

typedef enum usp_location_kind {
    USP_LOCATION_UNDEFINED,
    USP_LOCATION_VALUE,            /* base + offset */
    USP_LOCATION_SAVED,            /* the word at base + offset */
    USP_LOCATION_VALUE_EXPRESSION, /* what a DWARF expression yields */
    USP_LOCATION_SAVED_EXPRESSION, /* the word at the address that it yields */
} usp_location_kind;

typedef struct usp_location {
    uint8_t kind;
    uint8_t base; /* a register, or USP_BASE_CFA */
    uint16_t expression_size;
    int32_t offset; /* for an expression, where it starts in the rule's `expressions` */
} usp_location;

enum {
    /* The caller was interrupted, by a signal or a trap: its pc is exact, and its stack may be
     * anywhere. On arm, the word after its saved pc is its cpsr. */
    USP_RULE_SIGNAL_FRAME = 1 << 0,
    /* x86: add the callee's `parameter_size` to sp before applying this rule. */
    USP_RULE_AFTER_PARAMETERS = 1 << 1,
    /* The CFA is only a lower bound for the caller's sp. */
    USP_RULE_SP_UNCERTAIN = 1 << 2,
    /* A helper that does part of its caller's prologue: the caller's sp may be below its own. */
    USP_RULE_BUILDS_CALLERS_FRAME = 1 << 3,
    /* The frame keeps its own size: the CFA is sp plus what `cfa` gives. */
    USP_RULE_CFA_IS_SIZE = 1 << 4,
    /* The code can be read in another way too: accept only a caller that is just after a call. */
    USP_RULE_DOUBTFUL = 1 << 5,
    /* The caller is on another stack, which may lie anywhere. */
    USP_RULE_SWITCHES_STACKS = 1 << 6,
    /* A runtime has interrupted the caller and faked this call, so the caller's pc is exact. */
    USP_RULE_INJECTED_CALL = 1 << 8,
    /* A thread and the one that it has just made both run this code. The rule holds only for the
     * parent; the child, for which the system call gave 0, has no caller. */
    USP_RULE_FOLLOWS_CLONE = 1 << 9,
    /* The rule rests on something that the code does not prove, such as that a call returns. */
    USP_RULE_ASSUMED = 1 << 7,
};

typedef struct usp_rule {
    const uint8_t *expressions; /* borrowed from the module */
    uint64_t described;         /* bit N says that registers[N] applies */
    usp_location cfa;
    uint32_t flags;
    uint32_t parameter_size; /* x86: bytes of arguments above this function's return address */
    usp_location registers[USP_RULE_REGISTERS];
} usp_rule;

static inline usp_location usp_location_undefined(void) {
    return (usp_location){.kind = USP_LOCATION_UNDEFINED};
}

static inline usp_location usp_location_value(unsigned base, int32_t offset) {
    return (usp_location){.kind = USP_LOCATION_VALUE, .base = (uint8_t)base, .offset = offset};
}

static inline usp_location usp_location_saved(unsigned base, int32_t offset) {
    return (usp_location){.kind = USP_LOCATION_SAVED, .base = (uint8_t)base, .offset = offset};
}

static inline bool usp_location_is(usp_location location, usp_location_kind kind, unsigned base) {
    return location.kind == kind && location.base == base;
}

/* Describes nothing yet. Leaves `registers` untouched, since only described ones are read. */
static inline void usp_rule_init(usp_rule *rule, usp_location cfa) {
    rule->expressions = NULL;
    rule->described = 0;
    rule->cfa = cfa;
    rule->flags = 0;
    rule->parameter_size = 0;
}

static inline bool usp_rule_describes(const usp_rule *rule, unsigned number) {
    return rule->described >> number & 1;
}

/* `number` is below USP_RULE_REGISTERS. */
static inline void usp_rule_set(usp_rule *rule, unsigned number, usp_location location) {
    rule->registers[number] = location;
    rule->described |= usp_bit(number);
}

/* The register keeps its value after all. */
static inline void usp_rule_keep(usp_rule *rule, unsigned number) {
    rule->described &= ~usp_bit(number);
}

static inline bool usp_rule_is_root(const usp_rule *rule, const usp_arch *arch) {
    return usp_rule_describes(rule, arch->pc) &&
           rule->registers[arch->pc].kind == USP_LOCATION_UNDEFINED;
}

/* For formats that describe a return register: the caller's pc is wherever that register is. */
void usp_rule_return_through(usp_rule *rule, const usp_arch *arch, unsigned number);

/* The state at a function's first instruction, and throughout a leaf with no frame. */
void usp_rule_init_leaf(usp_rule *rule, const usp_arch *arch);
/* The frame pointer points at a frame record, with the caller's sp just above. */
void usp_rule_init_frame_pointer(usp_rule *rule, const usp_arch *arch);
void usp_rule_init_root(usp_rule *rule, const usp_arch *arch);

#endif
