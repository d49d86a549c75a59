/* Hints about this process's memory. */
#ifndef USP_OS_MEMORY_H
#define USP_OS_MEMORY_H

#include <stddef.h>

/* Says that all of a block is about to be written, so that it may as well get large pages. */
void usp_memory_will_fill(void *block, size_t size);

/* Takes a block's page faults now. It keeps the contents, so another thread may be writing them. */
void usp_memory_fault_in(void *block, size_t size);

#endif
