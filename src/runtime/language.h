/* A language whose frames a runtime can read from a process, to stand among the native ones. There
 * are two ways. A runtime that keeps its frames on the thread's stack steps through them as the
 * walk meets them. One that keeps them on its heap places them among the frames of a finished
 * walk. */
#ifndef USP_RUNTIME_LANGUAGE_H
#define USP_RUNTIME_LANGUAGE_H

#include "machine/arch.h"
#include "module/address_space.h"
#include "runtime/frame_chain.h"
#include "runtime/frame_copy.h"
#include "runtime/language_stack.h"

#include <unspool/walk.h>

/* A runtime as it is loaded in one process. One thread at a time uses it. */
typedef struct usp_runtime_instance {
    const struct usp_runtime *runtime;
    usp_module *module;
    uint64_t load_address;
    void *state;               /* the language's own; zeroed at first */
    usp_language_stack *stack; /* takes the frames, and has the allocator */

    /* The rest is set anew for each walk. */
    const usp_arch *arch;
    const usp_address_space *space;
    const usp_memory *memory; /* the whole process's */
} usp_runtime_instance;

typedef struct usp_runtime_thread {
    uint64_t id; /* in our namespace; a process in a container knows it by another */
    const usp_registers *registers;
    const usp_memory *stack; /* as it was when the registers were taken */
    /* The thread has not run since the registers were taken. If it has, the process's memory is
     * some milliseconds younger than the stack, and what the stack points to may have been moved or
     * freed. */
    bool is_at_rest;
    const usp_frame_copy *copy; /* made with the sample of a thread that has run on; or NULL */
} usp_runtime_thread;

/* What a frame of a walk is to a language. */
typedef enum usp_code_kind {
    USP_CODE_NATIVE,
    /* The interpreter's own code, for which profiles show the language's frames, if any. */
    USP_CODE_INTERPRETER,
    /* A JIT's code, whose frames are the inlined calls and then the function. */
    USP_CODE_COMPILED,
    /* Generated code that serves the runtime. Its one frame is its name. */
    USP_CODE_STUB,
} usp_code_kind;

typedef struct usp_frame_meaning {
    usp_code_kind code;
    uint32_t first, count; /* its frames, as a range of the language stack's `numbers` */
    /* Frames of the language are missing between this range and the caller, since they could not be
     * proved. */
    bool has_gap;
} usp_frame_meaning;

typedef enum usp_language_outcome {
    USP_LANGUAGE_PASSES, /* the caller is to be found in the usual ways */
    USP_LANGUAGE_STEPS,
    USP_LANGUAGE_ENDS,
} usp_language_outcome;

typedef struct usp_language_step {
    const usp_runtime_thread *thread;
    size_t index; /* of the frame; 0 starts a new walk */
    const usp_registers *registers;
    bool is_exact; /* the pc is no return address */
    /* The runtime is asked a second time: it has passed on this frame, and the usual ways have
     * found no caller either. */
    bool is_last_resort;

    /* The runtime's answer. The frames that it pushes meanwhile are this frame's. */
    usp_code_kind code;
    bool has_gap;
    usp_registers caller; /* with STEPS: at least the pc and sp. It starts with none valid. */
    usp_method method;    /* with STEPS; it starts as USP_METHOD_TABLE */
    usp_end end;          /* with ENDS; it starts as USP_END_NO_RULE */
} usp_language_step;

typedef struct usp_language {
    const char *name;       /* such as "Python" */
    const char *owner_name; /* stands where a module's name would, such as "[Python]" */
    bool names_show_file;   /* profiles call a function "NAME (FILE)" */
    /* How the name of the runtime's library starts. Other libraries are examined only once a walk
     * has opened them. */
    const char *library_prefix;

    size_t state_size;
    /* Frees what the state points to. May be NULL. */
    void (*forget)(usp_runtime_instance *instance);

    /* A language has either `step` or `place_frames`. Both note in the language stack when memory
     * runs out. */

    /* Is asked about every frame, before the usual ways. A caller's sp must not be below its
     * callee's. */
    usp_language_outcome (*step)(usp_runtime_instance *instance, usp_language_step *step);
    /* Sets the meanings of those frames that are the runtime's. The frames are innermost first.
     * There is one more meaning than frames, for callers beyond the end of an incomplete walk. */
    void (*place_frames)(usp_runtime_instance *instance, const usp_runtime_thread *thread,
                         const usp_walk *walk, usp_frame_meaning *meanings);

    /* Follows place_frames for the same thread. May be NULL. */
    void (*describe_chain)(const usp_runtime_instance *instance, uint64_t thread_id,
                           usp_frame_chain *chain);

    /* The frames are gone by the time that a sample is read, unless its thread is at rest or they
     * were copied with it. Such a language has `plan_copy` and `read_alone`. */
    bool needs_thread_at_rest;
    /* False if this build's frames cannot be copied. */
    bool (*plan_copy)(const usp_runtime_instance *instance, usp_copy_plan *plan);
    /* Pushes the frames that a running thread has at present. False if they changed meanwhile. */
    bool (*read_alone)(usp_runtime_instance *instance, const usp_runtime_thread *thread);

    /* The runtime maps parts of its own file again. All the mappings are one instance, whose load
     * address is that of any of them. */
    bool is_mapped_many_times;
} usp_language;

#endif
