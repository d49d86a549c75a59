/* Turns the frames of one walk after another into stacks of entries. Consecutive samples mostly
 * share their outer frames, so the builder keeps the last stack and looks up only the frames that
 * differ. Start one as `(usp_stack_builder){.allocator = allocator}`. */
#ifndef USP_STACK_BUILDER_H
#define USP_STACK_BUILDER_H

#include "stack/entry.h"

enum { USP_RECENT_MAPPINGS = 256 };

/* A range of addresses that is known to lie in one module. */
typedef struct usp_recent_mapping {
    uint64_t generation; /* of the address space; 0 if the slot is empty */
    uint64_t start, size, load_address;
    usp_module *module;
} usp_recent_mapping;

typedef struct usp_stack_builder {
    const usp_allocator *allocator;
    USP_VECTOR(usp_entry) entries;
    size_t unchanged_count;

    /* What the last stack's first entries were made from. */
    USP_VECTOR(uint64_t) addresses;
    uint64_t generation;

    usp_recent_mapping recent[USP_RECENT_MAPPINGS];
} usp_stack_builder;

void usp_stack_builder_deinit(usp_stack_builder *builder);

/* Starts a stack with a walk's frames, which are innermost first. False when memory runs out. */
bool usp_stack_builder_start(usp_stack_builder *builder, const usp_address_space *space,
                             usp_jit *jit, const usp_frame *frames, size_t count);

/* Replaces all entries of the current stack. False when memory runs out. */
bool usp_stack_builder_replace(usp_stack_builder *builder, const usp_entry *entries, size_t count);

/* Adds an entry that the innermost entry so far has called. False when memory runs out. */
static inline bool usp_stack_builder_push(usp_stack_builder *builder, usp_entry entry) {
    return usp_vector_push(builder->allocator, &builder->entries, entry);
}

/* The stack is valid until the next one is started. */
static inline usp_stack usp_stack_builder_finish(const usp_stack_builder *builder,
                                                 usp_stack_end end) {
    return (usp_stack){builder->entries.items, builder->entries.count, builder->unchanged_count,
                       end};
}

#endif
