/* The inside of a guest unwinder, and what it offers the walker of each language. */
#ifndef USP_UNWIND_GUEST_UNWINDER_H
#define USP_UNWIND_GUEST_UNWINDER_H

#include "base/interner.h"
#include "module/wasm_runtime.h"

#include <unspool/guest.h>

enum {
    USP_GUEST_MAX_DEPTH = 1 << 15,
};

/* Its bytes are its identity. */
typedef struct usp_guest_site {
    uint64_t address; /* in the module, or Go's pc */
    uint32_t language;
    uint32_t function, file, line; /* for Python; the first two are numbers in `text` */
} usp_guest_site;

/* Where CPython keeps what a walk needs: offsets into its structures. */
typedef struct usp_python_layout {
    uint32_t first_interpreter, first_thread, current_frame;
    uint32_t previous, code, instruction, owner;
    uint32_t file, name, line_table, first_line, bytecode;
    uint32_t ascii_text, other_text;
} usp_python_layout;

struct usp_guest_unwinder {
    const usp_allocator *allocator;
    usp_module *module;
    const usp_wasm *wasm;
    const usp_wasm_runtime *runtime;
    usp_symbolizer *symbolizer;
    bool wants_inlines;

    usp_interner sites, text;
    USP_VECTOR(uint32_t) stack;
    bool is_out_of_memory; /* during this walk */

    usp_map go_pcs; /* by address */
    usp_python_layout python;
    USP_VECTOR(uint8_t) line_table;

    bool has_own_results; /* else they are the symbolizer's */
    size_t first_result, result_count;
    usp_symbol results[USP_WASM_MAX_GO_INLINES];
};

/* Adds a frame to the stack. False when that is full, or memory runs out. */
bool usp_guest_push(usp_guest_unwinder *unwinder, usp_guest_site site);

static inline const usp_guest_site *usp_guest_site_at(const usp_guest_unwinder *unwinder,
                                                      uint32_t site) {
    return usp_interner_get(&unwinder->sites, site);
}

usp_end usp_guest_walk_go(usp_guest_unwinder *unwinder, const usp_guest_state *state);

usp_python_layout usp_python_layout_of(const usp_wasm_runtime *runtime);
/* Adds nothing if no Python code is running. */
usp_end usp_guest_walk_python(usp_guest_unwinder *unwinder, const usp_guest_state *state);

#endif
