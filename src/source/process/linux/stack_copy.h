/* A stopped thread's stack, fetched in pieces as a walk asks for it. All zero but the allocator is
 * empty. */
#ifndef USP_SOURCE_PROCESS_LINUX_STACK_COPY_H
#define USP_SOURCE_PROCESS_LINUX_STACK_COPY_H

#include "os/read_all.h"

#include <unspool/machine.h>

enum { USP_MAX_STACK_PIECES = 32 };

typedef struct usp_stack_piece {
    uint64_t address;
    usp_buffer bytes;
} usp_stack_piece;

typedef struct usp_stack_copy {
    const usp_allocator *allocator;
    uint32_t tid; /* through which more is read */
    size_t count;
    usp_stack_piece pieces[USP_MAX_STACK_PIECES];
} usp_stack_copy;

/* Starts afresh at `sp`. The returned memory fetches further pieces as they are read. */
usp_memory usp_stack_copy_start(usp_stack_copy *copy, uint32_t tid, uint64_t sp);

void usp_stack_copy_deinit(usp_stack_copy *copy);

#endif
