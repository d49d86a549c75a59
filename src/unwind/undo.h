/* Builds a rule from steps that undo a prologue, last instruction first. Windows unwind codes and
 * EHABI opcodes are such steps. They are written to be run against a real stack; here sp is only a
 * register plus an offset, so that one rule serves every thread. */
#ifndef USP_UNWIND_UNDO_H
#define USP_UNWIND_UNDO_H

#include "base/error.h"
#include "machine/rule.h"

/* A register of the callee plus an offset. */
typedef struct usp_stack_place {
    unsigned base;
    int64_t offset;
} usp_stack_place;

typedef struct usp_undo {
    usp_rule *rule;
    const usp_arch *arch;
    usp_stack_place sp;
    /* Why the field `sp` does not describe sp, or NULL. Only usp_undo_set_sp clears this. */
    const char *sp_is_lost;
    bool sp_is_loaded;   /* sp is the word at `sp`, which a rule can say only if no step follows */
    const char *failure; /* static */
} usp_undo;

usp_undo usp_undo_start(usp_rule *rule, const usp_arch *arch);

/* sp += size */
void usp_undo_release(usp_undo *undo, int64_t size);
/* The register is loaded from `place`, or from sp + offset. */
void usp_undo_load_at(usp_undo *undo, unsigned number, usp_stack_place place);
void usp_undo_load(usp_undo *undo, unsigned number, int64_t offset);
/* sp = the word at `place` */
void usp_undo_load_sp(usp_undo *undo, usp_stack_place place);
/* sp = register + offset, with the register as the steps so far have left it. */
void usp_undo_set_sp(usp_undo *undo, unsigned number, int64_t offset);

/* The final sp becomes the CFA. The pc, unless it was loaded, comes from the link register. */
usp_status usp_undo_finish(usp_undo *undo, usp_error *err);

#endif
