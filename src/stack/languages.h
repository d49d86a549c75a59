/* The languages that run in one process, and the frames that have been read from them. A frame has
 * a number that lasts as long as this object, so it can be named after the process has gone.
 * Reference counted, and thread-safe. */
#ifndef USP_STACK_LANGUAGES_H
#define USP_STACK_LANGUAGES_H

#include "os/thread.h"
#include "runtime/runtime.h"
#include "stack/last_walk.h"

#include <stdatomic.h>

enum { USP_MAX_RUNTIME_INSTANCES = 8 };

/* Which frames a profile shows of a program that runs a language. */
typedef enum usp_frame_choice {
    USP_FRAMES_MIXED,
    USP_FRAMES_NATIVE,
    USP_FRAMES_LANGUAGE, /* a stack that has no frame of a language stays as it is */
} usp_frame_choice;

typedef struct usp_languages {
    usp_context *context;
    usp_frame_choice choice;
    atomic_size_t references;

    usp_mutex lock; /* guards the rest */
    /* An instance stays when its runtime is unloaded, since frames refer to it by its index. */
    usp_runtime_instance *instances;
    size_t instance_count;
    unsigned loaded; /* a bit for each instance whose runtime is still mapped */
    usp_language_stack stack;
    usp_last_walk *last_walks; /* a table by thread; NULL until one is asked for */
    /* Runtimes are sought anew after a module is mapped, and then ever more rarely. */
    uint64_t calls_since_mapping;
} usp_languages;

/* Opens nothing. NULL when memory runs out. */
usp_languages *usp_languages_create(usp_context *context, usp_frame_choice choice);
usp_languages *usp_languages_retain(usp_languages *languages);
void usp_languages_release(usp_languages *languages);

/* The process has mapped code from a file. */
void usp_languages_note_mapping(usp_languages *languages);

/* What the runtimes that are loaded in a process call for. */
typedef struct usp_language_needs {
    bool is_any_loaded;
    bool needs_steps;
    bool needs_thread_at_rest;
    const char *language_name; /* of a loaded runtime; one that needs rest comes first */
} usp_language_needs;

/* Seeks the runtimes whose frames can be read, if that is due. It opens the process's program, and
 * the libraries that are named like a runtime's. */
usp_language_needs usp_languages_survey(usp_languages *languages, const usp_address_space *space);

/* The slot for a thread's last walk, which other threads may share. The caller holds the lock. NULL
 * when memory runs out. */
usp_last_walk *usp_languages_last_walk(usp_languages *languages, uint64_t thread);

static inline const usp_language *usp_instance_language(const usp_runtime_instance *instance) {
    return instance->runtime->kind->language;
}

/* Where the runtime keeps the frames of a thread that has just been read. The chain's root is 0 if
 * no runtime can tell. */
usp_frame_chain usp_languages_describe_chain(usp_languages *languages, uint64_t thread_id);

/* False unless a runtime is loaded whose frames the kernel can copy. */
bool usp_languages_plan_copy(usp_languages *languages, usp_copy_plan *plan);

/* How many distinct frames and names have been kept. */
size_t usp_languages_count_kept(usp_languages *languages);

/* A frame in words. The text lasts as long as the languages. */
typedef struct usp_language_call_text {
    const usp_language *language; /* NULL for the name of a stub */
    const char *function, *file;  /* `file` is NULL if it is not known */
    uint32_t line;
    bool is_inlined;
} usp_language_call_text;

usp_language_call_text usp_languages_describe(usp_languages *languages, uint32_t frame_number);

#endif
