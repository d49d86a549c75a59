/* Stacks of WebAssembly guests, for engines and their hosts: C, C++ and Rust from the engine's own
 * call stack; Go and CPython from the guest's memory, which is not trusted. */
#ifndef UNSPOOL_GUEST_H
#define UNSPOOL_GUEST_H

#include <unspool/symbol.h>
#include <unspool/walk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Walks the stacks of any instances of one module, which it holds a reference to. Not thread-safe.
 */
typedef struct usp_guest_unwinder usp_guest_unwinder;

/* `options` may be NULL. */
USP_API usp_status usp_guest_unwinder_create(usp_module *module,
                                             const usp_symbolizer_options *options,
                                             usp_guest_unwinder **unwinder, usp_error *err);
USP_API void usp_guest_unwinder_destroy(usp_guest_unwinder *unwinder);

/* Such as "Go 1.19.8", if the module holds a runtime whose stacks cannot be read, so that walks
 * give the engine's calls instead; else NULL. */
USP_API const char *usp_guest_unwinder_unknown_runtime(const usp_guest_unwinder *unwinder);

enum {
    /* The innermost Go function has no frame, as on entry: its return address is at `go_sp`. */
    USP_GUEST_NO_FRAME = 1 << 0,
    /* `calls` does not reach the outermost function. */
    USP_GUEST_FEW_CALLS = 1 << 1,
};

/* A guest that is stopped. All is borrowed. */
typedef struct usp_guest_state {
    uint32_t size;
    uint32_t flags;
    const usp_memory *memory; /* its linear memory, from address 0 */
    /* The engine's call stack, innermost first, as offsets of instructions in the module's file.
     * Go needs only the first, and CPython uses them only while no Python code runs. */
    const uint32_t *calls;
    size_t call_count;
    uint64_t go_sp, go_g; /* globals 0 and 2 */
    uint64_t memory_base; /* the imported global __memory_base, if the module has one */
} usp_guest_state;

/* Gives the stack as sites, innermost first, which are valid until the next walk. A site is a
 * number, from 0 up, that stands for one place in the guest's program for as long as the unwinder
 * lives. So the guest can go on before any is named, and each needs naming only once. */
USP_API usp_status usp_guest_unwinder_walk(usp_guest_unwinder *unwinder,
                                           const usp_guest_state *state, const uint32_t **sites,
                                           size_t *count, usp_end *end, usp_error *err);

/* These two act as those of a symbolizer do. */
USP_API usp_status usp_guest_unwinder_lookup(usp_guest_unwinder *unwinder, uint32_t site,
                                             size_t *count, usp_error *err);
USP_API const usp_symbol *usp_guest_unwinder_result(const usp_guest_unwinder *unwinder,
                                                    size_t index);

#ifdef __cplusplus
}
#endif

#endif
