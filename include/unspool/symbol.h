/* Symbolizing: from an offset into a module to functions, files and lines. */
#ifndef UNSPOOL_SYMBOL_H
#define UNSPOOL_SYMBOL_H

#include <unspool/module.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Owns the results of its latest look-up. Not thread-safe: give each thread its own. The indexes
 * that look-ups build belong to the modules, and are shared. */
typedef struct usp_symbolizer usp_symbolizer;

enum {
    /* With both of these, no debug information is parsed where a symbol table has the name. */
    USP_SYMBOLIZER_NO_LINES = 1 << 0,
    USP_SYMBOLIZER_NO_INLINES = 1 << 1,

    USP_SYMBOLIZER_NO_DEMANGLING = 1 << 2,
    USP_SYMBOLIZER_NO_PARAMETERS = 1 << 3, /* "ns::f" rather than "int ns::f(char)" */

    /* A large batch is shared among all processors, so an allocator of yours needs a lock. */
    USP_SYMBOLIZER_PARALLEL = 1 << 4,

    /* Name functions as `unspool symbolize` and llvm-symbolizer do: by their symbols in the binary,
     * such as "f.cold", and with no scopes added to a C++ name that is not mangled. This makes
     * batches faster. */
    USP_SYMBOLIZER_LINKER_NAMES = 1 << 5,
};

typedef struct usp_symbolizer_options {
    uint32_t size;
    uint32_t flags;
} usp_symbolizer_options;

/* `options` may be NULL. */
USP_API usp_status usp_symbolizer_create(usp_context *context,
                                         const usp_symbolizer_options *options,
                                         usp_symbolizer **symbolizer, usp_error *err);
USP_API void usp_symbolizer_destroy(usp_symbolizer *symbolizer);

enum {
    USP_SYMBOL_INLINED = 1 << 0,   /* into the next symbol of the result */
    USP_SYMBOL_AMBIGUOUS = 1 << 1, /* the linker folded several functions into this one */
};

/* What is not known is NULL, 0 or USP_NO_OFFSET. Text is as the input has it, and may be anything.
 */
typedef struct usp_symbol {
    const char *function;
    const char *file;
    const char *compile_unit;
    uint64_t function_offset; /* of the function's start in the module */
    uint32_t line;
    uint32_t column;
    uint32_t flags;
} usp_symbol;

/* Finds the calls at `offset`: the inlined ones, innermost first, and last the function that holds
 * them. `count` is 0 if nothing is known. Fails only for want of memory. */
USP_API usp_status usp_symbolizer_lookup(usp_symbolizer *symbolizer, usp_module *module,
                                         uint64_t offset, size_t *count, usp_error *err);

/* One result, or NULL past the last. Valid until the next look-up or the module's release. */
USP_API const usp_symbol *usp_symbolizer_result(const usp_symbolizer *symbolizer, size_t index);

/* Looks up many offsets at once, in any order, with the same results but sooner. The symbolizer
 * keeps a reference to the module until its next batch. Fails only for want of memory. */
USP_API usp_status usp_symbolizer_lookup_batch(usp_symbolizer *symbolizer, usp_module *module,
                                               const uint64_t *offsets, size_t count,
                                               usp_error *err);

/* Result number `call` for `offsets[index]`, or NULL past the last. Valid until the next batch. */
USP_API const usp_symbol *usp_symbolizer_batch_result(const usp_symbolizer *symbolizer,
                                                      size_t index, size_t call);

#ifdef __cplusplus
}
#endif

#endif
