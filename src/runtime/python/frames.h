/* Walks CPython's chain of interpreter frames in any target's memory. Code objects are freed and
 * their addresses reused, so names and lines are read during the walk, and nothing is remembered by
 * address. */
#ifndef USP_RUNTIME_PYTHON_FRAMES_H
#define USP_RUNTIME_PYTHON_FRAMES_H

#include "runtime/language_stack.h"
#include "runtime/python/layout.h"

#include <unspool/walk.h>

/* Sets `*thread` to the address of the first interpreter's newest PyThreadState, or to 0 if there
 * is none. `runtime` is the address of _PyRuntime. False if memory could not be read. */
bool usp_python_find_newest_thread(const usp_python_layout *layout, const usp_memory *memory,
                                   uint64_t runtime, uint64_t *thread);

/* Pushes the frames of the PyThreadState at `thread`, which may be 0, and says why they end. */
usp_end usp_python_walk_thread(const usp_python_layout *layout, const usp_memory *memory,
                               uint64_t thread, usp_language_stack *stack);

#endif
