/* The steps that both sides of the protocol take. They allocate nothing, and may change errno. */
#ifndef USP_SOURCE_ALLOC_LINUX_MEETING_H
#define USP_SOURCE_ALLOC_LINUX_MEETING_H

#include "source/alloc/linux/protocol.h"

/* A zeroed segment that goes when the last process lets go of it. NULL if none can be had. */
void *usp_segment_create(size_t size, int mode, uint64_t token, int *id);
/* Removes the segments of that size whose creators were killed within usp_segment_create. */
void usp_segment_remove_abandoned(size_t size, uint64_t token);
/* NULL unless the segment has that size and starts with the token. `creator` receives a pid. */
void *usp_segment_attach(int id, size_t size, uint64_t token, uint32_t *creator);
/* How many times the segment is attached; 0 if it has gone. `size` guards against an unrelated
 * segment that has the same id in another IPC namespace. */
size_t usp_segment_count_users(int id, size_t size);

/* Returns early if the word is not `value`, or if a signal arrives. */
void usp_futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_ms);
void usp_futex_wake(_Atomic uint32_t *word);

/* A program goes by its pid, since an exec may start one of another name, such as a shell for a
 * script. Where the pid is not yet known it is 0, and the path's base name serves instead. */
void usp_lobby_expect(usp_lobby *lobby, const char *path, uint32_t pid);
void usp_lobby_stop_expecting(usp_lobby *lobby, const char *path, uint32_t pid);

#endif
