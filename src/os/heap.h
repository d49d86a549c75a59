/* Tunes the C library's heap, which belongs to the whole process. So only the tool and its agent
 * call this. */
#ifndef USP_OS_HEAP_H
#define USP_OS_HEAP_H

#include <stddef.h>

/* Says that many blocks are about to be allocated and filled, `size` bytes or more in all, so that
 * they may as well get large pages. Call it before other threads start; only the first call counts.
 */
void usp_heap_expect(size_t size);

/* Keeps the heap compact, for a process that runs for weeks and whose threads seldom allocate at
 * the same moment. Call it before other threads start. */
void usp_heap_stay_small(void);
/* Gives the heap's free pages back to the system. */
void usp_heap_trim(void);

#endif
