/* A builder fills a profile for a reader of saved profiles. It enforces the limits, and derives
 * from the stacks what a file does not state. Start one with its allocator and an empty profile. */
#ifndef USP_SAVED_BUILDER_H
#define USP_SAVED_BUILDER_H

#include "base/error.h"
#include "profile/profile.h"

#define USP_MAX_SAVED_COLUMNS 32
#define USP_MAX_SAVED_DEPTH 262144
#define USP_MAX_SAVED_LABELS 256
#define USP_MAX_SAVED_PATH_LENGTH 4095

typedef struct usp_profile_builder {
    const usp_allocator *allocator;
    usp_profile *profile;
    usp_error warning; /* set by a reader that leaves something out */

    uint64_t totals[USP_MAX_SAVED_COLUMNS];
    uint64_t frames_in_stacks;
} usp_profile_builder;

/* The inner end of a stack that is being built. */
typedef struct usp_stack_tip {
    uint32_t node;
    uint32_t depth;
} usp_stack_tip;

#define USP_EMPTY_STACK ((usp_stack_tip){USP_NO_NODE, 0})

static inline usp_status usp_check_memory(bool has_memory, usp_error *err) {
    return has_memory ? USP_OK : usp_fail_memory(err);
}

/* Gives the text's number in the profile. Text ends at a zero byte. */
usp_status usp_builder_add_text(usp_profile_builder *builder, usp_bytes text, uint32_t *number,
                                usp_error *err);

usp_status usp_builder_add_column(usp_profile_builder *builder, const char *type, const char *unit,
                                  usp_error *err);

/* The module's range of offsets is found from its frames. */
usp_status usp_builder_add_module(usp_profile_builder *builder, usp_profile_module module,
                                  usp_error *err);

/* Gives the number of a frame that is no thread, after setting its function by `name`, a number in
 * the profile's text. A frame in no module that is named like a mark becomes one. */
usp_status usp_builder_add_frame(usp_profile_builder *builder, uint32_t name,
                                 usp_profile_frame frame, uint32_t *number, usp_error *err);

/* Gives the frame of a thread that has a set of labels. */
usp_status usp_builder_add_thread(usp_profile_builder *builder, usp_profile_thread thread,
                                  const usp_profile_label *labels, size_t label_count,
                                  uint32_t *frame, usp_error *err);

/* Adds a frame to the inner end of a stack, whose first frame must be a thread. */
usp_status usp_builder_descend(usp_profile_builder *builder, usp_stack_tip *tip, uint32_t frame,
                               usp_error *err);

/* Adds a value for each column to the stack. */
usp_status usp_builder_add_values(usp_profile_builder *builder, usp_stack_tip tip,
                                  const uint64_t *values, usp_error *err);

/* Counts the samples, and those whose stacks are marked as incomplete. */
usp_status usp_builder_finish(usp_profile_builder *builder, usp_error *err);

/* Whether the name is that of a mark, "[incomplete: REASON]". */
bool usp_is_mark_name(usp_bytes name);

#endif
