/* Keeps stacks until their program has ended, as a tree in which they share their outer entries. It
 * holds references to the entries' owners. */
#ifndef USP_SOURCE_ALLOC_LINUX_STACK_STORE_H
#define USP_SOURCE_ALLOC_LINUX_STACK_STORE_H

#include "base/interner.h"
#include "stack/entry.h"

typedef struct usp_trail_entry {
    usp_entry entry;
    uint32_t node;
} usp_trail_entry;

typedef struct usp_stack_store {
    const usp_allocator *allocator;
    usp_interner nodes;
    USP_VECTOR(uint64_t) times;        /* when each node was added */
    USP_VECTOR(usp_trail_entry) trail; /* of the stack that was added last */
    USP_VECTOR(usp_entry) entries;     /* of the stack that was fetched last */
} usp_stack_store;

void usp_stack_store_init(usp_stack_store *store, const usp_allocator *allocator);
void usp_stack_store_deinit(usp_stack_store *store);

/* Both are false when memory runs out. Equal stacks get one number. */
bool usp_stack_store_add(usp_stack_store *store, const usp_stack *stack, uint32_t *number);
/* The stack lasts until the next one is fetched. `time` says when it was first added. */
bool usp_stack_store_fetch(usp_stack_store *store, uint32_t number, usp_stack *stack,
                           uint64_t *time);

#endif
