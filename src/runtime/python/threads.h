/* Finds the thread states that a native thread runs. A process in a container knows its threads by
 * other ids than we do, so states are matched by addresses on the thread's stack. */
#ifndef USP_RUNTIME_PYTHON_THREADS_H
#define USP_RUNTIME_PYTHON_THREADS_H

#include "runtime/language.h"
#include "runtime/python/target.h"

enum { USP_PYTHON_MAX_STATES = 8 };

/* A thread's native walk, and what its frames are to one instance of CPython. */
typedef struct usp_python_native_stack {
    const usp_runtime_instance *instance;
    const usp_runtime_thread *thread;
    const usp_walk *walk;
    /* The indexes of the frames that are in the interpreter's loop, innermost first. */
    const uint32_t *loops;
    size_t loop_count;
    /* The first frame whose callees the walk may have passed over, as it does when it follows a
     * frame pointer out of a JIT's code. The walk's `frame_count` if there is none. */
    size_t first_leap;
} usp_python_native_stack;

typedef struct usp_python_state {
    uint64_t address; /* of a PyThreadState */
    /* The anchor of its innermost run. In versions without anchors it is the pthread_t, which the C
     * library puts at the top of each stack that it makes. */
    uint64_t mark;
} usp_python_state;

/* A thread has a state for each interpreter that it has entered. The innermost comes first. */
typedef struct usp_python_states {
    usp_python_state items[USP_PYTHON_MAX_STATES];
    size_t count;
} usp_python_states;

static inline bool usp_python_is_leap(const usp_frame *frame) {
    return frame->method == USP_METHOD_FRAME_POINTER || frame->method == USP_METHOD_SCAN;
}

/* The address of the newest interpreter's newest PyThreadState, or 0 if there is none. */
uint64_t usp_python_find_newest_state(usp_python_target *target);

/* Finds the thread's states. It searches those of all threads, unless the kernel's copy already
 * lists this thread's. */
usp_python_states usp_python_find_states(usp_python_target *target,
                                         const usp_python_native_stack *native);

/* Whether a state that an earlier search has found is still this thread's. */
bool usp_python_confirm_state(usp_python_target *target, const usp_python_native_stack *native,
                              const usp_python_state *state);

/* The next two functions need no walk. They go by the copy of a thread's stack alone, for a thread
 * that has run on since its sample. */
usp_python_states usp_python_find_states_on_stack(usp_python_target *target,
                                                  const usp_runtime_thread *thread);
bool usp_python_is_state_on_stack(usp_python_target *target, const usp_runtime_thread *thread,
                                  const usp_python_state *state);

/* The index of the interpreter's frame that holds an anchor, or of the frame that the walk has
 * leapt to over it; else the walk's `frame_count`. The search goes from index `first` outwards. */
size_t usp_python_find_holder(const usp_python_native_stack *native, uint64_t anchor, size_t first);

/* Whether a frame of the walk is in the module that holds the interpreter. */
bool usp_python_is_in_runtime(const usp_python_native_stack *native, size_t index);

#endif
