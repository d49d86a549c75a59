/* Places a thread's Python frames among its native ones. Each run of the interpreter's loop gets
 * the frames that it serves, and the interpreter's own frames between them are hidden. */
#ifndef USP_RUNTIME_PYTHON_PLACING_H
#define USP_RUNTIME_PYTHON_PLACING_H

#include "runtime/python/code.h"
#include "runtime/python/frames.h"
#include "runtime/python/native_code.h"
#include "runtime/python/threads.h"

enum { USP_PYTHON_KNOWN_THREADS = 256 };

/* One build of CPython. */
typedef struct usp_python_build {
    uint64_t runtime_offset; /* of _PyRuntime in the module */
    usp_python_layout layout;
    usp_python_native_code code;
} usp_python_build;

typedef struct usp_python_placed_run {
    usp_python_run run;
    size_t index; /* of its native frame, or the walk's `frame_count` */
} usp_python_placed_run;

typedef struct usp_python_known_thread {
    uint64_t id;
    usp_python_state state;
} usp_python_known_thread;

/* The state of an instance. */
typedef struct usp_python_placer {
    usp_python_code_cache cache;
    /* By id. This cache saves searches, which read a page or more for each thread of the
     * process. */
    usp_python_known_thread threads[USP_PYTHON_KNOWN_THREADS];

    /* Of the current walk. */
    USP_VECTOR(uint32_t) loops;
    USP_VECTOR(usp_python_placed_run) runs;
} usp_python_placer;

/* Reads the instance's structures for one walk of this thread. */
usp_python_target usp_python_target_of(const usp_runtime_instance *instance,
                                       const usp_runtime_thread *thread);

/* The hooks of a usp_language, for a runtime whose details are a usp_python_build. */
void usp_python_place_frames(usp_runtime_instance *instance, const usp_runtime_thread *thread,
                             const usp_walk *walk, usp_frame_meaning *meanings);
void usp_python_forget(usp_runtime_instance *instance);

#endif
