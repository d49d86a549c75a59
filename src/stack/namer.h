/* The only code that turns an entry into functions, files and lines. Profiles, the stacks of
 * snapshots and crash reports all call it, so they agree on names and on warnings. Not thread-safe.
 *
 * Demangling costs more than a look-up, so a call refers to its function by a number, and a caller
 * that meets a function many times asks for the readable name only once. */
#ifndef USP_STACK_NAMER_H
#define USP_STACK_NAMER_H

#include "stack/entry.h"
#include "stack/function_names.h"
#include "stack/lookahead.h"

#include <unspool/symbol.h>

typedef struct usp_call {
    uint32_t function; /* a number in the namer's `functions`, or USP_NO_FUNCTION */
    usp_symbol symbol; /* its `function` is not demangled */
} usp_call;

/* What an entry is. The calls are valid until the namer's next answer. */
typedef struct usp_naming {
    /* Such as "libc.so.6", "[anon]", "[Python]" or "[unknown]"; NULL for a guest's interpreted
     * frame, and for a mere name. */
    const char *owner_name;
    usp_module *module; /* whose files were consulted, or NULL; the namer holds a reference */
    const usp_language *language; /* NULL for native code */
    uint64_t offset;              /* into the owner */
    const usp_call *calls;        /* the inlined calls, innermost first, then the function */
    size_t call_count;            /* 0 if nothing is known */
} usp_naming;

typedef struct usp_consulted_module {
    usp_module *given; /* by an entry */
    usp_module *fresh; /* `given`, or its replacement if it was stale */
} usp_consulted_module;

typedef struct usp_namer {
    const usp_allocator *allocator;
    usp_symbolizer *symbolizer;
    usp_function_names functions;

    USP_VECTOR(usp_consulted_module) modules; /* holds references to both */
    usp_map module_numbers;                   /* 1 + an index of `modules`, by the given module */
    bool lacks_kernel_names;

    /* The namer's owner may set this. A provisional namer consults copies of the modules, so that
     * what it finds or misses binds nobody. A namer that is not provisional takes over each copy,
     * with its indexes, that would give the same names. */
    bool is_provisional;

    const usp_looked_up *looked_up; /* an answer that the owner has at hand, or NULL */

    USP_VECTOR(usp_call) calls;
    /* Entries mostly come in order, so the next one is often in the same function. */
    const usp_module *last_module;
    uint64_t last_function_offset;
    uint32_t last_function;
} usp_namer;

/* `flags` may hold USP_SYMBOLIZER_NO_LINES and USP_SYMBOLIZER_NO_INLINES. Deinitialise the namer
 * after a failure too. */
usp_status usp_namer_init(usp_namer *namer, usp_context *context, uint32_t flags, usp_error *err);
void usp_namer_deinit(usp_namer *namer);

/* The flags that a guest's unwinder must be created with, for a namer that has these flags. */
static inline uint32_t usp_namer_symbolizer_flags(uint32_t flags) {
    return flags | USP_SYMBOLIZER_NO_DEMANGLING;
}

usp_status usp_namer_name(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                          usp_error *err);

/* Gives the module that stands for `given` in namings, and whose problems are to be reported. */
usp_status usp_namer_consult(usp_namer *namer, usp_module *given, usp_module **module,
                             usp_error *err);

/* Copies the calls into an arena, with their full names. NULL when memory runs out. */
usp_symbol *usp_namer_copy_calls(usp_namer *namer, const usp_naming *naming, usp_arena *arena);

enum { USP_FALLBACK_NAME_SIZE = 320 };

/* Writes "OWNER+0xOFFSET", which stands for code that has no name, and returns `text`. */
const char *usp_fallback_name(const char *owner_name, uint64_t offset,
                              char text[USP_FALLBACK_NAME_SIZE]);

/* Whether a symbol's `function_offset` is where the function is entered. A compiler may move a
 * function's rare paths to a part of their own. */
bool usp_is_function_entry(usp_module *module, uint64_t function_offset);

typedef struct usp_function_bounds {
    uint64_t start, end;
} usp_function_bounds;

/* The function at `offset` as the module's unwind tables bound it; else just that one byte. The
 * module may be NULL. */
usp_function_bounds usp_unnamed_function_bounds(usp_module *module, uint64_t offset);

#endif
