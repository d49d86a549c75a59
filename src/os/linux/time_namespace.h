/* A time namespace moves the monotonic clock of the processes in it. */
#ifndef USP_OS_LINUX_TIME_NAMESPACE_H
#define USP_OS_LINUX_TIME_NAMESPACE_H

#include "base/alloc.h"

#include <stdint.h>

/* The nanoseconds by which the process's monotonic clock is ahead of the kernel's own, modulo 2^64.
 * A `pid` of 0 is this process. */
uint64_t usp_monotonic_offset(const usp_allocator *allocator, uint32_t pid);

#endif
