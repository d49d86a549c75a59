/* Walks the chain of a CPython thread state's frames, in any target's memory, one run at a time. A
 * run is one native call of the interpreter's loop. From 3.11 on it serves many frames, and has an
 * anchor: an address within its own frame on the native stack. */
#ifndef USP_RUNTIME_PYTHON_FRAMES_H
#define USP_RUNTIME_PYTHON_FRAMES_H

#include "runtime/python/target.h"

#include <unspool/walk.h>

enum { USP_PYTHON_FIRST_SHIM_OWNER = 3 }; /* among the values of USP_PY_FRAME_OWNER */

typedef struct usp_python_run {
    uint64_t anchor;       /* 0 if there is none, or it was not reached */
    uint32_t first, count; /* its frames, as a range of the language stack's `numbers` */
    usp_end end;           /* USP_END_ROOT if those are all of its frames */
} usp_python_run;

typedef struct usp_python_chain {
    uint64_t next; /* where the next run starts: at a frame, or at a _PyCFrame */
    usp_python_list runs;
} usp_python_chain;

/* `thread_state` may be 0. */
usp_python_chain usp_python_start_chain(usp_python_target *target, uint64_t thread_state);

/* Pushes the frames of the next run outwards. False if there is none. */
bool usp_python_push_run(usp_python_target *target, usp_python_chain *chain, usp_python_run *run);

/* The anchor of a thread state's innermost run; 0 if none can be found. Pushes nothing. */
uint64_t usp_python_find_anchor(usp_python_target *target, uint64_t thread_state);

#endif
