/* The generated code of one process, and the names that its JIT compiler has published for that
 * code in a perf map or a jitdump file. Reference counted and thread-safe. */
#ifndef USP_STACK_JIT_H
#define USP_STACK_JIT_H

#include "base/arena.h"

#include <unspool/symbol.h>

typedef struct usp_jit usp_jit;

/* Opens nothing. NULL when memory runs out. */
usp_jit *usp_jit_create(usp_context *context, uint32_t pid);
usp_jit *usp_jit_retain(usp_jit *jit);
void usp_jit_release(usp_jit *jit);

/* Whether a mapping of this path is how a JIT announces its jitdump file. */
bool usp_jit_is_dump_path(const char *path);
/* False when memory runs out. */
bool usp_jit_set_dump_path(usp_jit *jit, const char *path);

/* Leaves `symbol` alone if the code at the address has no name. Its text is put in `text`. False
 * when memory runs out. */
bool usp_jit_find(usp_jit *jit, uint64_t address, usp_arena *text, usp_symbol *symbol);

#endif
