/* The inside of a trace, and the calls with which its makers fill one in. Running out of memory is
 * sticky: a maker adds all that it has, and usp_trace_finish reports the failure. */
#ifndef USP_STACK_TRACE_H
#define USP_STACK_TRACE_H

#include "base/error.h"
#include "base/interner.h"
#include "base/lazy.h"
#include "stack/problems.h"

#include <unspool/symbol.h>
#include <unspool/trace.h>

struct usp_trace {
    const usp_allocator *allocator; /* NULL, or `callers_allocator` */
    usp_allocator callers_allocator;
    bool is_out_of_memory;

    usp_cpu cpu;
    usp_end end;
    /* It is of this process, so its source files may be read. A dump may name any file. */
    bool is_own;
    USP_VECTOR(usp_trace_frame) frames;
    USP_VECTOR(const char *) warnings;
    usp_interner copies; /* of all text */
    usp_arena arena;     /* for the machine's frames and their registers */
    usp_lazy text;
};

/* Copies the allocator. NULL when memory runs out. */
usp_trace *usp_trace_create(const usp_allocator *allocator, usp_cpu cpu, usp_end end);

/* Adds a frame of the machine: a copy of `shared` for each of the symbols, with that symbol's
 * function and place, or a nameless one if there are none. All that they point to is copied. */
void usp_trace_add_frame(usp_trace *trace, usp_trace_frame shared, const usp_symbol *symbols,
                         size_t count);

/* Adds a call that an interpreter runs in the frame at `frame_index`. */
void usp_trace_add_interpreted(usp_trace *trace, size_t frame_index, const char *language,
                               const usp_symbol *symbol);
/* Says that frames are left out from `frame_index` on; or, with the flag USP_TRACE_INTERPRETED,
 * that the frame has more interpreted calls, which could not be read. */
void usp_trace_add_missing(usp_trace *trace, size_t frame_index, uint32_t flags);

/* Each passes over a warning that the trace already has. */
void usp_trace_warn(usp_trace *trace, const char *text);
void usp_trace_warn_of(usp_trace *trace, const usp_error *problem);
/* Warns of the problems, and then of a language in the module whose frames cannot be read. */
void usp_trace_warn_of_module(usp_trace *trace, usp_module *module, const usp_problems *problems);

/* Takes the maker's own status, and returns it or the lack of memory. After a failure it destroys
 * the trace, which may be NULL, and clears the pointer. */
usp_status usp_trace_finish(usp_trace **trace, usp_status status, usp_error *err);

#endif
