/* A finished profile: a tree of named frames, and how far it can be trusted. Writers read it. */
#ifndef USP_PROFILE_PROFILE_H
#define USP_PROFILE_PROFILE_H

#include "base/interner.h"
#include "profile/call_tree.h"

#include <unspool/walk.h>

/* Why a stack ends: a usp_end, or one of these for a sample that was not walked. */
enum {
    USP_END_OF_CHAIN = USP_END_DEPTH_LIMIT + 1, /* the kernel followed frame pointers for it */
    USP_END_NOT_RECORDED,
    USP_SAMPLE_END_COUNT,
};

const char *usp_sample_end_name(unsigned end);

/* What is known about one name. Its index is that of the name. */
typedef struct usp_profile_frame {
    bool is_function;   /* rather than a process, or the mark of an incomplete stack */
    const char *module; /* NULL if the name occurs in several */
} usp_profile_frame;

/* Where stacks ended for one reason. */
typedef struct usp_profile_ending {
    unsigned end;
    const char *module; /* of their outermost frame; NULL if they have none */
    uint64_t samples;
} usp_profile_ending;

/* Each stack is a process, perhaps the mark of an incomplete stack, then functions. */
typedef struct usp_profile {
    usp_call_tree tree;
    usp_interner names;
    USP_VECTOR(usp_profile_frame) frames;

    const char *event;
    bool excludes_kernel;
    uint64_t sample_count;
    uint64_t samples_by_end[USP_SAMPLE_END_COUNT];
    uint64_t samples_by_frame_pointer; /* walked ones that needed it for some step */
    uint64_t other_event_samples;
    uint64_t lost_samples;
    uint64_t throttlings;
    USP_VECTOR(usp_profile_ending) endings;
    USP_VECTOR(const usp_error *) problems; /* of the modules that have frames */
    bool lacks_kernel_names;
} usp_profile;

void usp_profile_init(usp_profile *profile, const usp_allocator *allocator);
void usp_profile_deinit(usp_profile *profile);

/* The frame of that name, which is copied. `module` is borrowed, and NULL unless it is a function.
 * False when memory runs out. */
bool usp_profile_add_frame(usp_profile *profile, const char *name, const char *module,
                           uint32_t *frame);

/* Says that a frame is a function in this module, and perhaps in others. */
void usp_profile_note_module(usp_profile *profile, uint32_t frame, const char *module);

static inline const char *usp_profile_name(const usp_profile *profile, uint32_t frame) {
    return usp_interner_get(&profile->names, frame);
}

typedef struct usp_hot_function {
    uint32_t frame;
    uint64_t self;  /* samples in which it is innermost */
    uint64_t total; /* samples in which it occurs */
} usp_hot_function;

/* Fills in up to `capacity`, the highest `self` first, and returns how many. */
size_t usp_profile_hottest(const usp_profile *profile, usp_hot_function *hottest, size_t capacity);

#endif
