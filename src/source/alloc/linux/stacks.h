/* Makes the stacks of allocations: from the frames that a thread has sent, or by walking a thread
 * that waits for our answer. The frames of the preloaded library and of operator new are left out,
 * so that a stack ends in the code that wanted the memory. One usp_alloc_stacks serves all
 * processes. */
#ifndef USP_SOURCE_ALLOC_LINUX_STACKS_H
#define USP_SOURCE_ALLOC_LINUX_STACKS_H

#include "source/alloc/linux/protocol.h"
#include "source/process/linux/stack_copy.h"
#include "source/process/processes.h"
#include "stack/mixer.h"

typedef struct usp_alloc_stacks {
    usp_processes processes;
    usp_walker *walker;
    usp_frame *frames;
    usp_stack_copy memory;
    usp_stack_builder builder;
    usp_mixer mixer;
    USP_VECTOR(usp_entry) entries;
    usp_map operator_new_answers; /* by an entry's hash: 2 if it is in operator new, else 1 */
} usp_alloc_stacks;

/* What is known of one program's code. Start one zeroed, with `pid` and the map's allocator set. */
typedef struct usp_program_code {
    uint32_t pid;
    uint64_t library_address; /* within the preloaded library */
    usp_map known_mappings;   /* by their hashes */
    uint64_t retry_time;      /* so that code that is in no mapping cannot keep us reading */
} usp_program_code;

/* `stacks` is zeroed, and is to be deinitialised after a failure too. */
usp_status usp_alloc_stacks_init(usp_alloc_stacks *stacks, usp_context *context,
                                 usp_frame_choice frames, usp_error *err);
void usp_alloc_stacks_deinit(usp_alloc_stacks *stacks);

/* Adds the code that the process has mapped since the last call. */
usp_status usp_alloc_stacks_read_code(usp_alloc_stacks *stacks, usp_program_code *code,
                                      usp_error *err);

/* A stack from either function below is valid until the next call of either. */

/* `packed` holds at most USP_MAX_SENT_FRAMES frames. */
usp_status usp_alloc_stacks_unpack(usp_alloc_stacks *stacks, const usp_program_code *code,
                                   usp_bytes packed, usp_end end, usp_stack *stack, usp_error *err);

/* Fills in the answer's chain. `*is_identified` says whether the question's key covers all of the
 * stack, so that the thread need not ask again. */
usp_status usp_alloc_stacks_walk(usp_alloc_stacks *stacks, usp_program_code *code, uint32_t tid,
                                 const usp_stack_question *question, usp_stack *stack,
                                 usp_answer *answer, bool *is_identified, usp_error *err);

#endif
