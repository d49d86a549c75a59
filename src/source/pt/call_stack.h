/* Rebuilds a thread's stack from the blocks that it runs, and counts each block in each stack.
 * A stack is the places of the calls that have not returned, so a tail call needs no care. A trace
 * has no stack pointer: where longjmp or an exception lands is told from the function it lands in.
 */
#ifndef USP_SOURCE_PT_CALL_STACK_H
#define USP_SOURCE_PT_CALL_STACK_H

#include "base/interner.h"
#include "source/pt/flow.h"

#define USP_NO_CONTEXT UINT32_MAX

/* Where a call is in the code. Stacks share an interner of these, and refer to them by number. */
typedef struct usp_call_place {
    uint64_t offset;
    union {
        usp_module *module;
        uint64_t bits; /* so that a narrower pointer leaves no padding to be compared */
    } in;
} usp_call_place;

/* A distinct stack: that of its parent, and a call at `place`. The root has no parent. A parent
 * comes before its child, unless it was found by returning to it. */
typedef struct usp_call_context {
    uint32_t parent, place;
} usp_call_context;

typedef struct usp_block_visit {
    const usp_pt_block *block;
    uint64_t runs;
    uint64_t calls; /* the runs that entered its function */
    uint32_t context;
    uint32_t callee; /* the context that it leads to; USP_NO_CONTEXT until it has called */
    /* Guesses at the next visit, from last time: [1] if the block fell through, [0] if it did
     * not. */
    uint32_t successors[2];
} usp_block_visit;

typedef struct usp_open_call {
    uint64_t return_address;
    uint64_t function; /* the caller's address; 0 if it is not known */
    uint32_t context;  /* the caller's */
    bool is_signal;
} usp_open_call;

/* Start one zeroed, with its allocator and places set. */
typedef struct usp_pt_stack {
    const usp_allocator *allocator;
    usp_interner *places;
    bool is_complete; /* the root is where the thread began */

    USP_VECTOR(usp_call_context) contexts; /* empty before the first step */
    USP_VECTOR(usp_block_visit) visits;
    usp_map context_numbers, visit_numbers;

    USP_VECTOR(usp_open_call) calls;
    uint32_t context;
    size_t found_callers;
    usp_pt_step last;
    uint32_t last_visit;
} usp_pt_stack;

typedef enum usp_following {
    USP_FOLLOWED,
    USP_SWITCHED_STACKS, /* the thread went on in a frame that is not on the stack */
    USP_WENT_TOO_DEEP,
    USP_FOLLOWING_LACKS_MEMORY,
} usp_following;

/* Moves `*position` on through the batch, up to a step that cannot be followed. */
usp_following usp_pt_stack_follow(usp_pt_stack *stack, const usp_pt_batch *batch, size_t *position);

/* Gives an empty stack the open calls of another. False when memory runs out. */
bool usp_pt_stack_inherit(usp_pt_stack *stack, const usp_pt_stack *parent);

/* Forgets the visits, but for the last, whose counts start again. */
bool usp_pt_stack_clear_visits(usp_pt_stack *stack);
/* Frees the stack's memory, and leaves the stack empty and ready for use. */
void usp_pt_stack_clear(usp_pt_stack *stack);

/* A usp_pt_place_fn that goes by symbols, or else by unwind tables. */
void usp_place_block(usp_pt_block *block);

#endif
