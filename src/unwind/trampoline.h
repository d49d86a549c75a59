/* Recognises Linux's signal trampolines by their instructions, for those that have no unwind data
 * (musl, the aarch64 vDSO, ARM's signal page) or too little; and likewise the place that a
 * coroutine from makecontext returns to. */
#ifndef USP_UNWIND_TRAMPOLINE_H
#define USP_UNWIND_TRAMPOLINE_H

#include "machine/memory.h"
#include "machine/rule.h"

/* If `pc` is in a trampoline, makes the rule that restores the interrupted registers, or that
 * marks a root. */
bool usp_trampoline_rule(const usp_arch *arch, const usp_memory *code, uint64_t pc, bool is_exact,
                         usp_rule *rule);

#endif
