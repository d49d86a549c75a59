/* Tunes the C library's heap, which belongs to the whole process. So only the tool calls this. */
#ifndef USP_OS_HEAP_H
#define USP_OS_HEAP_H

#include <stddef.h>

/* Says that many blocks are about to be allocated and filled, `size` bytes or more in all, so that
 * they may as well get large pages. Call it before other threads start; only the first call counts.
 */
void usp_heap_expect(size_t size);

#endif
