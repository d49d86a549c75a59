/* The top of a stack as a list of calls, inlined ones included, with their plain names and
 * parts. */
#ifndef USP_SNAPSHOT_SIGNATURE_CALLS_H
#define USP_SNAPSHOT_SIGNATURE_CALLS_H

#include "snapshot/named_stack.h"
#include "snapshot/signature/parts.h"

typedef struct usp_plain_symbol {
    const char *name; /* NULL if the symbol names no function */
    usp_part part;
} usp_plain_symbol;

/* Returns a plain symbol for each of the symbols, in the arena, or NULL when memory runs out.
 * `module` is the name of their module, or NULL. */
const usp_plain_symbol *usp_plain_symbols(const usp_symbol *symbols, size_t count,
                                          const char *module, usp_arena *arena);

typedef struct usp_plain_call {
    const char *name; /* MODULE+0xOFFSET if the function has none */
    bool has_name;
    usp_part part;
    const usp_named_frame *frame;
    size_t frame_index, symbol_index;
} usp_plain_call;

typedef USP_VECTOR(usp_plain_call) usp_plain_calls;

/* Lists the calls of the first `depth` frames, innermost first. Frames that are not known to be
 * code are left out. The names are in the arena, whose allocator the list uses. False when memory
 * runs out. */
bool usp_list_plain_calls(const usp_snapshot *snapshot, const usp_named_stack *stack, size_t depth,
                          usp_arena *arena, usp_plain_calls *calls);

static inline bool usp_is_own_call(const usp_plain_call *call) {
    return call->part == USP_PART_OWN || call->part == USP_PART_HELPER ||
           call->part == USP_PART_MAIN;
}

#endif
