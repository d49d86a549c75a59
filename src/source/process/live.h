/* What this machine tells about itself and its running processes. */
#ifndef USP_SOURCE_PROCESS_LIVE_H
#define USP_SOURCE_PROCESS_LIVE_H

#include "base/vector.h"
#include "module/identity.h"
#include "os/reach.h"
#include "os/read_all.h"

#include <unspool/machine.h>

enum { USP_KERNEL_RELEASE_SIZE = 65 };

typedef USP_VECTOR(uint32_t) usp_thread_ids;

/* Reads /proc/PID/NAME; a thread's id serves too. Errors name the process. */
usp_status usp_live_read_file(const usp_allocator *allocator, uint32_t pid, const char *name,
                              usp_buffer *contents, usp_error *err);

/* Reads /proc/TID/task/TID/NAME into `text`, and returns it; empty if it cannot be read. Unlike
 * /proc/TID/NAME, that file is always about the one thread. */
usp_bytes usp_live_thread_text(const usp_allocator *allocator, uint32_t tid, const char *name,
                               usp_buffer *text);

/* Replaces the contents of `ids`. Errors name the process. */
usp_status usp_live_list_threads(const usp_allocator *allocator, uint32_t pid, usp_thread_ids *ids,
                                 usp_error *err);

/* The id under which /proc shows the process's mappings and files: its own, or another thread's if
 * the main thread has ended. */
uint32_t usp_live_find_reader(uint32_t pid);

/* Whether the process sees other files than we do, as in a container or after chroot. */
bool usp_live_has_own_root(uint32_t pid);

/* The limits of a thread's own reach. False, with `reach` left alone, if they cannot be seen. */
bool usp_live_find_reach(const usp_allocator *allocator, uint32_t tid, usp_reach *reach);

/* True only once the process has been waited for. */
bool usp_live_has_ended(uint32_t pid);

/* False unless all `size` bytes were read. The process need not be stopped. */
bool usp_live_read_memory(uint32_t pid, uint64_t address, void *buffer, size_t size);

typedef enum usp_live_access { USP_LIVE_READABLE, USP_LIVE_DENIED, USP_LIVE_GONE } usp_live_access;

/* Whether a process's memory can be read through this thread of it. */
usp_live_access usp_live_check_access(uint32_t tid);

/* The image of this process's vDSO; empty if it has none. */
usp_bytes usp_live_own_vdso(void);

typedef struct usp_kernel {
    char release[USP_KERNEL_RELEASE_SIZE]; /* "" if it is not known */
    usp_cpu cpu;
    usp_identity identity;
} usp_kernel;

void usp_live_describe_kernel(const usp_allocator *allocator, usp_kernel *kernel);

#endif
