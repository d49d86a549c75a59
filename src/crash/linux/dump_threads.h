/* The threads of this process's minidump, and their stacks. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_DUMP_THREADS_H
#define USP_CRASH_LINUX_DUMP_THREADS_H

#include "format/minidump/writer.h"

/* A thread's frames may go on in other stacks, as those of a signal handler do. */
enum { USP_MAX_FURTHER_STACKS = 3 };

/* Adds the `count` threads of usp_threads_stop. Their stacks take a part of `max_bytes`. */
void usp_own_dump_add_threads(usp_minidump_writer *writer, size_t count, uint64_t max_bytes);

#endif
