/* How many threads can run at once. */
#ifndef USP_OS_PROCESSORS_H
#define USP_OS_PROCESSORS_H

#include <stddef.h>

/* The number of processors that this process may use; at least 1. */
size_t usp_processor_count(void);

#endif
