/* Writes this process's records for unspool. A process that finds unspool gone is left alone from
 * then on, and these functions then do nothing. They may change errno. */
#ifndef USP_HEAP_PRELOAD_RING_H
#define USP_HEAP_PRELOAD_RING_H

#include "heap/preload/state.h"

/* Whether the process is recorded. A new one gets its ring here, and waits until unspool has seen
 * it. Call it without the lock. */
bool usp_ring_join(usp_watched_process *process);

/* False, and without the lock, if the process is not recorded. */
bool usp_ring_lock(usp_watched_process *process);

static inline void usp_ring_unlock(usp_watched_process *process) {
    atomic_store_explicit(&process->is_locked, false, memory_order_release);
}

/* The rest need the lock. */

/* `words` holds as many as the header says. The header's tid is filled in. */
void usp_ring_write(usp_watched_process *process, usp_record_header header, const void *words);

/* Waits until unspool has read all that was written. NULL if it never will. */
const usp_answer *usp_ring_await_answer(usp_watched_process *process);

/* Has unspool read the process's mappings again. */
void usp_ring_announce_code(usp_watched_process *process);

#endif
