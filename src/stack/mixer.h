/* Mixes a language's frames into a thread's native ones. For each thread, after its native walk,
 * call usp_mixer_walk and then usp_mixer_place or usp_mixer_start_stack; the result lasts until the
 * next walk. Not thread-safe. Start one as `(usp_mixer){.allocator = allocator}`. */
#ifndef USP_STACK_MIXER_H
#define USP_STACK_MIXER_H

#include "stack/builder.h"
#include "stack/languages.h"

/* All is borrowed. */
typedef struct usp_mixed_thread {
    usp_languages *languages; /* NULL if the thread is to keep its native frames */
    const usp_memory *process_memory;
    uint64_t id;
    bool is_at_rest; /* see usp_runtime_thread */
    /* A runtime is known to step through its own frames. The mixer then runs the walk in any case,
     * so the native one may be left out. */
    bool is_stepped;
    uint64_t time;              /* of a thread that has run on: when its stack was copied */
    const usp_frame_copy *copy; /* see usp_runtime_thread */
} usp_mixed_thread;

typedef struct usp_mixer {
    const usp_allocator *allocator;
    usp_mixed_thread thread;
    bool is_mixing; /* a runtime is loaded in the thread's process; if not, the rest is stale */

    /* A meaning for each frame of the walk, and one for the callers beyond. Each refers to a range
     * of `numbers`, which identify frames in the thread's languages. */
    USP_VECTOR(usp_frame_meaning) meanings;
    USP_VECTOR(uint32_t) numbers;
    USP_VECTOR(uint64_t) state_hashes; /* one for each frame of a walk with steps */

    USP_VECTOR(usp_entry) entries;
} usp_mixer;

void usp_mixer_deinit(usp_mixer *mixer);

/* The functions that walk, place or read frames are false when memory runs out. */

/* `walk` has been run by `walker`, and is run again if a runtime steps through its own frames.
 * Without a walker, such runtimes give no frames. */
bool usp_mixer_walk(usp_mixer *mixer, const usp_mixed_thread *thread, usp_walker *walker,
                    usp_walk *walk);

/* Adds the frames that runtimes keep on their heaps. The walk may have gained frames meanwhile, and
 * its stride is that of this library's usp_frame. */
bool usp_mixer_place(usp_mixer *mixer, const usp_walk *walk);

/* Places the frames, and starts `builder` with the entries that a profile shows. */
bool usp_mixer_start_stack(usp_mixer *mixer, usp_stack_builder *builder, usp_jit *jit,
                           const usp_walk *walk);

/* False if the latest stack is to show only a language's frames, as the user has chosen. */
bool usp_mixer_shows_native_frames(const usp_mixer *mixer);

/* Used in place of a walk, for a thread that has run on: fills `entries` with the frames that its
 * language has by now, outermost first. `walk` is not run, and only describes the thread.
 * `*is_whole` says whether the frames held still while they were read. */
bool usp_mixer_read_alone(usp_mixer *mixer, const usp_mixed_thread *thread, const usp_walk *walk,
                          bool *is_whole);

/* Whether a runtime has left frames out of the latest walk. */
bool usp_mixer_has_gap(const usp_mixer *mixer);

/* The entry of a meaning's frame. `index` 0 is the innermost. */
usp_entry usp_mixer_entry(const usp_mixer *mixer, const usp_frame_meaning *meaning, size_t index);

#endif
