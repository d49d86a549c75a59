/* Walks the stacks of threads that stand still, and delivers them as samples. A thread that waits
 * keeps its stack for many rounds, so that stack is walked once, and delivered with their count. */
#ifndef USP_SOURCE_WALL_LINUX_STACKS_H
#define USP_SOURCE_WALL_LINUX_STACKS_H

#include "base/interner.h"
#include "source/process/linux/stack_copy.h"
#include "source/source.h"
#include "source/wall/linux/member.h"
#include "stack/builder.h"

typedef struct usp_wall_stacks {
    usp_processes *processes;
    usp_sample_sink sink;
    usp_measure measure;
    bool counts_only_waits; /* and ends each stack with the name of its wait */
    usp_interner wait_names;
    usp_walker *walker;
    usp_frame *frames;
    usp_stack_copy memory;
    usp_mixer mixer;
    usp_stack_builder builder;
} usp_wall_stacks;

/* `stacks` is zeroed. Deinitialise it after a failure too. */
usp_status usp_wall_stacks_init(usp_wall_stacks *stacks, usp_processes *processes,
                                const usp_source_options *options, bool counts_only_waits,
                                usp_error *err);
void usp_wall_stacks_deinit(usp_wall_stacks *stacks);

/* Walks from the member's registers. The result becomes its standing stack, which has no rounds
 * yet. */
usp_status usp_wall_stacks_walk(usp_wall_stacks *stacks, usp_member *member, usp_error *err);

/* Empties the standing stack, which was read only after the wait that it stands for had ended. */
void usp_wall_stacks_disown(usp_member *member);

/* Sets the member's `wait_name`. The call's number is USP_NO_CALL if it waits for something
 * else. */
usp_status usp_wall_stacks_name_wait(usp_wall_stacks *stacks, usp_member *member,
                                     const usp_system_call *call, usp_error *err);

/* Gives the standing stack the rounds that the member is owed. */
usp_status usp_wall_stacks_settle(usp_wall_stacks *stacks, usp_member *member, bool is_waiting,
                                  usp_error *err);

/* Delivers the standing stack's rounds, if it has any. */
usp_status usp_wall_stacks_deliver(usp_wall_stacks *stacks, usp_member *member, usp_error *err);

#endif
