/* A profile: a tree of named frames with what was measured in each stack, and how far that can be
 * trusted. Pipelines fill it and writers read it. Each stack is a thread, perhaps the mark of an
 * incomplete stack, then functions. */
#ifndef USP_PROFILE_PROFILE_H
#define USP_PROFILE_PROFILE_H

#include "base/interner.h"
#include "module/identity.h"
#include "profile/call_tree.h"

#include <unspool/walk.h>

/* Why a stack ends: a usp_end, or one of these, which only samples have. */
enum {
    USP_END_WINE_SYSTEM_CALL = USP_END_DEPTH_LIMIT + 1, /* only the Unix side's stack was copied */
    USP_END_OF_CHAIN, /* the kernel followed frame pointers for it */
    USP_END_NOT_RECORDED,
    USP_SAMPLE_END_COUNT,
};

const char *usp_sample_end_name(unsigned end);

/* Each keeps more than the one before, and costs more. */
typedef enum usp_profile_detail {
    USP_DETAIL_NAMES,    /* frames of one name are one frame, so threads merge into their process */
    USP_DETAIL_LINES,    /* each address and each thread has its own frames, with file and line */
    USP_DETAIL_TIMELINE, /* and each sample is kept, with its time */
} usp_profile_detail;

typedef enum usp_frame_kind {
    USP_FRAME_IS_THREAD, /* named after its process */
    USP_FRAME_IS_MARK,
    USP_FRAME_IS_FUNCTION,
    USP_FRAME_IS_INLINED,
} usp_frame_kind;

#define USP_NO_OWNER UINT32_MAX

/* Text is given by its number in the profile's `text`; 0 is "". Its bytes are its identity. */
typedef struct usp_profile_frame {
    uint64_t offset; /* in its module */
    uint32_t name;
    uint32_t file, line;
    /* An index into `threads` or `modules`; USP_NO_OWNER if there is none, or several. */
    uint32_t owner;
    uint64_t kind;
} usp_profile_frame;

typedef struct usp_profile_module {
    uint32_t name;
    bool is_kernel;
    usp_module *files; /* borrowed; NULL for code that has none */
} usp_profile_module;

typedef struct usp_profile_thread {
    uint32_t pid, tid;
    uint32_t process_name, name;
} usp_profile_thread;

/* One kind of value, in pprof's words, such as "samples" and "count". The strings are static. */
typedef struct usp_profile_column {
    const char *type, *unit;
} usp_profile_column;

typedef struct usp_timed_sample {
    uint64_t time; /* in nanoseconds, from any start */
    uint32_t node;
} usp_timed_sample;

/* Where stacks ended for one reason. */
typedef struct usp_profile_ending {
    unsigned end;
    const char *module; /* of their outermost frame */
    uint64_t samples;
} usp_profile_ending;

typedef struct usp_profile {
    usp_profile_detail detail;
    usp_call_tree tree;
    usp_interner text;
    USP_VECTOR(usp_profile_frame) frames;
    USP_VECTOR(usp_profile_module) modules;
    USP_VECTOR(usp_profile_thread) threads;
    USP_VECTOR(usp_timed_sample) timeline; /* in time order; empty if times are not known */

    const usp_profile_column *columns; /* one for each of the tree's */
    size_t main_column;                /* for the outputs that show only one */
    uint64_t interval_ns;              /* that a sample stands for; 0 if it is no time */
    uint64_t duration_ns;

    const char *event;
    bool excludes_kernel;
    uint64_t sample_count;
    uint64_t samples_by_end[USP_SAMPLE_END_COUNT];
    uint64_t samples_by_frame_pointer; /* those that needed it for some step */
    uint64_t other_event_samples;
    uint64_t lost_samples;
    uint64_t throttlings;
    USP_VECTOR(usp_profile_ending) endings;
    USP_VECTOR(const usp_error *) problems; /* of the modules that have frames */
    bool lacks_kernel_names;

    usp_interner frame_numbers;
    usp_interner thread_numbers;
} usp_profile;

/* With one column, of samples; set others before adding values. False when memory runs out, as for
 * all below; deinitialise it even then. */
bool usp_profile_init(usp_profile *profile, const usp_allocator *allocator,
                      usp_profile_detail detail);
void usp_profile_deinit(usp_profile *profile);

/* `text` may be NULL. */
bool usp_profile_add_text(usp_profile *profile, const char *text, uint32_t *number);
bool usp_profile_add_module(usp_profile *profile, const char *name, usp_profile_module module,
                            uint32_t *owner);

/* Each of these gives the number of a frame, which is added if it is new. */
bool usp_profile_add_frame(usp_profile *profile, usp_profile_frame frame, uint32_t *number);
/* A thread goes by the last name that it was given. */
bool usp_profile_add_thread(usp_profile *profile, uint32_t pid, uint32_t tid,
                            const char *process_name, const char *name, uint32_t *number);
/* "[incomplete: REASON]" */
bool usp_profile_add_mark(usp_profile *profile, const char *reason, uint32_t *number);

static inline const char *usp_profile_text(const usp_profile *profile, uint32_t number) {
    return usp_interner_get(&profile->text, number);
}

static inline const usp_profile_frame *usp_profile_frame_of(const usp_profile *profile,
                                                            uint32_t node) {
    return &profile->frames.items[profile->tree.nodes.items[node].frame];
}

static inline bool usp_frame_is_code(const usp_profile_frame *frame) {
    return frame->kind == USP_FRAME_IS_FUNCTION || frame->kind == USP_FRAME_IS_INLINED;
}

/* Of the stack that ends at this node. */
static inline uint64_t usp_profile_weight(const usp_profile *profile, uint32_t node) {
    const uint64_t *values = usp_call_tree_values(&profile->tree, node);
    return values ? values[profile->main_column] : 0;
}

/* All zero if it is not known. */
usp_identity usp_profile_module_identity(const usp_profile_module *module);

/* The node with the most weight of its own; USP_NO_NODE if there is none. */
uint32_t usp_profile_heaviest_stack(const usp_profile *profile);
/* The name of that stack's process. */
const char *usp_profile_title(const usp_profile *profile);

/* Fills `merged`, which is empty and has one column, with the same stacks and their weights, each
 * frame replaced by `replacements[frame]`. */
bool usp_profile_merge_frames(const usp_profile *profile, const uint32_t *replacements,
                              usp_call_tree *merged);

#endif
