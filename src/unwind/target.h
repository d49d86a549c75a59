/* What a walk runs on. The step (unwind/step.h) is the same for every target, and learns about the
 * target's code only through its environment. There is an environment for address spaces
 * (unwind/space_rules.h), and one for this process's own stack (self/environment.h). */
#ifndef USP_UNWIND_TARGET_H
#define USP_UNWIND_TARGET_H

#include "machine/instruction.h"
#include "machine/memory.h"
#include "module/rule_query.h"
#include "unwind/attempts.h"
#include "unwind/thread_start.h"

/* How far above sp, or above another frame record, a frame pointer may be and be believed. */
enum { USP_LARGEST_LIKELY_FRAME = 1 << 20 };

/* One frame, as the walk knows it. Its pc and sp are always valid; the pc has its Thumb bit. */
typedef struct usp_frame_state {
    usp_method method;
    bool is_exact;
    bool is_assumed;       /* see USP_FRAME_ASSUMED */
    bool sp_is_uncertain;  /* sp is only a lower bound */
    uint8_t descent_count; /* how often the walk has gone on in a stack that lies lower */
    uint32_t callee_parameter_size;
    uint64_t run_start; /* sp where the latest run of adjoining frames began; 0 if it begins here */
    usp_registers registers;
} usp_frame_state;

/* What an environment knows about a frame's pc. A rule need not come from a module: the step treats
 * a rule that generated code has registered like any other. */
typedef struct usp_rule_lookup {
    usp_found_rule found;
    uint64_t bias;        /* from the addresses in the rule's expressions to the target's */
    bool is_lasting;      /* the answer may be cached while the space's generation lasts */
    bool may_be_unlisted; /* the pc is in no known mapping, as generated code is in a dump */
} usp_rule_lookup;

typedef enum usp_call_evidence {
    USP_CALL_ABSENT, /* the address follows no call, or is not in code */
    USP_CALL_UNSEEN, /* the address is in code whose bytes are not at hand */
    USP_CALL_FOUND,
} usp_call_evidence;

typedef enum usp_step_outcome {
    USP_STEP_TAKEN,
    USP_STEP_ENDED,
    USP_STEP_NEEDS_ALL_REGISTERS,
} usp_step_outcome;

typedef struct usp_step_environment usp_step_environment;
struct usp_step;

/* What stays the same throughout a walk. */
typedef struct usp_walk_target {
    const usp_arch *arch;
    const usp_memory *memory; /* where rules read the stack */
    uint64_t pc_mask;         /* the bits of a code address that are no signature */

    /* Applying a single rule needs none of the rest. */
    const usp_step_environment *environment;
    const usp_address_space *space; /* for an environment that has one */
    const usp_memory *code;         /* for reads outside the stack, as of code that is in no file */
    usp_allowance *analysis_allowance; /* may be NULL */
    usp_os os;
    bool may_scan;                 /* needs an environment that has `scan` */
    usp_walker_counters *counters; /* may be NULL */
    usp_step_attempts *attempts;   /* NULL, unless each step is to list what it tries */
} usp_walk_target;

/* Addresses of code have their Thumb bit. */
struct usp_step_environment {
    void (*look_up_rule)(const usp_walk_target *target, uint64_t pc, bool is_exact,
                         usp_rule_lookup *lookup);
    /* Finds the call instruction that a return address follows. */
    usp_call_evidence (*find_call)(const usp_walk_target *target, uint64_t return_address,
                                   usp_instruction *call);
    /* The best test of a return address that is cheap enough for every frame. */
    bool (*may_return_to)(const usp_walk_target *target, uint64_t return_address);

    /* The next five functions may be NULL. */

    /* Takes the place of usp_step_take for frame `index`, and may call it. For an environment that
     * knows frames which no rule describes. */
    usp_step_outcome (*take_step)(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                  const usp_frame_state *callee, size_t index,
                                  struct usp_step *step);
    /* Whether a frame stands in the code with which clone starts a thread. */
    usp_thread_start (*find_thread_start)(const usp_walk_target *target, uint64_t pc,
                                          bool is_exact);
    /* Makes a rule by analysing the target's memory, where `lookup` has none. */
    bool (*analyse_memory)(const usp_walk_target *target, const usp_rule_lookup *lookup,
                           const usp_frame_state *callee, usp_rule *rule);
    /* Searches the stack upwards from the address `from`, and fills all of `caller`. */
    bool (*scan)(const usp_walk_target *target, const usp_frame_state *callee, uint64_t from,
                 usp_frame_state *caller);
    /* Replaces a caller that the frame pointer gave, if a search shows a frame before it. */
    bool (*scan_for_skipped)(const usp_walk_target *target, const usp_frame_state *callee,
                             usp_frame_state *caller);

    /* For walks whose results may not say how each frame was found. In compiled code the frame
     * pointer may be an ancestor's, so following it could skip frames unnoticed. */
    bool distrusts_frame_pointers;
};

static inline void usp_look_up_rule(const usp_walk_target *target, const usp_frame_state *frame,
                                    usp_rule_lookup *lookup) {
    target->environment->look_up_rule(target, frame->registers.values[target->arch->pc],
                                      frame->is_exact, lookup);
}

static inline usp_call_evidence usp_find_call(const usp_walk_target *target,
                                              const usp_frame_state *frame, usp_instruction *call) {
    return target->environment->find_call(target, frame->registers.values[target->arch->pc], call);
}

#endif
